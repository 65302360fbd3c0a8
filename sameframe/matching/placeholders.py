"""Tell a host's "unavailable" card, served with a 200, from a video's own new thumbnail.

This reads the evidence under the default policy, so that its result can be recorded with the cases
and holds under any other.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from sameframe.matching.decision import picture_doubt
from sameframe.matching.footage_decision import decide_footage
from sameframe.schemas.cases import Seen, others
from sameframe.schemas.evidence import Candidate
from sameframe.schemas.policy import DEFAULT_POLICY, rules
from sameframe.schemas.video import Facts, Video

# Unrelated videos that must change to one picture. Two may be a creator, and a thief who follows.
SEVERAL = 3

_RULES = rules(DEFAULT_POLICY)


def same_content(case: Seen) -> list[Candidate]:
    """The candidates that show what it shows."""
    return [each for each in case.evidence.candidates if _is_same(each, bool(case.footage))]


def is_placeholder(case: Seen, videos: Mapping[str, Video]) -> bool:
    """Whether it shows a placeholder that is known already."""
    return any(
        (other := videos.get(each.video_id))
        and each.seq in other.placeholders
        and _is_same(each, bool(case.footage))
        for each in case.evidence.candidates
    )


def weigh_replacement(case: Seen, history: Sequence[Seen]) -> tuple[Seen, list[Seen]]:
    """A case whose content replaces its video's, as it should be recorded; and the earlier cases
    that now prove to show a placeholder.

    `history` has every case of the video, of its `same_content`, and of the videos tied to those.
    """
    sources = {candidate.seq for candidate in same_content(case)}
    alike = {
        (each.video_id, each.digests)
        for each in history
        if bool(each.footage) == bool(case.footage)
        and sources & {each.seq, *(candidate.seq for candidate in same_content(each))}
    }
    showing = [each for each in history if (each.video_id, each.digests) in alike]
    changed = {each.video_id for each in (*showing, case) if each.replaces}
    before = (e for e in history if e.video_id in changed and (e.video_id, e.digests) not in alike)
    unrelated = _count_unrelated(before)
    if unrelated >= SEVERAL:
        marked = (replace(each, ignored="placeholder") for each in (case, *showing))
        return next(marked), [*marked]
    began = next(each.seq for each in history if each.video_id == case.video_id)
    if unrelated > 1 and (showing[0].replaces or showing[0].seq > began):
        # It was no earlier video's own picture, so it may yet prove one. Doubt hides nothing.
        return replace(case, ignored="late"), []
    return case, []


def _is_same(candidate: Candidate, by_footage: bool) -> bool:
    if not by_footage:
        seen = candidate.comparison
        return bool(seen and (seen.identical or not picture_doubt(seen, _RULES.limits)))
    if not (timeline := candidate.timeline):
        return False
    match = decide_footage(candidate, timeline, (Facts(), Facts()), (), _RULES)
    return timeline.identical or bool(match and match.relation == "duplicate")


def _count_unrelated(cases: Iterable[Seen]) -> int:
    """Two videos are related if one matched the other, or both matched a third."""
    near = defaultdict[str, set[str]](set)
    for case in cases:
        if case.ignored != "placeholder":
            near[case.video_id] |= {case.video_id, *others(case)}
    count, counted = 0, set[str]()
    for video_ids in near.values():
        count += counted.isdisjoint(video_ids)
        counted |= video_ids
    return count
