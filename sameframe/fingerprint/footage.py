"""A video file to its footage: a code for every sample, and a whole fingerprint for some."""

import hashlib
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random

import cv2
import numpy as np
from msgspec.structs import replace
from PIL import Image, UnidentifiedImageError

from sameframe.fingerprint.model import Model, load_model
from sameframe.fingerprint.picture import frame_fingerprint, with_closer
from sameframe.media.animation import is_animated, read_animation
from sameframe.media.decode import FORMATS, Decoded, Pixels, decoding
from sameframe.media.files import checked_file
from sameframe.media.limits import MAX_VIDEO_BYTES
from sameframe.media.progress import advance
from sameframe.media.sampling import Reel, interval_s
from sameframe.media.trim import content_box
from sameframe.schemas.fingerprint import Footage, Keyframe

MOST_KEYFRAMES = 232  # one every 4 s of a 15-minute video
MOVING_CLOSERS = 6  # at most; besides these, each picture that is held has a closer one
CLOSER_SHARE = 0.3  # of the room, which closer pictures may take even from other keyframes
KEYFRAME_OVERHEAD = 480  # bytes, beside its sketch
GLANCE = (48, 27)
FLAT_LEVELS = 10  # between the darkest and the brightest of a glance
REPEAT_LEVELS = 5  # the most that any part of a glance differs from the frame before


def is_footage(file: Path) -> bool:
    """Whether a file of unknown kind should be read as video."""
    with _as_picture(checked_file(file, MAX_VIDEO_BYTES)) as image:
        return image is None or is_animated(image)


def footage(file: Path, model_file: Path, most_bytes: int) -> Footage:
    digest = _digest(checked_file(file, MAX_VIDEO_BYTES))
    with _as_picture(file) as image:
        if image:
            return _sampled(read_animation(image), digest, load_model(model_file), most_bytes)
    from sameframe.media.video import read_video  # FFmpeg is slow to load

    return _sampled(read_video(file), digest, load_model(model_file), most_bytes)


def _digest(file: Path) -> bytes:
    digest = hashlib.sha256()
    with file.open("rb", buffering=0) as data:
        while block := data.read(1 << 18):
            digest.update(block)
            advance()
    return digest.digest()


@contextmanager
def _as_picture(file: Path) -> Iterator[Image.Image | None]:
    with decoding():
        try:
            image = Image.open(file, formats=FORMATS)
        except UnidentifiedImageError:
            image = None
        if image:
            with image:
                yield image
            return
    yield None


def _sampled(reel: Reel, digest: bytes, model: Model, most_bytes: int) -> Footage:
    interval = interval_s(reel.duration_s)
    gap = max(1, reel.duration_s / interval / MOST_KEYFRAMES)
    # Uneven gaps, of this file's own, so that some keyframes of any two long copies coincide.
    dice, next_keyframe = Random(digest), 0.0
    times: list[float] = []
    codes: list[bytes] = []
    keyframes: list[Keyframe] = []
    last: Pixels | None = None
    kept: Decoded | None = None  # the frame on screen, if it has a keyframe
    # A power of two, so that videos of any length that start alike have them at the same moments.
    closer_gap = 2 ** max(0, math.ceil(math.log2(reel.duration_s / interval / MOVING_CLOSERS)))
    for slot, (time, frame) in enumerate(reel.frames):
        thumbnail = cv2.resize(
            cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2GRAY), GLANCE, interpolation=cv2.INTER_AREA
        )
        if np.ptp(thumbnail) < FLAT_LEVELS:
            last = None
            continue
        repeat = last is not None and cv2.norm(thumbnail, last, cv2.NORM_INF) <= REPEAT_LEVELS
        if not repeat:
            last, kept = thumbnail, None
        due = slot > 0 and slot % closer_gap == 0
        if (due or slot >= next_keyframe) and not kept:
            keyframes.append(Keyframe(len(times), frame_fingerprint(frame, model)))
            step = gap * dice.uniform(0.85, 1.15) if gap > 1 else 1
            next_keyframe, kept = max(next_keyframe, slot - 1) + step, frame
            code = keyframes[-1].fingerprint.code
        elif not repeat:
            code = model.describe(content_box(frame.pixels).of(frame.pixels)).code
        if kept and (due or repeat) and not (newest := keyframes[-1]).fingerprint.closer:
            keyframes[-1] = Keyframe(newest.sample, with_closer(newest.fingerprint, kept))
        times.append(time)
        codes.append(codes[-1] if repeat else code)

    return Footage(
        digest=digest,
        model=model.name,
        duration_s=reel.duration_s,
        interval_s=interval,
        times=np.array(times, "<f4").tobytes(),
        codes=b"".join(codes),
        keyframes=_fitted(keyframes, most_bytes - len(times) * (4 + 32)),
    )


def _fitted(keyframes: list[Keyframe], room: int) -> tuple[Keyframe, ...]:
    """Thinned evenly, until they take no more than that many bytes."""

    def small(keyframe: Keyframe) -> int:
        return len(keyframe.fingerprint.sketch) + KEYFRAME_OVERHEAD

    def whole(keyframe: Keyframe) -> int:
        return small(keyframe) + len(keyframe.fingerprint.closer)

    spare = max(room - sum(map(small, keyframes)), round(room * CLOSER_SHARE))
    closer = _thinned([k for k in keyframes if k.fingerprint.closer], whole, spare)
    samples = {keyframe.sample for keyframe in closer}
    rest = [
        Keyframe(k.sample, replace(k.fingerprint, closer=b""))
        for k in keyframes
        if k.sample not in samples
    ]
    rest = _thinned(rest, small, room - sum(map(whole, closer)))
    return tuple(sorted(closer + rest, key=lambda keyframe: keyframe.sample))


def _thinned(
    keyframes: list[Keyframe], size_of: Callable[[Keyframe], int], room: int
) -> list[Keyframe]:
    while keyframes and (size := sum(map(size_of, keyframes))) > room:
        count = min(len(keyframes) - 1, int(len(keyframes) * room / size))
        keyframes = [keyframes[n * len(keyframes) // count] for n in range(count)]
    return keyframes
