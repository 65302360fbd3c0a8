"""Which earlier pictures get verified.

Each shortlist is the first few of one ordering of all pictures, and its first promising videos are
chosen. A shard verifies all of its own that might be chosen overall, which is why the number of
shards cannot change the evidence.
"""

import math
from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import accumulate, islice, zip_longest
from typing import NamedTuple

from msgspec.structs import replace

from sameframe.matching.distances import ZOOM_BITS
from sameframe.schemas.evidence import Evidence, Hit, ShardAnswer, Source
from sameframe.schemas.fingerprint import LISTS


class Shortlist(NamedTuple):
    """How one list of candidates is drawn up, and how many from it are verified."""

    source: Source
    radius: int  # in bits
    length: int
    verified: int
    by_age: bool = False
    more: int = 0  # verified too when nothing is close, since look-alikes may then come first
    # The upload is compared with these one by one, up to the first that it does not contest, and
    # the least contested is verified.
    of_siblings: bool = False


class SearchParams(NamedTuple):
    """How far a search goes, from a number of pictures on: the whole library's, not a shard's."""

    pictures: int
    code_lists: int
    zoom_lists: int
    narrower: int  # bits off the radius of the nearest, beyond which strangers fill a shortlist
    stricter: int  # bits off the limits for verifying, since a near hit now says less
    bits_a_place: float  # and for each hit that comes before, in its shortlist


# The radii, lengths and quotas for pictures were chosen by judgement, not measured one by one.
# Together they propose 99.5% of the yardstick's re-uploads by code, and 95% by zoom
# (docs/internals/accuracy.md).
BY_CODE = (
    Shortlist("code", radius=100, length=32, verified=2, more=2),
    # So that copies cannot crowd out their original. In a large library the wide list fills with
    # strangers, and the narrow one still holds it.
    Shortlist("code", radius=56, length=16, verified=2, by_age=True),
    Shortlist("code", radius=80, length=8, verified=1, by_age=True),
    # So that a series cannot crowd out the episode that was copied.
    Shortlist("code", radius=40, length=400, verified=1, by_age=True, of_siblings=True),
    # The same for a copy whose code has moved farther, as a page's does under any edit.
    Shortlist("code", radius=88, length=32, verified=1, of_siblings=True),
)
PICTORIAL_BITS = 56  # how far the siblings of a picture that is not flat may lie
BY_ZOOM = Shortlist("zoom", radius=ZOOM_BITS, length=12, verified=1, more=11)
CLOSE_BITS = 52  # in a small library, hardly any stranger is this close
SHORTLISTS = (*BY_CODE, BY_ZOOM)

# Measured by `benchmarks.search`: of the originals that an exact scan finds, the lists and radii of
# the last two rows keep 100% among 500,000 pictures, and 99.3% among 5,000,000
# (docs/internals/speed.md). The second row, the sizes, `stricter` and `bits_a_place` were chosen by
# judgement, not measured.
PARAMS_BY_SIZE = (
    SearchParams(0, LISTS, LISTS, 0, 0, 0.5),
    SearchParams(50_000, LISTS, 80, 8, 9, 3),
    SearchParams(200_000, 128, 32, 14, 12, 5),
    SearchParams(1_500_000, 84, 8, 18, 16, 6),
)

# For a video: those that share most of its frames, oldest first; the closest; and
# a list for each part of it, which finds the sources of a compilation.
# Chosen by judgement, not measured.
FRAME_RADIUS = 68
WHOLE_BY_AGE = Shortlist("frames", FRAME_RADIUS, length=8, verified=2, by_age=True)
WHOLE_BY_CLOSENESS = Shortlist("frames", FRAME_RADIUS, length=8, verified=2)
PART = Shortlist("frames", FRAME_RADIUS, length=8, verified=2)
PART_S, MOST_PARTS = 4, 48

ALL_SHORTLISTS = (*SHORTLISTS, WHOLE_BY_AGE, WHOLE_BY_CLOSENESS, *[PART] * MOST_PARTS)


def search_params(pictures: int) -> SearchParams:
    return next(params for params in reversed(PARAMS_BY_SIZE) if pictures >= params.pictures)


def choose(
    shortlists: Sequence[list[Hit]], video: int | None, every: bool = False
) -> dict[int, list[Source]]:
    """The entries to verify for a video, with the sources that chose each; or `every` one."""
    chosen: dict[int, list[Source]] = {}
    for shortlist, hits, most in _quotas(shortlists):
        best: dict[int, int] = {}
        if shortlist.of_siblings:
            hits = [min(hits, key=lambda hit: hit.contested)]
        for place, hit in enumerate(hits):
            if (place < hit.promising_to or every or shortlist.of_siblings) and hit.video != video:
                best.setdefault(hit.video, hit.seq)
        for seq in islice(best.values(), None if every else most):
            sources = chosen.setdefault(seq, [])
            # The zooms are only a second way to a picture, so they are named when it was theirs.
            if shortlist.source not in sources and not (sources and shortlist.source == "zoom"):
                sources.append(shortlist.source)
    return chosen


def may_be_chosen(shortlists: Sequence[list[Hit]], video: int | None) -> list[int]:
    """Of one shard's hits: all that `choose` could take, once the other shards' are among them.

    Those push a hit down its list, and it stays promising for only so many places. So an earlier
    hit surely takes a later one's turn only if it can be pushed at least as far.
    """
    chosen = []
    for shortlist, hits, most in _quotas(shortlists):
        if shortlist.of_siblings:  # the end of the overall list may fall after any of them
            fewest = accumulate((hit.contested for hit in hits), min, initial=math.inf)
            chosen += [hit.seq for hit, n in zip(hits, fewest, strict=False) if hit.contested < n]
            continue
        earlier: list[tuple[int, int]] = []
        for place, hit in enumerate(hits):
            slack = min(hit.promising_to, shortlist.length) - place
            if slack > 0 and hit.video != video:
                ahead = {other for other, its_slack in earlier if its_slack >= slack}
                if hit.video not in ahead and len(ahead) < most:
                    chosen.append(hit.seq)
                earlier.append((hit.video, slack))
    return [*dict.fromkeys(chosen)]


def _quotas(shortlists: Sequence[list[Hit]]) -> Iterator[tuple[Shortlist, list[Hit], int]]:
    """Each list that has hits, with how many of its videos are verified."""
    close = bool(shortlists and shortlists[0]) and shortlists[0][0].bits <= CLOSE_BITS
    for shortlist, hits in zip(ALL_SHORTLISTS, shortlists, strict=False):
        if hits:
            yield shortlist, hits, shortlist.verified + (0 if close else shortlist.more)


def sibling_lists(shortlists: Sequence[list[Hit]]) -> list[list[Hit]]:
    listed = zip(SHORTLISTS, shortlists, strict=False)
    return [hits for shortlist, hits in listed if shortlist.of_siblings and hits]


def merged(answers: Sequence[ShardAnswer]) -> list[list[Hit]]:
    each = zip_longest(*(answer.shortlists for answer in answers), fillvalue=[])
    shortlists = [
        list(islice(merge(*lists), shortlist.length))
        for shortlist, lists in zip(ALL_SHORTLISTS, each, strict=False)
    ]
    for siblings in sibling_lists(shortlists):
        ends = (place + 1 for place, hit in enumerate(siblings) if not hit.contested)
        del siblings[next(ends, len(siblings)) :]
    return shortlists


def crowd(shortlists: Sequence[list[Hit]], video: int | None) -> set[int]:
    """The entries without which `choose` might have taken others, which would then move up."""
    found = set[int]()
    for shortlist, hits, most in _quotas(shortlists):
        if shortlist.of_siblings:  # the best is taken from any place
            full = len(hits) == shortlist.length
            found.update(hit.seq for hit in hits if full and hit.video != video)
            continue
        videos, passed_over, ahead = set[int](), 0, len(hits)
        for place, hit in enumerate(hits):
            if place >= hit.promising_to:
                passed_over = place
            elif hit.video != video:
                videos.add(hit.video)
            if len(videos) == most:
                break
        if len(videos) == most or len(hits) < shortlist.length:  # none beyond the list is wanted
            ahead = passed_over
        found.update(hit.seq for hit in hits[:ahead] if hit.video != video)
    # The closest decides how many are verified.
    return found | {
        hit.seq for hits in shortlists[:1] for hit in hits[:1] if hit.bits <= CLOSE_BITS
    }


def combine(
    answers: Sequence[ShardAnswer], video: int | None, every: bool = False, exact: bool = False
) -> Evidence:
    """The overall best of every shard's answer to one entry.

    Only an `exact` search notes its crowd. A narrowed one is not repeatable, since its reach goes
    by the library's size, and strangers fill all of its lists.
    """
    shortlists = merged(answers)
    verified = {candidate.seq: candidate for answer in answers for candidate in answer.candidates}
    chosen = sorted(choose(shortlists, video, every).items())
    candidates = [replace(verified[seq], sources=tuple(sources)) for seq, sources in chosen]
    failed = {seq for answer in answers for seq in answer.unchecked}
    rest = [c for c in candidates if not (c.comparison or c.timeline)]
    return Evidence(
        # No policy makes anything of a pair that would not align.
        tuple(c for c in candidates if c.comparison or c.timeline or every),
        capped=any(
            len(hits) == each.length for each, hits in zip(ALL_SHORTLISTS, shortlists, strict=False)
        ),
        unaligned=tuple(c.video_id for c in rest if c.seq not in failed),
        unchecked=tuple(c.video_id for c in rest if c.seq in failed),
        crowd=tuple(sorted(crowd(shortlists, video) - dict(chosen).keys())) if exact else (),
    )
