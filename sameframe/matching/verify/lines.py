"""Tell a character that lengthens a line of text from a mark that was laid on the picture.

The 0 that makes EPISODE 1 into EPISODE 10 is in one picture only, and the model of the second look
takes nearly half of those for additions. But it has the ink and the height of what is beside it.
"""

import cv2
import numpy as np

from sameframe.media.decode import Pixels

# Chosen by judgement; docs/internals/accuracy.md says what they catch.
CHANGED_LEVELS, INK_LEVELS = 48, 56
SHORTEST, TALLEST = 6, 80  # pixels
WIDEST = 3  # heights, for three digits
FILLED = 0.25  # the least share of their box that characters take
BESIDE = 0.4  # the least ink beside it, as a share of its own
ELSEWHERE = 0.4  # the most ink under it, or on both sides of the line, as a share of that


def lengthens_a_line(longer: Pixels, shorter: Pixels, box: tuple[slice, slice]) -> bool:
    """Of what `longer` has in that box, and `shorter` lacks."""
    changed = cv2.absdiff(longer[box], shorter[box]).max(2) > CHANGED_LEVELS
    left, top, width, height = cv2.boundingRect(cv2.medianBlur(changed.view(np.uint8), 3))
    if not SHORTEST <= height <= TALLEST or width > WIDEST * height:
        return False
    if np.count_nonzero(changed) < FILLED * width * height:
        return False
    left, top = left + box[1].start, top + box[0].start
    added = longer[box][changed]
    coarse = (added // 64).astype(int) @ (16, 4, 1)
    counts = np.bincount(coarse)

    def ink_share(picture: Pixels, ink: Pixels, x: int, y: int, across: int, down: int) -> float:
        part = picture[max(0, y) : max(0, y + down), max(0, x) : max(0, x + across)]
        return (
            cv2.mean(cv2.inRange(part, ink - INK_LEVELS, ink + INK_LEVELS))[0] if part.size else 0
        )

    reach, gap = round(1.2 * height), height // 5 + 1
    for commonest in counts.argsort()[::-1][:2]:  # its fill and its outline
        if counts[commonest] < len(added) / 5:
            break
        ink = added[coarse == commonest].mean(0)
        own, under = (ink_share(p, ink, left, top, width, height) for p in (longer, shorter))
        for x in (left - reach, left + width):
            beside = ink_share(shorter, ink, x, top, reach, height)
            above, below = (
                ink_share(shorter, ink, x, y, reach, gap) for y in (top - gap - 1, top + height + 1)
            )
            is_line = max(under, above, below) <= ELSEWHERE * beside
            if is_line and BESIDE * own <= beside <= own / BESIDE:
                return True
    return False
