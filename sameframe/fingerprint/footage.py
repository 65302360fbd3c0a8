"""A video file to its footage: a code for every sample, and a whole fingerprint for some."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from sameframe.fingerprint.model import Model, load_model
from sameframe.fingerprint.picture import frame_fingerprint
from sameframe.media.animation import is_animated, read_animation
from sameframe.media.decode import FORMATS, Pixels, decoding
from sameframe.media.files import checked_file
from sameframe.media.limits import MAX_VIDEO_BYTES
from sameframe.media.progress import advance
from sameframe.media.sampling import Reel, interval_s
from sameframe.media.trim import content_box
from sameframe.schemas.fingerprint import Footage, Keyframe

MOST_KEYFRAMES = 232  # one every 4 s of a 15-minute video
KEYFRAME_OVERHEAD = 460  # bytes, beside its sketch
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
    kept = False  # the frame on screen has a keyframe
    for slot, (time, frame) in enumerate(reel.frames):
        thumbnail = cv2.resize(
            cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2GRAY), GLANCE, interpolation=cv2.INTER_AREA
        )
        if np.ptp(thumbnail) < FLAT_LEVELS:
            last = None
            continue
        repeat = last is not None and cv2.norm(thumbnail, last, cv2.NORM_INF) <= REPEAT_LEVELS
        if not repeat:
            last, kept = thumbnail, False
        if slot >= next_keyframe and not kept:
            keyframes.append(Keyframe(len(times), frame_fingerprint(frame, model)))
            step = gap * dice.uniform(0.85, 1.15) if gap > 1 else 1
            next_keyframe, kept = max(next_keyframe, slot - 1) + step, True
            code = keyframes[-1].fingerprint.code
        elif not repeat:
            code = model.describe(content_box(frame.pixels).of(frame.pixels)).code
        times.append(time)
        codes.append(codes[-1] if repeat else code)

    room = most_bytes - len(times) * (4 + 32)
    while (size := sum(len(k.fingerprint.sketch) + KEYFRAME_OVERHEAD for k in keyframes)) > room:
        count = min(len(keyframes) - 1, int(len(keyframes) * room / size))
        keyframes = [keyframes[n * len(keyframes) // count] for n in range(count)]
    return Footage(
        digest=digest,
        model=model.name,
        duration_s=reel.duration_s,
        interval_s=interval,
        times=np.array(times, "<f4").tobytes(),
        codes=b"".join(codes),
        keyframes=tuple(keyframes),
    )
