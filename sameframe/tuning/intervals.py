"""How far a share of a few pairs can be trusted."""

import math
from bisect import bisect_left
from collections.abc import Callable
from statistics import NormalDist

from sameframe.tuning.records import Share

Z = NormalDist().inv_cdf(0.975)  # for 95%, two-sided
MOST_LABELS = 10**9


def wilson(value: float, total: int) -> tuple[float, float]:
    """Wilson's score interval, which stays wide when a few pairs are all right."""
    pull = Z * Z / total
    middle = (value + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * (value * (1 - value) + pull / 4)) / (1 + pull)
    return max(0.0, min(value, middle - reach)), min(1.0, max(value, middle + reach))


def share(count: int, total: int) -> Share | None:
    return Share(count, total, count / total, *wilson(count / total, total)) if total else None


def more_if_right(seen: Share | None, target: float) -> int:
    """How many more pairs lift the interval's low end to the target, if all are right."""
    count, total = (seen.count, seen.total) if seen else (0, 0)
    return _fewest(lambda more: wilson((count + more) / (total + more), total + more)[0] >= target)


def more_at_this_rate(seen: Share | None, target: float) -> int | None:
    """The same, if as many of them are wrong as so far."""
    if seen is None or seen.value <= target:
        return None
    return _fewest(lambda more: wilson(seen.value, seen.total + more)[0] >= target)


def _fewest(enough: Callable[[int], bool]) -> int:
    return 1 + bisect_left(range(1, MOST_LABELS), True, key=enough)
