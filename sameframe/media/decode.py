"""Bytes to a small, upright RGB picture."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, ImageOps, ImageStat, UnidentifiedImageError

from sameframe.schemas.errors import DecodeError, MediaError

Pixels = NDArray[Any]  # 8-bit; OpenCV's signatures do not carry the type through

FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")
MAX_PIXELS = 80_000_000  # 320 MB as RGBA, for the formats that cannot be decoded small
# Enough to fill a sketch after wide bars are gone, and exactly half of a 480x360 thumbnail.
WORKING_PIXELS = 240 * 180
FIRST_READ_PIXELS = 480 * 360  # enough for all but a page's closer picture, so one read will do
NEARLY = 0.8  # of the pixels wanted is enough, where a JPEG can be decoded at half its size
TIME_TAGS = ExifTags.Base.DateTimeOriginal, ExifTags.Base.SubsecTimeOriginal
METADATA = {"exif", "xmp"}  # either may turn the picture
HALVED = (
    0,
    cv2.IMREAD_REDUCED_GRAYSCALE_2,
    cv2.IMREAD_REDUCED_GRAYSCALE_4,
    cv2.IMREAD_REDUCED_GRAYSCALE_8,
)

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


class Decoded(NamedTuple):
    """A picture's pixels at working size, and the size that it had."""

    pixels: Pixels
    width: int  # of the upright picture at full size
    height: int
    # The same with about so many pixels or more, as far as the picture has them.
    larger: Callable[[int], Pixels]
    taken_at: float | None = None  # in seconds, by the camera's own clock


def decode(data: bytes) -> Decoded:
    if not data:
        raise DecodeError("the file is empty")
    with decoding():
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        return _plain_jpeg(image, data) or shrunk(image, data)


def _plain_jpeg(image: Image.Image, data: bytes) -> Decoded | None:
    """Nearly every thumbnail. OpenCV reads it straight into an array, in two thirds of the time."""
    width, height = image.size
    ordinary = image.format == "JPEG" and image.mode == "RGB" and not METADATA & image.info.keys()
    if not ordinary or width * height >= 4**4 * WORKING_PIXELS:
        return None

    def halvings(wanted: int) -> int:
        return sum(width * height >= 4**n * wanted * NEARLY for n in (1, 2, 3))

    @cache
    def read(times: int) -> Pixels | None:
        return cv2.imdecode(np.frombuffer(data, np.uint8), HALVED[times] | cv2.IMREAD_COLOR_RGB)

    def larger(wanted: int) -> Pixels:
        return np.asarray(read(min(first, halvings(wanted))))

    if (pixels := read(first := halvings(FIRST_READ_PIXELS))) is None:
        return None  # Pillow names the damage
    for _ in range(first, halvings(WORKING_PIXELS)):
        pixels = cv2.resize(pixels, [(side + 1) // 2 for side in pixels.shape[1::-1]])
    return Decoded(pixels, width, height, larger)


@contextmanager
def decoding() -> Iterator[None]:
    """Turns whatever Pillow raises into an error that names the cause."""
    try:
        # Pillow warns of odd metadata, which is not our concern, and of size, which we check.
        with warnings.catch_warnings(action="ignore"):
            yield
    except (MediaError, MemoryError):
        raise
    except UnidentifiedImageError:
        known = "JPEG, PNG, WebP, AVIF, HEIC, GIF, TIFF or BMP"
        raise DecodeError(f"the file is not a {known} picture") from None
    except Image.DecompressionBombError:
        why = f"the picture has more than {MAX_PIXELS:,} pixels"
        raise DecodeError(why, code="too_large") from None
    except Exception as error:  # decoders report damage under many exception types
        raise DecodeError(f"the picture is damaged or truncated ({error})".strip()) from None


def shrunk(image: Image.Image, file: bytes | None = None) -> Decoded:
    """A JPEG is decoded small, and its `file` is read again if more of it is wanted."""
    width, height = image.size
    if width * height > MAX_PIXELS:
        raise Image.DecompressionBombError
    upright = _upright(image, FIRST_READ_PIXELS)
    drafted = upright.width * upright.height < width * height
    if (upright.width > upright.height) != (width > height):
        width, height = height, width

    def larger(wanted: int) -> Pixels:
        if file and drafted and upright.width * upright.height < wanted * NEARLY:
            with decoding():
                again = Image.open(io.BytesIO(file), formats=FORMATS)
                return _reduced(_upright(again, wanted), wanted)
        return _reduced(upright, wanted)

    return Decoded(_reduced(upright, WORKING_PIXELS), width, height, larger, _taken_at(image))


def _upright(image: Image.Image, wanted: int) -> Image.Image:
    shrink = max(1.0, (image.width * image.height / (wanted * NEARLY)) ** 0.5)
    image.draft(None, (max(1, int(image.width / shrink)), max(1, int(image.height / shrink))))
    image.load()
    ImageOps.exif_transpose(image, in_place=True)
    return _eight_bit(image)


def _reduced(image: Image.Image, wanted: int) -> Pixels:
    factor = int((image.width * image.height / wanted) ** 0.5)
    return np.asarray(_rgb(image.reduce(factor) if factor > 1 else image))


def _taken_at(image: Image.Image) -> float | None:
    """None where EXIF has no time, or the blanks or zeros of a camera that did not know it."""
    camera = image.getexif().get_ifd(ExifTags.IFD.Exif)
    whole, part = (str(camera.get(tag, "")).strip(" \0") for tag in TIME_TAGS)
    try:
        taken = datetime.strptime(f"{whole}.{part[:6] or 0}Z", "%Y:%m:%d %H:%M:%S.%f%z")
    except ValueError:
        return None
    return taken.timestamp()


def _eight_bit(image: Image.Image) -> Image.Image:
    """A mode whose pixels can be averaged. Pillow would clip deep greys instead of scaling them."""
    if image.mode.startswith("I;16"):
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode in ("I", "F"):
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0).clip(0)
        return Image.fromarray((values * (255 / (values.max() or 1))).astype(np.uint8))
    if image.has_transparency_data:
        return image if image.mode == "RGBA" else image.convert("RGBA")
    return image if image.mode in ("RGB", "L", "CMYK") else image.convert("RGB")


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode == "RGBA":
        # White is what most programs flatten onto, but a white logo would vanish into it.
        alpha = image.getchannel("A")
        opaque = ImageStat.Stat(image.convert("L"), alpha)
        page = Image.new("RGB", image.size, "black" if opaque.extrema[0][0] > 230 else "white")
        page.paste(image, mask=alpha)
        return page
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        screen = ImageCms.createProfile("sRGB")
        inks = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if inks.profile.xcolor_space == "CMYK":
            return ImageCms.profileToProfile(image, inks, screen, outputMode="RGB") or image
    return image if image.mode == "RGB" else image.convert("RGB")
