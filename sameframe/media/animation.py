"""Animated GIF, WebP and PNG as video. A still picture is a video of one frame."""

from collections.abc import Iterator
from pathlib import Path

from PIL import Image, ImageSequence

from sameframe.media.decode import MAX_PIXELS, Decoded, decoding, shrunk
from sameframe.media.files import checked_file
from sameframe.media.limits import MAX_ANIMATION_PIXELS, MAX_PICTURE_BYTES
from sameframe.media.progress import advance
from sameframe.media.sampling import Reel, sample_times
from sameframe.schemas.errors import DecodeError, MediaError

ANIMATED = ("GIF", "WEBP", "PNG")  # the other formats' extra frames are pages and previews
SHORTEST_DELAY_MS, DEFAULT_DELAY_MS = 20, 100  # browsers slow down anything quicker


def is_animated(image: Image.Image) -> bool:
    return image.format in ANIMATED and bool(getattr(image, "is_animated", False))


def is_animation_file(file: Path) -> bool:
    """Reads headers only. A file that will not open is left for the decoder to report."""
    try:
        with (
            decoding(),
            Image.open(checked_file(file, MAX_PICTURE_BYTES), formats=ANIMATED) as image,
        ):
            return is_animated(image)
    except MediaError:
        return False


def read_animation(image: Image.Image) -> Reel:
    ends_s = [DEFAULT_DELAY_MS / 1000]
    if is_animated(image):
        # Each frame is drawn on the one before, so none can be passed over.
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        if getattr(image, "n_frames", 1) * image.width * image.height > MAX_ANIMATION_PIXELS:
            why = f"the animation's frames hold over {MAX_ANIMATION_PIXELS:,} pixels"
            raise DecodeError(why, code="too_large")
        ends_s.clear()
        for frame in ImageSequence.Iterator(image):
            advance()
            frame.load()  # WebP knows a frame's delay only then
            delay_ms = frame.info.get("duration", 0)
            delay_ms = delay_ms if delay_ms >= SHORTEST_DELAY_MS else DEFAULT_DELAY_MS
            ends_s.append((ends_s[-1] if ends_s else 0) + delay_ms / 1000)
    times = sample_times(ends_s[-1])

    def frames() -> Iterator[tuple[float, Decoded]]:
        number, shown = 0, None
        for time in times.tolist():
            while ends_s[number] <= time and number + 1 < len(ends_s):
                number, shown = number + 1, None
            advance()
            if shown is None:
                with decoding():
                    image.seek(number)
                    shown = shrunk(image.copy() if len(ends_s) > 1 else image)
            yield time, shown

    return Reel(ends_s[-1], frames())
