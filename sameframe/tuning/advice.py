"""Scored pairs as counts along the dial, and what those let one say: a tolerance, or why not."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from statistics import NormalDist
from typing import NamedTuple

from sameframe.schemas.errors import InputError
from sameframe.schemas.policy import PRESETS
from sameframe.tuning.records import Bin, Outcome, Pair, Point, Share, Shortfall

Z = NormalDist().inv_cdf(0.975)  # for 95%, two-sided
MOST_LABELS = 10**9
HIGHEST_TARGET = 0.99999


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


class Advice(NamedTuple):
    """The tolerance to recommend, or what the labels lack for one."""

    outcome: Outcome
    summary: str
    recommended: Point | None = None
    shortfall: Shortfall | None = None


def target_from(precision: float | str) -> float:
    """From 0.95, 95 or 95%."""
    text = str(precision).strip()
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = math.nan
    target = round(number / 100, 10) if number > 1 or text.endswith("%") else number
    if not 0.5 <= target <= HIGHEST_TARGET:
        raise InputError(
            f"the precision is from 50% to {HIGHEST_TARGET:.3%}, as in 0.95 or 95%; not {text!r}"
        )
    return target


def advise(curve: Sequence[Point], current: Point, labels: int, target: float) -> Advice:
    """A tolerance qualifies when the low end of its precision's interval reaches the target."""
    goal, fewest = f"{target * 100:g}% precision", more_if_right(None, target)
    if not labels:
        return Advice(
            "no_labels",
            f"There are no labels yet. Showing {goal} takes at least {fewest:,} labelled pairs "
            "that one tolerance calls duplicates.",
            shortfall=Shortfall(current.tolerance, fewest, None),
        )
    measured = [(point, point.precision) for point in curve if point.precision]
    if sure := [(point, seen) for point, seen in measured if seen.low >= target]:
        # Most duplicates found, then fewest errors. Among equals: no change, or else the lowest.
        best, seen = min(sure, key=lambda s: (-s[1].count, s[1].total, s[0] != current))
        verb = "Keep" if best == current else "Use"
        summary = f"{verb} tolerance {best.tolerance:g} for {goal}. "
        summary += f"There, precision is {worded(seen)} and recall is {worded(best.recall)}."
        if best != current and (now := current.precision) and now.low >= target:
            summary += (
                f" The library's {current.tolerance:g} qualifies too, "
                f"with {now.count:,} right of {now.total:,}."
            )
        return Advice("recommended", summary, best)
    if measured and measured[-1][1].total >= fewest and all(s.high < target for _, s in measured):
        best, seen = max(measured, key=lambda each: each[1].low)
        return Advice(
            "unreachable",
            f"No tolerance reaches {goal} on these labels. "
            f"The best is {best.tolerance:g}, with {worded(seen)}.",
        )
    nearest = min(curve, key=lambda p: (more_if_right(p.precision, target), p != current))
    least = more_if_right(nearest.precision, target)
    likely = more_at_this_rate(nearest.precision, target)
    summary = (
        f"Too few labels to show {goal}. Label at least {least:,} more of the pairs that "
        f"tolerance {nearest.tolerance:g} calls duplicates"
    )
    if likely and likely > least:
        summary += f"; about {likely:,} if errors go on as so far"
    elif nearest.precision and not likely:
        summary += "; if errors go on as so far, no number will do"
    return Advice("too_few", f"{summary}.", shortfall=Shortfall(nearest.tolerance, least, likely))


def percent(value: float) -> str:
    """Rounded down, so that nothing short of a target seems to reach it."""
    digits = 1 + (value > 0.999) + (value > 0.9999)
    return f"{math.floor(value * 10 ** (digits + 2) + 1e-9) / 10**digits:g}%"


def worded(share: Share | None) -> str:
    if share is None:
        return "unknown"
    interval = f"95% interval {percent(share.low)} to {percent(share.high)}"
    return f"{percent(share.value)} ({share.count:,} of {share.total:,}; {interval})"
