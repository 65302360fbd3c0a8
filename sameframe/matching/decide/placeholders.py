"""Tell a host's "unavailable" card, served with a 200, from a video's own new thumbnail.

This reads the evidence under the default policy, so that its result can be recorded with the steps
and holds under any other.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec.structs import replace

from sameframe.matching.decide.footage import decide_footage
from sameframe.matching.decide.pictures import picture_doubt
from sameframe.schemas.evidence import Candidate
from sameframe.schemas.history import Observation, others
from sameframe.schemas.policy import DEFAULT_POLICY, CompiledPolicy, compile_policy
from sameframe.schemas.video import Facts, Video

# Unrelated videos that must change to one picture. Two may be a creator, and a thief who follows,
# so they make it only a suspect: it hides nothing, but it is still their picture.
# Chosen by judgement, not measured. The placeholder tests in `test_lifetime.py` depend on it.
SEVERAL = 3

_DEFAULT = compile_policy(DEFAULT_POLICY)


def same_content(step: Observation) -> list[Candidate]:
    """The candidates that show what it shows."""
    return [each for each in step.evidence.candidates if is_same(each, bool(step.footage))]


def is_placeholder(step: Observation, videos: Mapping[str, Video]) -> bool:
    """Whether it shows a placeholder that is known already."""
    return _shows_any(step, videos, lambda video: video.placeholders)


def is_suspect(step: Observation, videos: Mapping[str, Video]) -> bool:
    """Whether it shows what is already suspected of being one."""
    return _shows_any(step, videos, lambda video: video.suspects)


def _shows_any(
    step: Observation, videos: Mapping[str, Video], entries: Callable[[Video], tuple[int, ...]]
) -> bool:
    return any(
        (other := videos.get(each.video_id))
        and each.seq in entries(other)
        and is_same(each, bool(step.footage))
        for each in step.evidence.candidates
    )


def may_be_replacement(step: Observation, videos: Mapping[str, Video]) -> bool:
    """Whether `weigh_replacement` can change it. That needs the history, which costs more."""
    if step.replaces:
        return bool(same_content(step))
    return any(
        (other := videos.get(each.video_id)) and each.seq != other.since and _is_plain(each)
        for each in step.evidence.candidates
    )


def weigh_replacement(
    step: Observation, history: Sequence[Observation]
) -> tuple[Observation, list[Observation]]:
    """A step whose content has replaced some video's, as it should be recorded; and the earlier
    steps that now prove to show a placeholder, or are suspected of it.

    `history` has every step of the video, of its `same_content`, and of the videos tied to those.
    """
    sources = {candidate.seq for candidate in same_content(step)}
    alike = {
        (each.video_id, each.digests)
        for each in history
        if bool(each.footage) == bool(step.footage)
        and sources & {each.seq, *(candidate.seq for candidate in same_content(each))}
    }
    showing = [each for each in history if (each.video_id, each.digests) in alike]
    changed = {each.video_id for each in (*showing, step) if each.replaces}
    before = (e for e in history if e.video_id in changed and (e.video_id, e.digests) not in alike)
    unrelated = _count_unrelated(before)
    if unrelated >= SEVERAL:
        marked = (replace(each, ignored="placeholder") for each in (step, *showing))
        return next(marked), [*marked]
    if unrelated > 1:
        step = replace(step, suspect=True)
        own = (each.seq for each in history if each.video_id == step.video_id)
        if step.replaces and (showing[0].replaces or showing[0].seq > next(own)):
            # It was no earlier video's own picture, so this video keeps the one that it had.
            step = replace(step, ignored="late")
        return step, [replace(each, suspect=True) for each in showing if not each.suspect]
    # One change and one copy are a creator and a thief, or an outage: only the picture can tell.
    # A card is a few words or an icon on a plain ground. Copies that change along are no outage's.
    follows = step.replaces and len(changed) > 1
    if changed and not follows and any(map(_is_plain, same_content(step))):
        return replace(step, suspect=True), []
    return step, []


def _is_plain(candidate: Candidate) -> bool:
    return bool(candidate.comparison and candidate.comparison.plain and is_same(candidate, False))


def is_same(candidate: Candidate, by_footage: bool, policy: CompiledPolicy = _DEFAULT) -> bool:
    """Whether a pair's pictures, or their footage, are copies by that policy's thresholds alone."""
    if not by_footage:
        found = candidate.comparison
        return bool(found and (found.identical or not picture_doubt(found, policy.limits)))
    if not (timeline := candidate.timeline):
        return False
    match = decide_footage(candidate, timeline, (Facts(), Facts()), (), policy)
    return timeline.identical or bool(match and match.relation == "duplicate")


def _count_unrelated(steps: Iterable[Observation]) -> int:
    """Two videos are related if one matched the other, or both matched a third."""
    near = defaultdict[str, set[str]](set)
    for step in steps:
        if step.ignored != "placeholder":
            near[step.video_id] |= {step.video_id, *others(step)}
    count, counted = 0, set[str]()
    for video_ids in near.values():
        count += counted.isdisjoint(video_ids)
        counted |= video_ids
    return count
