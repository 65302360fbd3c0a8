"""Scored pairs as counts along the dial."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence

from sameframe.schemas.policy import PRESETS
from sameframe.tuning.intervals import share
from sameframe.tuning.records import Bin, Pair, Point


def curve(labelled: Sequence[Pair], tolerances: Iterable[float]) -> tuple[Point, ...]:
    duplicates = sum(bool(pair.same) for pair in labelled)
    called = sorted(pair.score for pair in labelled if pair.score is not None)
    right = sorted(pair.score for pair in labelled if pair.score is not None and pair.same)

    def point(tolerance: float) -> Point:
        found = bisect_right(right, tolerance)
        precision = share(found, bisect_right(called, tolerance))
        return Point(tolerance, precision, share(found, duplicates))

    return tuple(map(point, tolerances))


def histogram(pairs: Iterable[Pair]) -> tuple[Bin, ...]:
    """Up to `search`, or to the highest score in the rare case that one lies past it."""
    counts = Counter((None if p.score is None else math.ceil(p.score), p.same) for p in pairs)
    last = max([int(PRESETS["search"]), *(score or 0 for score, _ in counts)])
    return tuple(
        Bin(score, counts[score, True], counts[score, False], counts[score, None])
        for score in (*range(last + 1), None)
    )
