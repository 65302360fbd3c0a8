"""Find the picture inside its bars.

A *bar* is a flat band that ends in a straight edge, and goes whole. A *margin* is the flat
ground around an object, such as a product on white. It is only narrowed: a caption or a frame on a
copy stops any trim there, and the two must stay at comparable scales.
"""

from typing import NamedTuple

import cv2
import numpy as np

from sameframe.media.decode import Pixels

FLAT_LEVELS = 14  # JPEG at quality 30 keeps a flat band within this of its colour
STRAY_SHARE = 0.02  # of a flat line's pixels may be off its colour
EDGE_SHARE = 0.4  # of a line differs from the bar where a picture starts
EDGE_LINES = 3  # resampling and JPEG smear an edge over this many lines
MARGIN_KEPT = 0.3  # of the object's extent, on each side
MAX_NESTING = 4
SMALLEST_SIDE = 16


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    def of(self, pixels: Pixels) -> Pixels:
        return pixels[self.top : self.bottom, self.left : self.right]


def content_box(pixels: Pixels) -> Box:
    box = Box(0, 0, pixels.shape[1], pixels.shape[0])
    for _ in range(MAX_NESTING):
        before = box
        top, bottom = _cuts(box.of(pixels), axis=0)
        box = box._replace(top=box.top + top, bottom=box.bottom - bottom)
        left, right = _cuts(box.of(pixels), axis=1)
        box = box._replace(left=box.left + left, right=box.right - right)
        if box == before:
            break
    return box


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
    line = pixels[end][None] if axis == 0 else pixels[:, end][:, None]
    colour = cv2.mean(line)[:3]
    low, high = (tuple(value + way * FLAT_LEVELS for value in colour) for way in (-1, 1))
    if cv2.countNonZero(cv2.inRange(line, low, high)) < (1 - STRAY_SHARE) * line.size / 3:
        return 0, False
    flat = cv2.reduce(cv2.inRange(pixels, low, high), 1 - axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S)
    off = 1 - flat.ravel()[:: end or 1] / (255 * pixels.shape[1 - axis])
    busy = np.flatnonzero(off > STRAY_SHARE)
    if not busy.size:
        return len(off), False
    depth = int(busy[0])
    # Ringing can start a line or two before the edge itself.
    edge = np.flatnonzero(off[depth : depth + EDGE_LINES] >= EDGE_SHARE)
    return (depth + int(edge[0]), True) if edge.size else (depth, False)
