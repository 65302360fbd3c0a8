"""How one video stands to another, on their footage."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from sameframe.matching.decide.differences import differences
from sameframe.matching.decide.pictures import (
    confidence,
    facts_doubt,
    is_linked,
    is_one_channel,
    likeness,
    picture_doubt,
    support,
)
from sameframe.schemas.causes import MatchReason
from sameframe.schemas.durations import clock
from sameframe.schemas.evidence import (
    Candidate,
    Comparison,
    Distances,
    Edit,
    Segment,
    Stretch,
    Timeline,
)
from sameframe.schemas.policy import CompiledPolicy, Thresholds
from sameframe.schemas.verdict import Match
from sameframe.schemas.video import Facts

# Chosen by judgement, not measured. Those that the tolerance moves are in `Thresholds`.
SHARERS = 2  # other clusters that must have a stretch before it counts as common
CONTESTED_S = 1.0  # less than this is within the doubt of where segments end
NEARLY_ALL = 0.9  # of a video, or of the footage that two share
LINK_SHARE = 0.5  # of either video; this much links them, however short it is
UNSHARED_CONFIDENCE = 0.5  # the part of a confidence that does not depend on how much is shared
RETIMED, RETIMED_S = 0.03, 0.3  # a segment's two lengths differ by both, for the edit "retimed"
UNCUT = 0.95  # of each video; less makes the edit "recut"


def is_contested(timeline: Timeline, limits: Thresholds) -> bool:
    shorter_s = min(timeline.own_s, timeline.other_s)
    return timeline.contested_s > max(CONTESTED_S, limits.contested * shorter_s)


def common_spans(by_cluster: Sequence[Sequence[Segment]]) -> list[tuple[float, float]]:
    """Where the upload has footage that several otherwise different videos have too."""
    spans, depth, start = [], 0, 0.0
    ends = [end for each in by_cluster for s in each for end in ((s.start_s, 1), (s.end_s, -1))]
    for time, step in sorted(ends):
        depth += step
        if (depth, step) == (SHARERS, 1):
            start = time
        elif (depth, step) == (SHARERS - 1, -1):
            spans.append((start, time))
    return spans


def decide_footage(
    candidate: Candidate,
    timeline: Timeline,
    facts: tuple[Facts, Facts],
    common: Sequence[tuple[float, float]],
    compiled: CompiledPolicy,
) -> Match | None:
    """None when what they share is too little, too doubtful or too common to link them."""
    limits = compiled.limits
    stretches = [s for s in timeline.stretches if any(p and is_linked(p, limits) for p in s.pairs)]
    if not stretches:
        return None
    pairs = [pair for stretch in stretches for pair in stretch.pairs]
    verified = [pair for pair in pairs if pair and is_linked(pair, limits)]
    best = max(verified, key=confidence)
    own = _share(sum(s.own_weight for s in stretches), timeline.own_weight)
    other = _share(sum(s.other_weight for s in stretches), timeline.other_weight)
    shared_s = sum(s.segment.end_s - s.segment.start_s for s in stretches)
    rare = sum(s.own_weight * (1 - _common_share(s.segment, common)) for s in stretches)
    usual = sum(s.own_weight for s in stretches) - rare
    if shared_s < limits.link_s and max(own, other) < LINK_SHARE and timeline.own_s:
        return None
    if usual > NEARLY_ALL * (usual + rare) and is_contested(timeline, limits):
        return None

    # Common footage is left out of both videos: it neither makes a copy, nor is missed in one.
    own_common = sum(end - start for start, end in common)
    covers = (
        _share(rare, max(rare, timeline.own_weight - own_common)),
        _share(other * timeline.other_weight - usual, timeline.other_weight - usual),
    )
    if min(own, other) >= NEARLY_ALL and not is_contested(timeline, limits):
        covers = own, other
    edits = _edits(stretches, min(own, other))
    doubt: MatchReason | None
    if not timeline.own_s:
        moment = clock(stretches[0].segment.other_start_s)
        doubt = MatchReason("still_frame", f"it is one frame of that video, at {moment}")
    elif (covers[0] if compiled.edits.get("clip") == "duplicate" else min(covers)) < limits.covered:
        doubt = _part(own, other, stretches[0].segment, limits)
    else:
        doubt = _doubt(timeline, pairs, best, facts, limits)
    reason = doubt or likeness("footage", timeline.identical, edits)
    sure = confidence(best)
    if timeline.own_s:
        sure *= UNSHARED_CONFIDENCE + (1 - UNSHARED_CONFIDENCE) * min(own, other)
    return Match(
        video_id=candidate.video_id,
        relation="related" if doubt else "duplicate",
        confidence=round(sure, 3),
        verified=True,
        identical=timeline.identical,
        distances=Distances(timeline.code, None, None, None),
        agreement=best.agreement,
        sources=candidate.sources,
        edits=edits,
        area=best.area,
        differences=differences(best, limits) if timeline.motion is None else (),
        segments=tuple(stretch.segment for stretch in stretches),
        covered=round(own, 3),
        other_covered=round(other, 3),
        reason=reason.text,
        cause=reason.cause,
    )


def _doubt(
    timeline: Timeline,
    pairs: list[Comparison | None],
    best: Comparison,
    facts: tuple[Facts, Facts],
    limits: Thresholds,
) -> MatchReason | None:
    """What stands against two videos that share most of their length."""
    if is_contested(timeline, limits):
        text = f"each has {timeline.contested_s:.0f} s of footage of its own"
        return MatchReason("contested_footage", text)
    unaligned = MatchReason("frames_unaligned", "some of the frames do not align")
    own, other = (
        replace(each, duration_s=length_s, aspect_ratio=None)
        for each, length_s in zip(facts, (timeline.own_s, timeline.other_s), strict=True)
    )
    known = support(own, other, limits)
    if timeline.motion is not None and not is_one_channel(own, other):
        known = "motion"
    doubts = Counter(picture_doubt(pair, limits, known) if pair else unaligned for pair in pairs)
    # Sketches may miss what the few pairs with closer pictures show. Movement can mislead one.
    looked = [picture_doubt(pair, limits, known) for pair in pairs if pair and pair.look]
    swapped = [doubt for doubt in looked if doubt and doubt.cause == "content_swapped"]
    if len(swapped) * 2 > len(looked) and (len(swapped) > 1 or timeline.motion is None):
        return swapped[0]
    # Half must pass; more than half, where no movement backs them up.
    passed = doubts.pop(None, 0)
    if passed * 2 < len(pairs) or (passed * 2 == len(pairs) and timeline.motion is None):
        return doubts.most_common(1)[0][0]
    if timeline.identical:
        return None
    if timeline.motion is None:  # a held picture with sound says no more than a thumbnail does
        return facts_doubt(best, own, other, limits)
    if timeline.motion < limits.motion:
        return MatchReason("action_differs", "the scene is the same, and the action is not")
    return None


def _share(part: float, whole: float) -> float:
    return min(1.0, part / whole) if whole > 1e-6 else 1.0


def _common_share(segment: Segment, common: Sequence[tuple[float, float]]) -> float:
    inside_s = sum(
        max(0, min(end, segment.end_s) - max(start, segment.start_s)) for start, end in common
    )
    return inside_s / max(1e-6, segment.end_s - segment.start_s)


def _edits(stretches: Sequence[Stretch], covered: float) -> tuple[Edit, ...]:
    """Those that most pairs of frames show, and those in time."""
    pairs = [pair for stretch in stretches for pair in stretch.pairs if pair]
    counts = Counter(edit for pair in pairs for edit in pair.edits)
    edits = [edit for edit, count in counts.items() if count * 2 > len(pairs)]
    longest = max((s.segment for s in stretches), key=lambda s: s.end_s - s.start_s)
    own_s, other_s = longest.end_s - longest.start_s, longest.other_end_s - longest.other_start_s
    if abs(own_s - other_s) > max(RETIMED_S, RETIMED * own_s):
        edits.append("retimed")
    if own_s and (len(stretches) > 1 or covered < UNCUT):
        edits.append("recut")
    return tuple(edits)


def _part(own: float, other: float, first: Segment, limits: Thresholds) -> MatchReason:
    start, other_start = clock(first.start_s), clock(first.other_start_s)
    if own >= limits.covered > other:
        return MatchReason("clip", f"it is a clip of that video, from {other_start}")
    if other >= limits.covered > own:
        return MatchReason("compilation", f"it holds that video among other footage, from {start}")
    return MatchReason("partial_footage", f"they share only part of their footage, from {start}")
