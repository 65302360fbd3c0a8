"""The closer picture: enough of a picture to read its text, for a second look before a hide."""

import io

import cv2
import numpy as np
from PIL import Image

from sameframe.media.decode import Pixels

# As many as a 480x270 thumbnail has. A plain ground costs next to no bytes, so it is not
# counted, and a page of small print gets up to MOST_PIXELS.
BUSY_PIXELS, MOST_PIXELS = 130_000, 480_000
NOT_WORTH_SCALING = 0.95

# JPEG's usual tables suit the eye, and spend least on the fine detail that print is made of. On
# 150 training thumbnails these flatter ones give 1.4 dB more for the same bytes, 12.5 kB each.
_FREQUENCIES = [across + down for down in range(8) for across in range(8)]
_TABLES = [[24 + 3 * f for f in _FREQUENCIES], [32 + 14 * f for f in _FREQUENCIES]]


def closer_pixels(busy_share: float) -> int:
    """How many pixels to keep of a picture, of which this share is neither bars nor ground."""
    return round(BUSY_PIXELS / max(busy_share, BUSY_PIXELS / MOST_PIXELS))


def write_closer(pixels: Pixels, most_pixels: int = MOST_PIXELS) -> bytes:
    height, width = pixels.shape[:2]
    if (scale := (most_pixels / (width * height)) ** 0.5) < NOT_WORTH_SCALING:
        # Down to a half, interpolating takes in every pixel, in a fifth of the time of averaging.
        way = cv2.INTER_LINEAR if scale >= 0.5 else cv2.INTER_AREA
        size = max(1, round(width * scale)), max(1, round(height * scale))
        pixels = cv2.resize(pixels, size, interpolation=way)
    jpeg = io.BytesIO()
    Image.fromarray(pixels).save(jpeg, "JPEG", qtables=_TABLES, optimize=True)
    return jpeg.getvalue()
