"""From a rough placement to a fit within a fraction of a pixel, and the edits that it shows."""

import math
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from sameframe.fingerprint.orientation import orient, orientation_matrix
from sameframe.matching.verify.layouts import Placement
from sameframe.matching.verify.overlap import (
    NEIGHBOURS,
    UNIT_CORNERS,
    Floats,
    Matrix,
    Sketch,
    even_out,
    inverse,
    moved,
    warped,
)
from sameframe.media.decode import Pixels
from sameframe.schemas.evidence import Edit
from sameframe.schemas.fingerprint import Area, Fingerprint

# A round of tracking: pyramid levels, window, the error in pixels within which a point agrees, and
# the share that must. Measured: the first ends two strangers in three, and 1 heavily edited copy in
# 1,000. On which pictures is not recorded.
FIRST_ROUND = 3, 9, 2.2, 0.24

# The numbers from here on were chosen by judgement, not measured.
# Tracking.
LATER_ROUND = 1, 9, 0.7, 0.29
MOST_ROUNDS = 4
SETTLED_PIXELS = 0.6
SNUG_PIXELS, SNUG_SHARE = 0.25, 0.9  # a fit that another round would not better
TRACKING_ENDS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03)
FINER_AREA = 1.05  # a sketch that grows by more than this is the coarser of the two

# Fitting a map to the points.
FEWEST_POINTS = 6
AFFINE_TRIES, AFFINE_REFINEMENTS, PERSPECTIVE_TRIES = 100, 2, 60
AFFINE_ENOUGH = 0.75  # the share of agreeing points at which no perspective is tried
PERSPECTIVE_GAIN, PERSPECTIVE_MARGIN = 1.1, 2  # how many more must agree: a factor, and a count
MOST_DEPTH = 2  # of the farthest corner over the nearest
MOST_STRETCH = 3.4  # 16:9 squeezed into 9:16 is 3.2
MOST_ZOOM = 5.0

# Sliding a small crop.
CROP_SCALES = (0.42, 0.46, 0.5, 0.55, 0.6, 0.66)
SLID_ENOUGH = 0.45  # correlation

# Keypoints.
MOST_KEYPOINTS, KEYPOINT_CONTRAST = 200, 0.02
CLEAR_RATIO = 0.8  # of a keypoint's distances to its closest partner and to the next
KEYPOINT_SLACK, KEYPOINT_SHARE = 2, 0.2  # as in a round of tracking

# Naming the edits.
WHOLE_AREA = 0.94  # a trim is uncertain by a line or two on each side
WHOLE_DETAIL = 0.98  # the same, of a picture's fine detail
DETAIL_MARGIN = 0.04  # added to an upload's share of detail, before it is called an inset
TILT_DEGREES = 1.0
SAME_SIZE = 1.04


def placed(own: Sketch, other: Sketch, placement: Placement) -> Matrix:
    (wide, left), (tall, top) = placement.across, placement.down
    move = np.array([[wide, 0, left], [0, tall, top], [0, 0, 1]])
    return np.asarray(other.from_unit @ move @ orientation_matrix(placement.way) @ own.to_unit)


def tracked(own: Sketch, other: Sketch, matrix: Matrix) -> Matrix | None:
    """Follow landmarks from where `matrix` puts them. Overlays are outvoted."""
    if (
        abs(cv2.determinant(matrix[:2, :2])) > FINER_AREA
    ):  # the finer sketch is laid over the coarser
        back = _tracked(other, own, inverse(matrix))
        return None if back is None else inverse(back)
    return _tracked(own, other, matrix)


def _tracked(own: Sketch, other: Sketch, matrix: Matrix) -> Matrix | None:
    if len(own.landmarks) < FEWEST_POINTS:
        return None
    for number in range(MOST_ROUNDS):
        levels, window, slack, least = LATER_ROUND if number else FIRST_ROUND
        starts = moved(own.landmarks, matrix)
        laid = even_out(warped(own.grey, matrix, other))
        ends, found, _ = cv2.calcOpticalFlowPyrLK(
            laid,
            other.evened,
            starts,
            starts.copy(),
            winSize=(window, window),
            maxLevel=levels,
            criteria=TRACKING_ENDS,
        )
        kept = found.ravel() > 0
        starts, ends = starts[kept], np.asarray(ends[kept], np.float32)
        step = fit(starts, ends, slack, least, may_bend=number > 0)
        if step is None or not _is_plausible(matrix := step @ matrix, own):
            return None
        matrix = matrix / matrix[2, 2]
        fitted = moved(starts, step)
        if np.abs(fitted - starts).max() < SETTLED_PIXELS * (2 if number else 1):
            break
        if np.count_nonzero(np.abs(fitted - ends) < SNUG_PIXELS) >= SNUG_SHARE * ends.size:
            break
    return matrix


def fit(starts: Floats, ends: Floats, slack: float, least: float, may_bend: bool) -> Matrix | None:
    """An affine fit, or a perspective one if that explains clearly more points."""
    if len(starts) < FEWEST_POINTS:
        return None
    affine, agree = cv2.estimateAffine2D(
        starts,
        ends,
        ransacReprojThreshold=slack,
        maxIters=AFFINE_TRIES,
        refineIters=AFFINE_REFINEMENTS,
    )
    count = 0 if affine is None else cv2.countNonZero(agree)
    if count < max(FEWEST_POINTS, len(starts) * least):
        return None
    if may_bend and 2 * FEWEST_POINTS <= count < AFFINE_ENOUGH * len(starts):
        bent, agree = cv2.findHomography(
            starts, ends, cv2.RANSAC, slack, maxIters=PERSPECTIVE_TRIES
        )
        if (
            bent is not None
            and cv2.countNonZero(agree) >= count * PERSPECTIVE_GAIN + PERSPECTIVE_MARGIN
        ):
            return np.asarray(bent, np.float64)
    return np.vstack([affine, [0, 0, 1]])


def _is_plausible(matrix: Matrix, own: Sketch) -> bool:
    depths = (matrix @ own.from_unit)[2] @ [[0, 1, 1, 0], [0, 0, 1, 1], [1, 1, 1, 1]]
    if depths.min() <= depths.max() / MOST_DEPTH:
        return False
    most, least = cv2.SVDecomp(matrix[:2, :2] / matrix[2, 2])[0].ravel()
    return bool(least > 1 / MOST_ZOOM and most < min(MOST_ZOOM, least * MOST_STRETCH))


def by_sliding(inner: Sketch, outer: Sketch, ways: Collection[int]) -> Matrix | None:
    """Where a small crop lies. Layouts see such a change of scale only roughly."""
    ground = cv2.resize(outer.evened, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    best, found = SLID_ENOUGH, None
    for way in ways:
        turned = np.ascontiguousarray(orient(inner.quartered, way))
        for scale in CROP_SCALES:
            height, width = (round(side * 2 * scale) for side in turned.shape)
            if height > len(ground) or width > ground.shape[1]:
                break
            scores = cv2.matchTemplate(
                ground, cv2.resize(turned, (width, height)), cv2.TM_CCOEFF_NORMED
            )
            _, score, _, (left, top) = cv2.minMaxLoc(scores)
            if score > best:
                box = np.array([[width, 0, left], [0, height, top], [0, 0, 1]])
                share = np.diag([1 / ground.shape[1], 1 / len(ground), 1])
                best, found = (
                    score,
                    outer.from_unit @ share @ box @ orientation_matrix(way) @ inner.to_unit,
                )
    return found


def by_keypoints(own: Sketch, other: Sketch, mirrored: bool) -> Matrix | None:
    """The dear way, for what no placement describes: any angle, or a small inset."""
    (starts, described), (ends, theirs) = _keypoints(own), _keypoints(other)
    if mirrored:  # a mirror reverses a descriptor's rows of cells, and its bins of direction
        described = described.reshape(-1, 4, 4, 8)[:, ::-1, :, -np.arange(8)].reshape(-1, 128)
    if min(len(starts), len(ends)) < FEWEST_POINTS:
        return None
    pairs = cv2.BFMatcher().knnMatch(described, theirs, 2)
    clear = [best for best, second in pairs if best.distance < CLEAR_RATIO * second.distance]
    starts, ends = starts[[m.queryIdx for m in clear]], ends[[m.trainIdx for m in clear]]
    matrix = fit(starts, ends, KEYPOINT_SLACK, KEYPOINT_SHARE, may_bend=False)
    return matrix if matrix is not None and _is_plausible(matrix, own) else None


@lru_cache(4)
def _keypoints(sketch: Sketch) -> tuple[Floats, Floats]:
    sift = cv2.SIFT.create(MOST_KEYPOINTS, contrastThreshold=KEYPOINT_CONTRAST)
    found, described = sift.detectAndCompute(sketch.grey, None)
    points = np.array([point.pt for point in found], np.float32).reshape(-1, 2)
    return points, np.asarray(described if found else [], np.float32).reshape(-1, 128)


class Geometry(NamedTuple):
    """How much of two aligned pictures overlaps, and the edits that explain their shapes."""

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
    inset = max(own_area, own_detail + DETAIL_MARGIN) < WHOLE_AREA
    shown: dict[Edit, bool] = {
        "mirrored": mirrored,
        "turned": abs(degrees) > 45,
        "tilted": abs((degrees + 45) % 90 - 45) > TILT_DEGREES,
        "cropped": other_area < WHOLE_AREA and other_detail < WHOLE_DETAIL,
        "inset": inset,
        "padded": not inset and area_within(moved(UNIT_CORNERS, inverse(whole))) < WHOLE_AREA,
        "resized": abs(math.log(wide * tall)) > 2 * math.log(SAME_SIZE),
        "stretched": abs(math.log(wide / tall)) > math.log(SAME_SIZE),
    }
    corners = moved(UNIT_CORNERS, into(other.content) @ content).clip(0, 1)
    left, top, right, bottom = (round(float(x), 2) for x in (*corners.min(0), *corners.max(0)))
    return Geometry(
        own_cover=max(own_area, own_detail),
        other_cover=max(other_area, other_detail),
        edits=[edit for edit, found in shown.items() if found],
        area=(left, top, right, bottom),
    )


def into(area: Area) -> Matrix:
    """From the unit square to an area of it."""
    left, top, right, bottom = area
    return np.array([[right - left, 0, left], [0, bottom - top, top], [0, 0, 1]])


def area_within(corners: Floats) -> float:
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
