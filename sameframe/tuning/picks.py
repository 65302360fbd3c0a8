"""Which pairs a person should look at."""

import hashlib
import heapq
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from sameframe.matching.clusters import root
from sameframe.schemas.video import Video
from sameframe.tuning.records import Pair

SAMPLE = 10_000  # tied videos to pick from, so that a large library takes no longer
EACH_KIND = 9  # of borderline pair
# The highest score in each band, and its share of 100 picks. A label counts at every tolerance from
# its score up, so 75 go to the default and below: 73 right ones are what shows 95% precision. Pairs
# that are never duplicates bear on recall alone.
BANDS = {2: 20, 4: 15, 7: 20, 10: 20, 15: 10, 50: 10, math.inf: 5}


def sample(video_ids: Iterable[str]) -> list[str]:
    return heapq.nsmallest(SAMPLE, video_ids, key=_lot)


def worth_labelling(pairs: Iterable[Pair], videos: Mapping[str, Video], count: int) -> list[Pair]:
    """Spread along the dial, and so is any first part of the list.

    Pairs of one cluster tend to be right or wrong together, so each gets one turn before any gets
    a second. Within a band the draw is by lot, except that near misses go by their nearness.
    """
    turns, drawn = Counter[str](), []
    for pair in sorted(pairs, key=lambda p: (_band(p) == math.inf, _lot(*p.key))):
        cluster = root(videos[pair.earlier.video_id])
        nearness = pair.confidence if pair.score is None else 0
        drawn.append(((pair.identical, turns[cluster], -nearness), pair))
        turns[cluster] += 1
    taken, ranked = Counter[float](), []
    for _, pair in sorted(drawn, key=lambda each: each[0]):
        taken[band := _band(pair)] += 1
        ranked.append(((taken[band] - 0.5) / BANDS[band], pair))
    return [pair for _, pair in heapq.nsmallest(count, ranked, key=lambda each: each[0])]


def borderline(labelled: Sequence[Pair], tolerance: float) -> list[Pair]:
    """The nearest to a tolerance of those it wrongly calls, those it misses, and the rest."""

    def distance(pair: Pair) -> tuple[float, float]:
        gap = math.inf if pair.score is None else abs(pair.score - tolerance - 0.5)
        return gap, -pair.confidence

    kinds = by_kind(labelled, tolerance).values()
    return [pair for kind in kinds for pair in heapq.nsmallest(EACH_KIND, kind, key=distance)]


def by_kind(labelled: Sequence[Pair], tolerance: float) -> dict[str, list[Pair]]:
    return {
        "Wrongly called duplicates": [p for p in labelled if p.is_called(tolerance) and not p.same],
        "Missed duplicates": [p for p in labelled if p.same and not p.is_called(tolerance)],
        "Judged rightly": [p for p in labelled if p.same == p.is_called(tolerance)],
    }


def _band(pair: Pair) -> float:
    return math.inf if pair.score is None else next(top for top in BANDS if pair.score <= top)


def _lot(*video_ids: str) -> bytes:
    """The same in every run, and unrelated to what the videos show."""
    return hashlib.blake2b("\n".join(video_ids).encode(), digest_size=8).digest()
