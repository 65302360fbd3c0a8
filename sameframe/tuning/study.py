"""From a library and some labels to a `Tuning`, with the pairs that a person should look at."""

import hashlib
import heapq
import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from sameframe.matching.decide.clusters import root
from sameframe.schemas.policy import Policy
from sameframe.schemas.video import Video
from sameframe.store.videos import Videos
from sameframe.tuning.advice import advise, curve, histogram
from sameframe.tuning.labels import by_pair, latest_words, standing
from sameframe.tuning.records import Key, Label, Pair, Tuning
from sameframe.tuning.scores import dial, scorer_for

SAMPLE = 10_000  # tied videos to pick from, so that a large library takes no longer
EACH_KIND = 9  # of borderline pair
# The highest score in each band, and its share of 100 picks. A label counts at every tolerance from
# its score up, so 75 go to the default and below: 73 right ones are what shows 95% precision. Pairs
# that are never duplicates bear on recall alone.
BANDS = {2: 20, 4: 15, 7: 20, 10: 20, 15: 10, 50: 10, math.inf: 5}
PICKS = 100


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


async def study(
    store: Videos,
    labels: Iterable[Label] = (),
    target: float = 0.95,
    corrections: bool = True,
    pick: int | None = None,
) -> Tuning:
    """`pick` is how many pairs to offer for labelling; by default 100, if more are needed."""
    policy, given = await store.policy(), by_pair(labels)
    words = latest_words(await store.history.acts()) if corrections else []
    named = {v for pair in given for v in pair}
    named |= {v for word in words for v in (word.video_id, word.other) if v}
    scorer = await scorer_for(store, policy, named)
    corrected = standing(words, scorer.videos)
    usable = {k: each for k, each in (given | corrected).items() if all(map(scorer.is_read, k))}
    labelled = [
        replace(pair, same=usable[k].same, corrected=k in corrected)
        for k, pair in scorer.pairs(usable).items()
    ]

    points = curve(labelled, dial(policy))
    current = next(point for point in points if point.tolerance == policy.tolerance)
    advice = advise(points, current, len(labelled), target)
    if pick is None:
        pick = PICKS if advice.shortfall else 0
    unlabelled, to_label = await _pick(store, policy, usable, pick) if pick else ([], [])

    skipped = [label for k, label in given.items() if k not in usable]
    overruled = [given[k] for k in given if k in corrected and corrected[k].same != given[k].same]
    notes = [*_cautions(labelled)]
    if overruled:
        notes += [f"Labels that a correction overrules: {_first_of(overruled)}."]
    if skipped:
        absent = next(v for v in skipped[0][:2] if not scorer.is_read(v))
        notes += [
            "Labels left out because a video is not in the library, or could not be read: "
            f"{_first_of(skipped)} ({absent})."
        ]
    if pick and not to_label:
        notes += ["The library has no unlabelled pairs that are alike. Ingest more uploads."]
    duplicates = sum(bool(pair.same) for pair in labelled)
    return Tuning(
        outcome=advice.outcome,
        summary=advice.summary,
        notes=tuple(notes),
        target=target,
        policy=policy,
        recommended=advice.recommended,
        current=current,
        shortfall=advice.shortfall,
        duplicates=duplicates,
        distinct=len(labelled) - duplicates,
        corrections=sum(pair.corrected for pair in labelled),
        skipped=len(skipped),
        curve=points,
        histogram=histogram([*labelled, *unlabelled]),
        borderline=tuple(borderline(labelled, (advice.recommended or current).tolerance)),
        to_label=tuple(to_label),
    )


async def _pick(
    store: Videos, policy: Policy, labelled: Collection[Key], count: int
) -> tuple[list[Pair], list[Pair]]:
    """The unlabelled pairs that were looked at, and the best of them."""
    video_ids = sample(await store.history.all_tied())
    scorer = await scorer_for(store, policy, video_ids)
    found = (pair for v in filter(scorer.is_read, video_ids) for pair in scorer.of(v))
    pairs = {pair.key: pair for pair in found if pair.confidence and pair.key not in labelled}
    return [*pairs.values()], worth_labelling(pairs.values(), scorer.videos, count)


def _cautions(labelled: Sequence[Pair]) -> Iterator[str]:
    if corrections := sum(pair.corrected for pair in labelled):
        yield (
            f"Corrections are {corrections:,} of the {len(labelled):,} labels. People correct only "
            "what is wrong, so these make the tolerance they were made under look worse than it "
            "is, and the intervals do not allow for that. --no-corrections leaves them out."
        )
    if labelled and all(pair.same for pair in labelled):
        yield (
            "No pair is labelled distinct. If the pairs were chosen for being duplicates, "
            "they say nothing about precision."
        )
    elif labelled and all(pair.same or not pair.confidence for pair in labelled):
        yield (
            "None of the distinct pairs look alike, so no tolerance could fail on them. If they "
            "were drawn at random from all videos, they say nothing about precision: "
            "label those that --pick offers."
        )


def _first_of(labels: Sequence[Label]) -> str:
    return f"{len(labels):,}, {'the first ' * (len(labels) > 1)}at {labels[0].origin}"
