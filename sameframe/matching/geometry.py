"""What an alignment says: how much each picture shares, and how the upload was moved."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from sameframe.matching.align import UNIT_CORNERS
from sameframe.matching.sketches import NEIGHBOURS, Floats, Matrix, Sketch, inverse, moved
from sameframe.media.decode import Pixels
from sameframe.schemas.evidence import Edit
from sameframe.schemas.fingerprint import Area, Fingerprint

WHOLE = 0.94  # a trim is uncertain by a line or two on each side
TILT_DEGREES = 1.0
SAME_SIZE = 1.04


class Geometry(NamedTuple):
    own_cover: float
    other_cover: float
    edits: list[Edit]
    area: Area


def read_geometry(
    own: Fingerprint, other: Fingerprint, sketches: tuple[Sketch, Sketch], matrix: Matrix
) -> Geometry:
    content = sketches[1].to_unit @ matrix @ sketches[0].from_unit
    whole = into(other.content) @ content @ inverse(into(own.content))
    own_area, own_detail = _cover(sketches[0], moved(UNIT_CORNERS, inverse(content)))
    other_area, other_detail = _cover(sketches[1], moved(UNIT_CORNERS, content))

    # The pixel-to-pixel map at the middle of the upload.
    middle, *steps = moved(np.array([[0.5, 0.5], [0.6, 0.5], [0.5, 0.6]], np.float32), whole)
    sizes = np.array([[other.width], [other.height]]) / [own.width, own.height]
    (a, b), (c, d) = ((steps - middle).T * 10 * sizes).tolist()
    wide, tall, mirrored = math.hypot(a, c), math.hypot(b, d), a * d < b * c
    degrees = math.degrees(math.atan2(-b, d))  # of the vertical, which a mirror leaves alone
    inset = max(own_area, own_detail + 0.04) < WHOLE
    seen: dict[Edit, bool] = {
        "mirrored": mirrored,
        "turned": abs(degrees) > 45,
        "tilted": abs((degrees + 45) % 90 - 45) > TILT_DEGREES,
        "cropped": other_area < WHOLE and other_detail < 0.98,
        "inset": inset,
        "padded": not inset and _area(moved(UNIT_CORNERS, inverse(whole))) < WHOLE,
        "resized": abs(math.log(wide * tall)) > 2 * math.log(SAME_SIZE),
        "stretched": abs(math.log(wide / tall)) > math.log(SAME_SIZE),
    }
    corners = moved(UNIT_CORNERS, into(other.content) @ content).clip(0, 1)
    left, top, right, bottom = (round(float(x), 2) for x in (*corners.min(0), *corners.max(0)))
    return Geometry(
        own_cover=max(own_area, own_detail),
        other_cover=max(other_area, other_detail),
        edits=[edit for edit, found in seen.items() if found],
        area=(left, top, right, bottom),
    )


def into(area: Area) -> Matrix:
    """From the unit square to an area of it."""
    left, top, right, bottom = area
    return np.array([[right - left, 0, left], [0, bottom - top, top], [0, 0, 1]])


def _area(corners: Floats) -> float:
    """The share of the unit square that lies within the corners."""
    return cv2.countNonZero(_filled(corners, 64, 64)) / 64**2


def _filled(corners: Floats, width: int, height: int) -> Pixels:
    mask = np.zeros((height, width), np.uint8)
    points = (corners.clip(-50, 50) * (width, height) - 0.5) * 16
    cv2.fillConvexPoly(mask, points.astype(np.int32), 255, shift=4)
    return mask


def _cover(sketch: Sketch, corners: Floats) -> tuple[float, float]:
    """The share of a picture's area, and of its fine detail, that lies within the corners."""
    mask = _filled(corners, sketch.width, sketch.height)
    inside = cv2.countNonZero(cv2.bitwise_and(sketch.edges, cv2.dilate(mask, NEIGHBOURS)))
    return cv2.countNonZero(mask) / mask.size, inside / max(1, cv2.countNonZero(sketch.edges))
