"""Lay two closer pictures together, from the alignment of their sketches."""

from functools import cached_property, lru_cache

import cv2
import numpy as np

from sameframe.matching.verify.align import TRACKING_ENDS, area_within, fit, into
from sameframe.matching.verify.overlap import (
    SAME,
    UNIT_CORNERS,
    Floats,
    Matrix,
    Sketch,
    inverse,
    moved,
    open_sketch,
    warped,
)
from sameframe.media.decode import Pixels
from sameframe.schemas.fingerprint import Area, Fingerprint

# Chosen by judgement, not measured.
WINDOW, LEVELS = (17, 17), 2  # of tracking; a page's sketch leaves it up to 6 pixels out
SLACK_PIXELS, AGREEING_SHARE = 0.6, 0.25
MOST_ROUNDS = 3
SETTLED_PIXELS = 0.7  # a correction that needs no other
EXACT_PIXELS = 0.2  # one that is not worth making
UNMOVED_LEVELS = 1.5  # mean difference; a pixel's shift of a page makes more
RIM_PIXELS = 3  # a trim is uncertain by a line or two of the smaller picture that it was found in
SAME_LEVELS, SAME_BARS = 24, 0.9  # how close two bars' grey is, and over what share of them

_open = lru_cache(16)(Sketch)  # about 0.7 MB each


class Closer:
    """A fingerprint's closer picture, decoded. One from format 2 has only its sketch."""

    def __init__(self, fingerprint: Fingerprint) -> None:
        self.sketch = open_sketch(fingerprint.sketch)
        self.picture = _open(fingerprint.closer) if fingerprint.closer else self.sketch
        content = into(fingerprint.content) if fingerprint.closer else SAME
        self.from_content: Matrix = self.picture.from_unit @ content
        self.from_sketch: Matrix = self.from_content @ self.sketch.to_unit
        self.to_whole: Matrix = into(fingerprint.content) @ inverse(self.from_content)


class CloserOverlap:
    """Both pictures in the frame of the coarser. Pairs are (finer, coarser), whichever is own."""

    def __init__(self, own: Fingerprint, other: Fingerprint, matrix: Matrix) -> None:
        """`matrix` takes the pixels of the own sketch to those of the other."""
        pair = Closer(own), Closer(other)
        matrix = pair[1].from_sketch @ matrix @ inverse(pair[0].from_sketch)
        growth = round(abs(cv2.determinant(matrix[:2, :2] / matrix[2, 2])), 2)
        self.own_is_finer = (growth, own.digest) < (1, other.digest)
        self.fine, self.coarse = pair if self.own_is_finer else pair[::-1]
        self.matrix = matrix if self.own_is_finer else inverse(matrix)

        self.content = self._within(self.fine.from_content, self.coarse.from_content)
        laid = self._laid(self.fine.picture.grey)
        self.gain, self.offset = _toning(laid, self.coarse.picture.grey, self.content)
        for _ in range(0 if laid is self.fine.picture.grey and self._fits(laid) else MOST_ROUNDS):
            if (shift := self._refine(laid)) > EXACT_PIXELS:
                laid = self._laid(self.fine.picture.grey)
            if shift < SETTLED_PIXELS:
                break
        self.grey = self.toned(laid), self.coarse.picture.grey

    @cached_property
    def rgb(self) -> tuple[Pixels, Pixels]:
        """In their own tones."""
        return self._laid(self.fine.picture.rgb), self.coarse.picture.rgb

    @cached_property
    def whole(self) -> Pixels:
        """Marks where both pictures lie, their bars included."""
        return self._within(self.fine.picture.from_unit, self.coarse.picture.from_unit)

    @cached_property
    def inside(self) -> Pixels:
        """The same, without the bars unless they are alike: a bar may hold a small number."""
        bars = cv2.subtract(self.whole, self.content)
        unlike = cv2.compare(cv2.absdiff(*self.grey), SAME_LEVELS, cv2.CMP_GT)  # type: ignore[call-overload]
        alike = cv2.mean(unlike, bars)[0] <= 255 * (1 - SAME_BARS)
        return self.whole if alike else self.content

    @property
    def whole_cover(self) -> float:
        """The share of a picture, its bars included, that lies in the other: the larger share."""
        fine = self.fine.picture.to_unit @ inverse(self.matrix) @ self.coarse.picture.from_unit
        return max(area_within(moved(UNIT_CORNERS, each)) for each in (fine, inverse(fine)))

    def toned(self, fine: Pixels) -> Pixels:
        """With the brightness and contrast of the coarser."""
        return cv2.addWeighted(fine, self.gain, fine, 0, self.offset)

    def areas(self, left: float, top: float, right: float, bottom: float) -> tuple[Area, Area]:
        """Where a box of these pixels lies in the own picture, and in the other."""
        corners = (UNIT_CORNERS * (right - left, bottom - top) + (left, top) - 0.5).astype("f4")
        fine, coarse = (
            _bounds(moved(corners, matrix))
            for matrix in (self.fine.to_whole @ inverse(self.matrix), self.coarse.to_whole)
        )
        return (fine, coarse) if self.own_is_finer else (coarse, fine)

    def _laid(self, pixels: Pixels) -> Pixels:
        onto = self.coarse.picture
        if pixels.shape[:2] == onto.grey.shape and np.abs(self.matrix - SAME).max() < 1e-6:
            return pixels
        return warped(pixels, self.matrix, onto)

    def _within(self, fine: Matrix, coarse: Matrix) -> Pixels:
        """Marks the overlap of a rectangle of each, given as a map from the unit square."""
        masks = []
        for matrix in (self.matrix @ fine, coarse):
            rim = (RIM_PIXELS / np.hypot(*matrix[:2, :2] / matrix[2, 2])).clip(max=0.25)
            corners = moved((UNIT_CORNERS * (1 - 2 * rim) + rim).astype(np.float32), matrix)
            masks.append(mask := np.zeros_like(self.coarse.picture.grey))
            cv2.fillConvexPoly(mask, (corners * 16).astype(np.int32), 255, shift=4)
        return cv2.bitwise_and(*masks)

    def _fits(self, laid: Pixels) -> bool:
        """Two pictures from one template mostly do as they lie, and tracking would be wasted."""
        return cv2.mean(cv2.absdiff(laid, self.coarse.picture.grey))[0] < UNMOVED_LEVELS

    def _refine(self, laid: Pixels) -> float:
        """Follows the sketch's landmarks, and gives the most pixels by which that moved the fit."""
        if not len(landmarks := self.coarse.sketch.landmarks):
            return 0
        starts = moved(landmarks, self.coarse.from_sketch)
        ends, found, _ = cv2.calcOpticalFlowPyrLK(
            self.toned(laid),
            self.coarse.picture.grey,
            starts,
            starts.copy(),
            winSize=WINDOW,
            maxLevel=LEVELS,
            criteria=TRACKING_ENDS,
        )
        kept = found.ravel() > 0
        starts, ends = starts[kept], np.asarray(ends[kept], np.float32)
        step = fit(starts, ends, SLACK_PIXELS, AGREEING_SHARE, may_bend=True)
        if step is None or (shift := np.abs(moved(starts, step) - starts).max()) <= EXACT_PIXELS:
            return 0
        self.matrix = step @ self.matrix
        return float(shift)


def _toning(fine: Pixels, coarse: Pixels, inside: Pixels) -> tuple[float, float]:
    """The gain and offset from one's grey to the other's. What is laid on either is left out."""
    sampled = inside[::5, ::5] > 0
    x, y = (cv2.blur(each, (3, 3))[::5, ::5][sampled].astype(np.float32) for each in (fine, coarse))
    gain, offset = 1.0, 0.0
    for _ in range(3 if len(x) else 0):
        misfit = np.abs(x * gain + offset - y)
        near = misfit <= 3 * np.partition(misfit, len(x) // 2)[len(x) // 2] + 12
        (ours, our_spread), (theirs, their_spread) = (
            [value.item() for value in cv2.meanStdDev(each[near])] for each in (x, y)
        )
        gain = (their_spread + 8) / (our_spread + 8)
        offset = theirs - ours * gain
    return gain, offset


def _bounds(corners: Floats) -> Area:
    inside = corners.clip(0, 1)
    left, top, right, bottom = (round(float(x), 3) for x in (*inside.min(0), *inside.max(0)))
    return left, top, right, bottom
