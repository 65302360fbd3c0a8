"""Tell, cheaply, which of many look-alikes an upload differs from least.

The episodes of a series have nearly one code, so the index cannot say which of them was copied.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from sameframe.matching.verify.closer import CloserOverlap
from sameframe.matching.verify.pictures import ALIGNED, overlap_of
from sameframe.media.decode import Pixels
from sameframe.schemas.fingerprint import Fingerprint

# Chosen by judgement. `test_a_copy_finds_its_own_episode_in_a_long_series` depends on them.
DIFFERENT_LEVELS = 36
DETAILED_LEVELS = 3  # from the surroundings' grey, on average
LIKE_DETAIL = 0.55  # the weaker picture's detail over the stronger's
SMOOTHING, SURROUNDINGS = (3, 3), (5, 5)
NEARBY = 61, 11  # wide, so that a digit which only one has counts for the words beside it
CLOSE_AGREEMENT = 0.9  # of the sketches; with less, they show enough and are quicker
COARSE = 1 << 20  # more pixels than any closer picture has


def contested_until_none(own: Fingerprint, others: Sequence[Fingerprint]) -> list[int]:
    """`contested_pixels` of each, as far as the first that has none. No later one can do better."""
    counts: list[int] = []
    for other in others:
        counts.append(contested_pixels(own, other))
        if not counts[-1]:
            break
    return counts


def contested_pixels(own: Fingerprint, other: Fingerprint) -> int:
    """Where the two differ and have as much detail as each other, as an overlay seldom does.

    A pair that plainly differs is ranked after all that do not, by its sketches alone.
    """
    if own.digest == other.digest:
        return 0
    if (rough := overlap_of(own, other, "never")) is None or rough.agreement < ALIGNED:
        return 2 * COARSE
    if rough.agreement < CLOSE_AGREEMENT:
        greys = [cv2.convertScaleAbs(grey) for grey in rough.grey]
        if _contested(greys, rough.inside.view(np.uint8)):
            return COARSE + round(1000 * (1 - rough.agreement))
    overlap = CloserOverlap(own, other, rough.matrix)
    return _contested(overlap.grey, overlap.content)


def _contested(greys: Sequence[Pixels], inside: Pixels) -> int:
    difference = cv2.absdiff(*(cv2.blur(grey, SMOOTHING) for grey in greys))
    differs = cv2.threshold(difference, DIFFERENT_LEVELS, 255, cv2.THRESH_BINARY)[1]
    left, top, width, height = cv2.boundingRect(differs := cv2.bitwise_and(differs, inside))
    if not width:
        return 0
    box = np.s_[max(0, top - 8) : top + height + 8, max(0, left - 32) : left + width + 32]
    details = [
        cv2.blur(cv2.absdiff(grey[box], cv2.blur(grey[box], SURROUNDINGS)), NEARBY)
        for grey in greys
    ]
    weaker, stronger = (pick(*details)[differs[box] > 0] for pick in (cv2.min, cv2.max))
    return int(np.count_nonzero((weaker >= DETAILED_LEVELS) & (weaker >= LIKE_DETAIL * stronger)))
