"""Two takes before one fixed camera agree frame by frame. They differ in how things move."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from sameframe.matching.geometry import into
from sameframe.matching.sketches import inverse, open_sketch, warped
from sameframe.matching.verify import aligned
from sameframe.media.decode import Pixels
from sameframe.schemas.fingerprint import Fingerprint

MOVED_LEVELS = 10  # a change of grey that re-encoding does not make
MOVED_SHARE = 0.002  # of the picture; a speaker's lips are about this
NEW_SCENE = 0.6
ALIKE = 0.35  # of one video's change, which the other must show in the same direction


def shared_motion(pairs: Sequence[tuple[Fingerprint, Fingerprint]]) -> float | None:
    """The share of what moves between verified moments that moves alike; None if nothing moves."""
    scores: list[float] = []
    for first, second in pairwise(pairs):
        matrix = aligned(first[0], first[1])
        if matrix is None:
            continue
        onto = open_sketch(first[1].sketch)
        ours = [warped(_regridded(p[0], first[0]), matrix, onto) for p in (first, second)]
        theirs = [_regridded(p[1], first[1]) for p in (first, second)]
        ones = np.ones_like(open_sketch(first[0].sketch).grey)
        inside = cv2.warpPerspective(ones, matrix, onto.grey.shape[::-1]) > 0
        a, b = (
            cv2.blur(cv2.subtract(frames[0], frames[1], dtype=cv2.CV_32F), (3, 3))[inside]
            for frames in (ours, theirs)
        )
        if min(np.mean(np.abs(change) > MOVED_LEVELS) for change in (a, b)) > NEW_SCENE:
            scores.append(1.0)  # no fixed camera: both pairs agree, and all between them changed
            continue
        # Subtitles move in one of the two alone, so the better direction counts.
        shares = [
            float(np.mean(y[moving] / x[moving] > ALIKE))
            for x, y in ((a, b), (b, a))
            if (moving := np.abs(x) > MOVED_LEVELS).size and moving.mean() > MOVED_SHARE
        ]
        scores += [max(shares)] if shares else []
    return round(float(np.median(scores)), 2) if scores else None


def _regridded(frame: Fingerprint, like: Fingerprint) -> Pixels:
    """One frame's sketch on the grid of another of its video, which may be trimmed otherwise."""
    source, target = open_sketch(frame.sketch), open_sketch(like.sketch)
    if frame.content == like.content and source.grey.shape == target.grey.shape:
        return source.grey
    matrix = target.from_unit @ inverse(into(like.content)) @ into(frame.content) @ source.to_unit
    return warped(source.grey, matrix, target)
