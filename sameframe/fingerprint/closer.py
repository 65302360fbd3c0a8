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
PICTURE_BYTES = 14_000  # keeps a stored thumbnail under 20 kB
DOCUMENT_BYTES = 40_000
WORTH_WRITING_AGAIN = 1.2  # times those
BYTES_EXPONENT, COARSEST = 1.3, 3  # steps twice as coarse take about 0.6 of the bytes

# JPEG's usual tables suit the eye, and spend least on the fine detail that print is made of. On
# 150 training thumbnails these flatter ones give 1.4 dB more for the same bytes, 12.5 kB each.
# The first step of each is finer, or a sky would show in bands on the pages.
_FREQUENCIES = [across + down for down in range(8) for across in range(8)][1:]
_TABLES = [[14, *(24 + 3 * f for f in _FREQUENCIES)], [14, *(32 + 14 * f for f in _FREQUENCIES)]]

# Measured on about 100 pictures of each kind: over nine flags and receipts in ten have less shading
# than this, and 98% of catalogue shots and thumbnails have more.
MOST_SHADED = 0.015
LEAST_EVEN = 0.5  # or a texture that is all edges would pass
EVEN_LEVELS, GRAIN_LEVELS, SHARP_LEVELS = 3, 10, 56  # between neighbours; paper has grain
GROUND_LEVELS = 24


def closer_pixels(busy_share: float) -> int:
    """How many pixels to keep of a picture, of which this share is neither bars nor ground."""
    return round(BUSY_PIXELS / max(busy_share, BUSY_PIXELS / MOST_PIXELS))


def sized(pixels: Pixels, wanted: int) -> Pixels:
    height, width = pixels.shape[:2]
    if (scale := (wanted / (width * height)) ** 0.5) >= NOT_WORTH_SCALING:
        return pixels
    # Down to a half, interpolating takes in every pixel, in a fifth of the time of averaging.
    way = cv2.INTER_LINEAR if scale >= 0.5 else cv2.INTER_AREA
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return cv2.resize(pixels, size, interpolation=way)


def write_closer(pixels: Pixels, flat: bool = False) -> bytes:
    """A picture with very much detail is written more coarsely, to stay near the usual size."""
    jpeg = as_jpeg(pixels, 1)
    excess = len(jpeg) / (DOCUMENT_BYTES if flat else PICTURE_BYTES)
    return (
        as_jpeg(pixels, min(excess**BYTES_EXPONENT, COARSEST))
        if excess > WORTH_WRITING_AGAIN
        else jpeg
    )


def as_jpeg(pixels: Pixels, coarseness: float) -> bytes:
    tables = [[min(255, round(step * coarseness)) for step in table] for table in _TABLES]
    Image.fromarray(pixels).save(jpeg := io.BytesIO(), "JPEG", qtables=tables, optimize=True)
    return jpeg.getvalue()


def is_flat(pixels: Pixels) -> bool:
    """Whether next to nothing is shaded, as a photograph is, away from the edges and the ground."""
    if not pixels.size:
        return False
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    steps = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    steepest = cv2.dilate(steps, np.ones((11, 11), np.uint8))
    grey, steps, steepest = grey[::2, ::2], steps[::2, ::2], steepest[::2, ::2]
    ground = int(np.bincount(grey[::2, ::2].ravel() // 8).argmax()) * 8 + 4
    off_ground = (grey < ground - GROUND_LEVELS) | (grey > ground + GROUND_LEVELS)
    shaded = (steps > EVEN_LEVELS) & (steepest < SHARP_LEVELS) & off_ground
    even = steps <= np.where(off_ground, EVEN_LEVELS, GRAIN_LEVELS)
    return bool(shaded.mean() <= MOST_SHADED and even.mean() >= LEAST_EVEN)
