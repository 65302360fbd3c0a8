"""An upload's evidence as one match for each other video. Frames outrank thumbnails."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sameframe.matching.decision import decide
from sameframe.matching.footage_decision import common_spans, decide_footage, is_contested
from sameframe.schemas.evidence import Candidate, Comparison, Segment
from sameframe.schemas.policy import Thresholds
from sameframe.schemas.verdict import Match
from sameframe.schemas.video import Video

RELATIONS = ("duplicate", "related", "lookalike", "different")  # strongest first
OTHER_FOOTAGE = "the thumbnail is on other footage"


class Link(NamedTuple):
    match: Match
    seen: Comparison | None  # of the thumbnails, where they decided
    other: Video


def links(
    own: Video, candidates: Sequence[Candidate], videos: Mapping[str, Video], limits: Thresholds
) -> list[Link]:
    """Strongest first."""
    sharers = defaultdict[str, dict[str, list[Segment]]](dict)
    for each in candidates:
        if each.timeline and is_contested(each.timeline, limits):
            cluster = videos[each.video_id].verdict.duplicate_of or each.video_id
            sharers[cluster][each.video_id] = [s.segment for s in each.timeline.stretches]
    common = common_spans([next(iter(members.values())) for members in sharers.values()])
    found = [_link(own, each, videos[each.video_id], common, limits) for each in candidates]
    best: dict[str, Link] = {}
    for link in sorted(found, key=_strength):
        best.setdefault(link.match.video_id, link)
    return list(best.values())


def _link(
    own: Video,
    candidate: Candidate,
    other: Video,
    common: Sequence[tuple[float, float]],
    limits: Thresholds,
) -> Link:
    match, seen = decide(candidate, own.facts, other.facts, limits), candidate.comparison
    digests = candidate.digest, other.digest
    if own.footage and other.footage and match.verified:
        match = replace(match, relation="related", reason=OTHER_FOOTAGE)
    if (timeline := candidate.timeline) and match.relation != "duplicate":
        facts = own.facts, other.facts
        if by_frames := decide_footage(candidate, timeline, facts, common, limits):
            match, seen, digests = by_frames, None, (timeline.digest, other.footage)
    if match.relation == "duplicate" and not (digests[1] or b"").startswith(digests[0]):
        match = replace(match, relation="related", reason="that one has since been replaced")
    return Link(match, seen, other)


def _strength(link: Link) -> tuple[float, ...]:
    match = link.match
    by_frames, code = bool(match.segments), match.distances.code or 0
    return (
        RELATIONS.index(match.relation),
        -by_frames,
        -match.confidence,
        code,
        link.other.since or 0,
    )
