"""Open two sketches, lay them together once they are aligned, and see where they agree."""

from functools import cached_property, lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sameframe.fingerprint.sketch import read_sketch
from sameframe.media.decode import Pixels

Floats = NDArray[Any]  # 32-bit
Matrix = NDArray[Any]  # 3x3, from pixels of one sketch to pixels of another
Mask = NDArray[np.bool_]

UNIT_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
NEIGHBOURS = np.ones((3, 3), np.uint8)
SAME = np.eye(3)
SLOPE = np.array([[-0.5, 0, 0.5]], np.float32)

# The numbers from here on were chosen by judgement, not measured. The policy's thresholds were
# chosen on what they give (docs/internals/accuracy.md), so a change here calls for choosing those
# again.
# Preparing a sketch.
LANDMARK_CELLS = 7  # along each side; one landmark a cell keeps a caption from taking them all
FAINTEST_LANDMARK = 3e-4  # smaller eigenvalue of the gradients, on OpenCV's scale
LANDMARK_RANGE = 30  # or, in a faint picture, this many times weaker than its strongest
SHARP_LEVELS = 3
EVEN_WINDOW = (25, 25)
EVEN_FLOOR = 5  # grey levels; keeps JPEG noise in flat parts from being amplified
EVEN_DARKEST, EVEN_GAIN = -2.5, 50  # in local contrasts, and grey levels for each
ALIASING_SCALE = 0.85  # a picture that shrinks to less than this is smoothed first
ALIASING_BLUR = 0.42  # pixels of the result

# Comparing two.
WINDOW = (5, 5)
SMOOTHING = 0.8  # pixels; hides JPEG noise and what is left of misalignment
TEXTURED = 2.5**2  # mean squared gradient, in grey levels a pixel
NOISE = 1.0**2
AGREES = 0.75  # correlation of gradients within a window
RIM = 1.5  # pixels; a trim leaves smeared lines at a sketch's edge

# Allowing for blur.
HOPELESS = 0.25  # agreement that no blur explains
CRISP = 0.94  # fidelity that leaves no blur to explain
ROUGHLY_AGREES = 0.5  # correlation of the windows in which sharpness is compared
BLURRED = 1.35  # how much finer one picture's detail must be before it is softened to match
SOFT_ENOUGH = 1.08  # and how much finer it may stay
MOST_SOFTENINGS = 6


class Sketch:
    """A fingerprint's small picture, decoded, with what alignment needs of it."""

    def __init__(self, jpeg: bytes) -> None:
        self.rgb = read_sketch(jpeg)
        self.grey = cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY)
        self.height, self.width = self.grey.shape
        # From the unit square to pixels, whose centres are at whole numbers.
        self.from_unit: Matrix = np.array(
            [[self.width, 0, -0.5], [0, self.height, -0.5], [0, 0, 1]]
        )
        self.to_unit: Matrix = inverse(self.from_unit)

    @cached_property
    def landmarks(self) -> Floats:
        """The sharpest corner of each cell of a grid, as rows of x and y."""
        strength = cv2.cornerMinEigenVal(self.grey, 5)[3:-3, 3:-3]
        down, across = (side // LANDMARK_CELLS for side in strength.shape)
        cells = strength[: down * LANDMARK_CELLS, : across * LANDMARK_CELLS]
        cells = cells.reshape(LANDMARK_CELLS, down, LANDMARK_CELLS, across).swapaxes(1, 2)
        cells = cells.reshape(LANDMARK_CELLS**2, -1)
        kept = np.flatnonzero(
            cells.max(1) > min(FAINTEST_LANDMARK, strength.max() / LANDMARK_RANGE)
        )
        y, x = np.divmod(cells.argmax(1)[kept], across)
        row, column = np.divmod(kept, LANDMARK_CELLS)
        return np.stack([column * across + x + 3, row * down + y + 3], 1).astype(np.float32)

    @cached_property
    def edges(self) -> Pixels:
        """Marks sharp detail, which blurred or plain fill has none of."""
        bend = cv2.absdiff(self.grey, cv2.blur(self.grey, (3, 3)))
        return cv2.threshold(bend, SHARP_LEVELS, 255, cv2.THRESH_BINARY)[1]

    @cached_property
    def quartered(self) -> Pixels:
        """At the size that it has in a half-size picture of which it is half the width."""
        half = even_out(cv2.resize(self.grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        return cv2.resize(half, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)

    @cached_property
    def evened(self) -> Pixels:
        return even_out(self.grey)


open_sketch = lru_cache(32)(Sketch)  # about 70 kB each


def even_out(grey: Pixels) -> Pixels:
    """The same local contrast everywhere, so that tracking ignores grading."""
    detail = cv2.subtract(grey, cv2.blur(grey, EVEN_WINDOW), dtype=cv2.CV_32F)
    contrast = cv2.blur(np.abs(detail), EVEN_WINDOW) + EVEN_FLOOR
    evened: Floats = np.maximum(detail / contrast, EVEN_DARKEST)
    return cv2.convertScaleAbs(evened, None, EVEN_GAIN, 128)


def inverse(matrix: Matrix) -> Matrix:
    return np.asarray(cv2.invert(matrix)[1], np.float64)


def moved(points: Floats, matrix: Matrix) -> Floats:
    return cv2.perspectiveTransform(points[None], matrix).reshape(-1, 2)


def warped(pixels: Pixels, matrix: Matrix, onto: Sketch) -> Pixels:
    """`pixels` laid over another sketch, first smoothed as much as they are shrunk."""
    shrunk = np.hypot(matrix[0, :2], matrix[1, :2])
    if shrunk.min() < ALIASING_SCALE:
        x, y = (ALIASING_BLUR * np.sqrt((1 / shrunk**2 - 1).clip(0.01, 30))).tolist()
        pixels = cv2.GaussianBlur(pixels, (0, 0), sigmaX=x, sigmaY=y)
    size = onto.width, onto.height
    return cv2.warpPerspective(pixels, matrix, size, borderMode=cv2.BORDER_REPLICATE)


class Overlap:
    """Both pictures in the frame of the coarser one. Pairs are always (own, other)."""

    def __init__(self, own: Sketch, other: Sketch, matrix: Matrix) -> None:
        self.matrix = matrix
        swapped = abs(cv2.determinant(matrix[:2, :2])) > 1
        fine, coarse, onto = (other, own, inverse(matrix)) if swapped else (own, other, matrix)
        rim = RIM / np.array([fine.width, fine.height], np.float32)
        corners = moved(UNIT_CORNERS * (1 - 2 * rim) + rim, onto @ fine.from_unit)
        inside: Pixels = np.zeros_like(coarse.grey)
        cv2.fillConvexPoly(inside, (corners * 16).astype(np.int32), 1, shift=4)
        inside[0], inside[-1], inside[:, 0], inside[:, -1] = 0, 0, 0, 0
        inside = cv2.erode(inside, NEIGHBOURS)
        x, y, width, height = cv2.boundingRect(inside)
        box = np.s_[y : y + max(height, 2), x : x + max(width, 2)]
        self.inside: Mask = inside[box] > 0
        laid = (
            fine.rgb
            if np.abs(onto - SAME).max() < 1e-9 and fine.rgb.shape == coarse.rgb.shape
            else warped(fine.rgb, onto, coarse)
        )
        pair = [laid[box], coarse.rgb[box]]
        self.rgb: list[Pixels] = pair[::-1] if swapped else pair

        self.grey = [
            _smooth(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)) for rgb in self.rgb
        ]
        self._correlate()
        self.softened = 0  # how many times the sharper picture was smoothed again
        if self.agreement > HOPELESS and self.fidelity < CRISP:
            self._match_sharpness()

    def _correlate(self) -> None:
        (ax, ay), (bx, by) = map(_gradients, self.grey)
        self.steepness = [ax * ax + ay * ay, bx * bx + by * by]
        a, b = self.energy = [cv2.blur(steep, WINDOW) for steep in self.steepness]
        self.correlation = (cv2.blur(ax * bx + ay * by, WINDOW) + NOISE) / (
            np.sqrt(np.abs(a * b)) + NOISE
        )
        self.textured = [(energy > TEXTURED) & self.inside for energy in self.energy]
        self.agrees: Mask = self.correlation > AGREES
        self.kept = [share(self.agrees, textured) for textured in self.textured]
        self.agreement = max(self.kept)
        shared = (self.agrees & self.textured[0] & self.textured[1]).view(np.uint8)
        self.shared_pixels = cv2.countNonZero(shared)
        self.fidelity = float(cv2.mean(self.correlation, shared)[0])

    def _match_sharpness(self) -> None:
        """A blurred copy is compared with an equally blurred original."""
        alike = self.correlation > ROUGHLY_AGREES
        both = (self.textured[0] & self.textured[1] & alike).view(np.uint8)

        def fineness(grey: Floats) -> float:
            fine = cv2.norm(cv2.Laplacian(grey, -1), cv2.NORM_L1, both)
            return fine / (cv2.norm(grey - cv2.blur(grey, (9, 9)), cv2.NORM_L1, both) + 1)

        levels = [fineness(grey) for grey in self.grey]
        sharper = int(levels[1] > levels[0])
        if levels[sharper] <= BLURRED * min(levels):
            return
        for _ in range(MOST_SOFTENINGS):
            self.grey[sharper] = _smooth(self.grey[sharper])
            self.softened += 1
            if fineness(self.grey[sharper]) < SOFT_ENOUGH * min(levels):
                break
        self._correlate()


def share(part: Mask, whole: Mask) -> float:
    return int(np.count_nonzero(part & whole)) / max(1, int(np.count_nonzero(whole)))


def _smooth(grey: Floats) -> Floats:
    return cv2.GaussianBlur(grey, (5, 5), SMOOTHING)


def _gradients(grey: Floats) -> tuple[Floats, Floats]:
    across, down = (cv2.filter2D(grey, -1, kernel) for kernel in (SLOPE, SLOPE.T))
    return across, down
