"""Find the picture inside its bars.

A *bar* is a flat band that ends in a straight edge, and goes whole. A *margin* is the flat
ground around an object, such as a product on white. It is only narrowed: a caption or a frame on a
copy stops any trim there, and the two must stay at comparable scales.
"""

from typing import NamedTuple

import cv2

from sameframe.media.decode import Pixels

FLAT_LEVELS = 14  # JPEG at quality 30 keeps a flat band within this of its colour
STRAY_SHARE = 0.02  # of a flat line's pixels may be off its colour
EDGE_SHARE = 0.4  # of a line differs from the bar where a picture starts
EDGE_LINES = 3  # resampling and JPEG smear an edge over this many lines
MARGIN_KEPT = 0.3  # of the object's extent, on each side
MAX_NESTING = 4
SMALLEST_SIDE = 16


class Box(NamedTuple):
    """A rectangle within a picture, in pixels."""

    left: int
    top: int
    right: int
    bottom: int

    def of(self, pixels: Pixels) -> Pixels:
        return pixels[self.top : self.bottom, self.left : self.right]


def content_box(pixels: Pixels) -> Box:
    edges = [0, 0, pixels.shape[1], pixels.shape[0]]
    idle = 0
    for turn in range(2 * MAX_NESTING):  # rows, then columns, until neither changes
        axis = turn % 2
        first, last = _cuts(Box(*edges).of(pixels), axis)
        if (idle := 0 if first or last else idle + 1) == 2:
            break
        edges[1 - axis] += first
        edges[3 - axis] -= last
    return Box(*edges)


def _cuts(pixels: Pixels, axis: int) -> tuple[int, int]:
    """How many lines to drop from the two ends of an axis."""
    length = pixels.shape[axis]
    ends = [_band(pixels, axis, end) for end in (0, -1)]
    content = length - ends[0][0] - ends[1][0]
    if content <= 0:
        return 0, 0
    # A dark scene hides one bar's edge; bars come in equal pairs, so the other tells its depth.
    bar = max((depth for depth, straight in ends if straight), default=0)
    kept = max(round(content * MARGIN_KEPT), SMALLEST_SIDE // 2)
    first, last = (
        depth + 1 if straight else max(depth - kept, min(bar, depth) * (depth >= bar - EDGE_LINES))
        for depth, straight in ends
    )
    return (first, last) if length - first - last >= SMALLEST_SIDE else (0, 0)


def _band(pixels: Pixels, axis: int, end: int) -> tuple[int, bool]:
    """The depth of the flat band at one end, and whether a straight edge ends it."""
    line = (pixels[end] if axis == 0 else pixels[:, end].copy())[None]
    red, green, blue, _ = cv2.mean(line)
    low = red - FLAT_LEVELS, green - FLAT_LEVELS, blue - FLAT_LEVELS
    high = red + FLAT_LEVELS, green + FLAT_LEVELS, blue + FLAT_LEVELS
    length, breadth = pixels.shape[axis], line.shape[1]
    if cv2.countNonZero(cv2.inRange(line, low, high)) < (1 - STRAY_SHARE) * breadth:
        return 0, False
    for lines in (length // 6 + EDGE_LINES, length):  # most bars end within the first look
        part = slice(-lines, None) if end else slice(lines)
        flat = cv2.inRange(pixels[part] if axis == 0 else pixels[:, part], low, high)
        sums = cv2.reduce(flat, 1 - axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel()[:: end or 1]
        off = [1 - total / (255 * breadth) for total in sums.tolist()]
        depth = next((n for n, share in enumerate(off) if share > STRAY_SHARE), length)
        if depth + EDGE_LINES <= lines:
            break
    # Ringing can start a line or two before the edge itself.
    edges = [n for n, share in enumerate(off[depth : depth + EDGE_LINES]) if share >= EDGE_SHARE]
    return (depth + edges[0], True) if edges else (depth, False)
