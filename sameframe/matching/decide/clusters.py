"""From an upload's matches to its verdict: which cluster, if any, it joins."""

from collections.abc import Collection
from typing import NamedTuple

from sameframe.matching.decide.links import Link, doubted
from sameframe.matching.decide.pictures import colours_clash, durations_clash
from sameframe.schemas.causes import MatchReason, VerdictCause, VerdictReason
from sameframe.schemas.policy import CompiledPolicy
from sameframe.schemas.verdict import Match, Status
from sameframe.schemas.video import Video

# Confidences this close do not choose between two originals. Chosen by judgement, not measured.
EQUALLY_SURE = 0.02


class Decision(NamedTuple):
    """What a video's verdict is to say, before takedowns and revision numbers are applied."""

    status: Status
    duplicate_of: str | None
    matches: tuple[Match, ...]
    cause: VerdictCause
    reason: str
    failure: str | None = None  # see `Video`


def root(video: Video) -> str:
    """The original of its cluster."""
    return video.verdict.duplicate_of or video.verdict.video_id


def decide_cluster(
    own: Video, linked: list[Link], apart: Collection[str], compiled: CompiledPolicy
) -> Decision:
    """`linked` has the verified links, strongest first; `apart`, the clusters closed to it."""
    if apart:
        linked = [_parted(link) if root(link.other) in apart else link for link in linked]
    matches = tuple([link.match for link in linked])
    if own.pinned:
        original = own.verdict.duplicate_of
        reason = f"A person put it behind {original}."
        return Decision("duplicate", original, matches, "correction", reason)
    if not linked:
        shown = "footage" if own.footage else "picture"
        reason = f"No earlier upload shows this {shown}."
        return Decision("unique", None, (), "first_of_its_kind", reason)
    # A video that a person put in a cluster stands for its original, as no other member does.
    originals = [
        link
        for link in linked
        if link.match.relation == "duplicate"
        and (link.other.verdict.duplicate_of is None or link.other.pinned)
        and _came_first(link, own)
    ]
    if not originals:
        return related(matches, *_why_visible(linked))
    best, original = originals[0].match, root(originals[0].other)
    if doubt := _cluster_doubt(own, originals, linked, compiled):
        return related(matches, best.video_id, doubt)
    if matches[0] is not best:
        matches = (best, *(match for match in matches if match is not best))
    reason = f"A copy of {best.video_id}: {best.reason}."
    return Decision("duplicate", original, matches, best.cause, reason)


def related(
    matches: tuple[Match, ...], other_id: str, doubt: MatchReason | VerdictReason
) -> Decision:
    """For a video that is like another, and stays visible."""
    return Decision("related", None, matches, doubt.cause, f"Like {other_id}, but {doubt.text}.")


def _parted(link: Link) -> Link:
    return link._replace(
        match=doubted(link.match, MatchReason("kept_apart", "a person kept them apart"))
    )


def _why_visible(linked: list[Link]) -> tuple[str, VerdictReason]:
    """The video that it is most like, and why it is not hidden behind that one."""
    # A visible video makes a better reference than its hidden copy.
    match, _, other = min(
        linked, key=lambda link: (link.match.relation, bool(link.other.verdict.duplicate_of))
    )
    if match.relation == "related":
        doubt = VerdictReason(match.cause, match.reason)
    elif other.verdict.duplicate_of:
        doubt = VerdictReason(
            "copy_of_a_copy", "that is itself a copy, and likeness does not chain"
        )
    else:
        doubt = VerdictReason("came_first", "that one came later")
    return match.video_id, doubt


def _came_first(link: Link, own: Video) -> bool:
    """Where footage decides, the first to have that footage is the original."""
    if link.match.segments:
        return (link.other.footage_since or 0) < (own.footage_since or 0)
    return (link.other.since or 0) < (own.since or 0)


def _cluster_doubt(
    own: Video, originals: list[Link], linked: list[Link], compiled: CompiledPolicy
) -> VerdictReason | None:
    """What the pair alone cannot show."""
    if own.copies:
        return VerdictReason("has_copies", "other uploads are already hidden behind this one")
    if own.facts.channel_id in compiled.never_hide:
        return VerdictReason("never_hidden", "its channel is never hidden")
    best, limits = originals[0], compiled.limits
    if best.other.verdict.cause == "ambiguous_crop" and "inset" in best.match.edits:
        return VerdictReason(
            "ambiguous_crop", "that one lacks the part that tells this from others"
        )
    if best.match.segments or len(linked) == 1:
        return None
    rivals = [link for link in originals if root(link.other) != root(best.other)]
    members = [link for link in linked if link.other.verdict.duplicate_of == root(best.other)]
    least = best.match.confidence - EQUALLY_SURE
    if "cropped" in best.match.edits and any(
        link.match.confidence >= least
        and "content_swapped" in {link.other.verdict.cause, best.other.verdict.cause}
        for link in rivals
    ):
        return VerdictReason("ambiguous_crop", "it lacks the part that tells that one from another")
    if _is_colourless(best):
        if any(_is_colourless(link) and link.match.confidence >= least for link in rivals):
            return VerdictReason(
                "ambiguous_colour", "without colour it fits more than one original"
            )
        if any(
            link.comparison and link.comparison.plain and colours_clash(link.comparison, limits)
            for link in members
        ):
            return VerdictReason("cluster_colours_differ", "a copy of that one has other colours")
    if not best.other.facts.duration_s and any(
        durations_clash(own.facts, link.other.facts, limits.duration) for link in members
    ):
        return VerdictReason(
            "cluster_durations_differ", "a copy of that one has another running time"
        )
    return None


def _is_colourless(link: Link) -> bool:
    return link.comparison is not None and link.comparison.hue_shift is None
