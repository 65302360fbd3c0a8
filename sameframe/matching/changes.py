"""What plainly differs between two aligned pictures, once brightness and contrast are matched."""

from typing import NamedTuple

import cv2
import numpy as np

from sameframe.matching.overlap import Mask, Overlap, share
from sameframe.matching.swaps import swap_likelihood

PLAIN_LEVELS = 36  # a difference of grey that no re-encoding makes
FAINT_LEVELS = 14  # the same, in a picture with little contrast
SLOPE_SLACK = 0.45  # pixels of misalignment that are forgiven along an edge
FEWEST_PIXELS = 4
NEARBY = np.ones((9, 9), np.uint8)  # how far a change disturbs the windows around it
MIDDLE = 0.25  # the margin, on each side, around the middle
GRADED_LEVELS = 8
SPOTLESS = 0.995  # agreement above which nothing can have been swapped


class Changes(NamedTuple):
    changed: float
    middle: float
    clarity: float
    swapped: float | None
    contrast: float
    graded: bool
    untouched: Mask  # clear of anything laid on top


def find_changes(overlap: Overlap, plain: bool) -> Changes:
    same = (overlap.agrees & overlap.inside).view(np.uint8)
    (own_mean, own_spread), (other_mean, other_spread) = (
        [value.item() for value in cv2.meanStdDev(grey, mask=same)] for grey in overlap.grey
    )
    gain = (own_spread + 1) / (other_spread + 1)
    offset = own_mean - other_mean * gain
    residual = np.abs(overlap.grey[0] - (overlap.grey[1] * gain + offset))
    slope = np.sqrt(np.minimum(overlap.steepness[0], overlap.steepness[1] * gain**2))
    levels = min(PLAIN_LEVELS * gain**0.5, max(FAINT_LEVELS, own_spread * 1.2))
    differs = (residual > levels + SLOPE_SLACK * slope) & overlap.inside
    changed = differs & ~overlap.agrees
    if np.count_nonzero(changed) < FEWEST_PIXELS:
        changed[:] = False
    away = cv2.dilate(changed.view(np.uint8), NEARBY) == 0

    swapped = None
    if changed.any() or (plain and overlap.agreement < SPOTLESS):
        own, other = overlap.rgb
        other = cv2.addWeighted(other, gain, other, 0, offset)
        cv2.copyTo(own, (~overlap.inside).view(np.uint8), other)
        swapped = swap_likelihood(own, other)
    rows, columns = (round(side * MIDDLE) for side in changed.shape)
    middle = np.s_[rows : -rows or None, columns : -columns or None]
    return Changes(
        changed=share(changed, overlap.inside),
        middle=share(changed[middle], overlap.inside[middle]),
        clarity=max(share(overlap.agrees, textured & away) for textured in overlap.textured),
        swapped=swapped,
        contrast=min(gain, 1 / gain),
        graded=abs(own_mean - other_mean) + abs(own_spread - other_spread) > GRADED_LEVELS,
        # The flat inside of a banner agrees with a flat sky, but it differs.
        untouched=away & overlap.inside & (~differs | ~changed.any()),
    )
