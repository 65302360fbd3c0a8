"""Bytes to a small, upright RGB picture."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import cv2
import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps, ImageStat, UnidentifiedImageError

from sameframe.schemas.errors import DecodeError, MediaError

Pixels = NDArray[Any]  # 8-bit; OpenCV's signatures do not carry the type through

FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")
MAX_PIXELS = 80_000_000  # 320 MB as RGBA, for the formats that cannot be decoded small
# Enough to fill a sketch after wide bars are gone, and exactly half of a 480x360 thumbnail,
# which JPEG decodes at that size directly.
WORKING_PIXELS = 240 * 180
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


def decode(data: bytes) -> Decoded:
    if not data:
        raise DecodeError("the file is empty")
    with decoding():
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        return _plain_jpeg(image, data) or shrunk(image)


def _plain_jpeg(image: Image.Image, data: bytes) -> Decoded | None:
    """Nearly every thumbnail. OpenCV reads it straight into an array, in two thirds of the time."""
    width, height = image.size
    ordinary = image.format == "JPEG" and image.mode == "RGB" and not METADATA & image.info.keys()
    if not ordinary or width * height >= 4**4 * WORKING_PIXELS:
        return None
    halvings = sum(width * height >= 4**n * WORKING_PIXELS * 0.8 for n in (1, 2, 3))
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), HALVED[halvings] | cv2.IMREAD_COLOR_RGB)
    return None if pixels is None else Decoded(pixels, width, height)  # Pillow names the damage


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


def shrunk(image: Image.Image) -> Decoded:
    """Decode once, at the smallest size that leaves about WORKING_PIXELS."""
    width, height = image.size
    if width * height > MAX_PIXELS:
        raise Image.DecompressionBombError
    shrink = max(1.0, (width * height / WORKING_PIXELS) ** 0.5)
    image.draft(None, (max(1, int(width / shrink)), max(1, int(height / shrink))))
    image.load()
    stored = image.size
    ImageOps.exif_transpose(image, in_place=True)
    if image.size != stored:
        width, height = height, width

    image = _eight_bit(image)
    factor = int((image.width * image.height / WORKING_PIXELS) ** 0.5)
    if factor > 1:
        image = image.reduce(factor)
    return Decoded(np.asarray(_rgb(image)), width, height)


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
