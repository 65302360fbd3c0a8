"""An upload's evidence as one match for each other video. Frames outrank thumbnails."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sameframe.matching.decide.footage import common_spans, decide_footage, is_contested
from sameframe.matching.decide.pictures import decide
from sameframe.matching.decide.titles import differ_in_a_number
from sameframe.schemas.causes import MatchReason
from sameframe.schemas.evidence import Candidate, Comparison, Segment
from sameframe.schemas.policy import CompiledPolicy
from sameframe.schemas.verdict import Match
from sameframe.schemas.video import Video

RELATIONS = ("duplicate", "related", "lookalike", "different")  # strongest first
NUMBERED = MatchReason("titles_numbered", "their titles differ only in a number")
OTHER_FOOTAGE = MatchReason("other_footage", "the thumbnail is on other footage")


class Link(NamedTuple):
    """An upload's match with one other video, with the records that it was decided from."""

    match: Match
    comparison: Comparison | None  # of the thumbnails, where they decided
    other: Video


def links(
    own: Video,
    candidates: Sequence[Candidate],
    videos: Mapping[str, Video],
    compiled: CompiledPolicy,
) -> list[Link]:
    """Strongest first."""
    candidates = [c for c in candidates if _stands(c, videos.get(c.video_id))]
    if len(candidates) < 2:
        return [_link(own, each, videos[each.video_id], (), compiled) for each in candidates]
    sharers = defaultdict[str, dict[str, list[Segment]]](dict)
    for each in candidates:
        if each.timeline and is_contested(each.timeline, compiled.limits):
            cluster = videos[each.video_id].verdict.duplicate_of or each.video_id
            sharers[cluster][each.video_id] = [s.segment for s in each.timeline.stretches]
    common = common_spans([next(iter(members.values())) for members in sharers.values()])
    found = [_link(own, each, videos[each.video_id], common, compiled) for each in candidates]
    best: dict[str, Link] = {}
    for link in sorted(found, key=_strength):
        best.setdefault(link.match.video_id, link)
    return list(best.values())


def doubted(match: Match, doubt: MatchReason) -> Match:
    """The same match, as one that hides nothing."""
    return replace(match, relation="related", reason=doubt.text, cause=doubt.cause)


def _stands(candidate: Candidate, other: Video | None) -> bool:
    """Not if it is from before its video was removed, or was only a placeholder."""
    if not (other and other.since):
        return False
    return candidate.seq >= other.since and candidate.seq not in other.placeholders


def _link(
    own: Video,
    candidate: Candidate,
    other: Video,
    common: Sequence[tuple[float, float]],
    compiled: CompiledPolicy,
) -> Link:
    limits = compiled.limits
    match, comparison = decide(candidate, own.facts, other.facts, limits), candidate.comparison
    if own.footage and other.footage and match.verified:
        match = doubted(match, OTHER_FOOTAGE)
    if (timeline := candidate.timeline) and match.relation != "duplicate":
        facts = own.facts, other.facts
        if by_frames := decide_footage(candidate, timeline, facts, common, compiled):
            match, comparison = by_frames, None
    # Footage that moves alike is proof enough, whatever it is called.
    moves = comparison is None and timeline and timeline.motion is not None
    if (
        match.relation == "duplicate"
        and not moves
        and differ_in_a_number(own.numbering, other.numbering)
    ):
        match = doubted(match, NUMBERED)
    if compiled.edits and match.verified:
        match = _treated(match, compiled)
    return Link(match, comparison, other)


def _treated(match: Match, compiled: CompiledPolicy) -> Match:
    """The strictest word on any of its edits holds."""
    shown: set[str] = {*match.edits}
    enough = compiled.limits.covered
    if match.covered is not None and match.covered >= enough > (match.other_covered or 0):
        shown.add("clip")
    ways = {way: kind for kind, way in compiled.edits.items() if kind in shown}
    if "ignored" in ways:
        reason = f"{ways['ignored']} counts as different here"
        return replace(
            match, relation="different", verified=False, reason=reason, cause="edit_ignored"
        )
    if "related" in ways and match.relation == "duplicate":
        return doubted(
            match, MatchReason("edit_kept_apart", f"{ways['related']} is kept apart here")
        )
    return match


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
