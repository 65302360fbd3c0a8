"""From an upload's matches to its verdict: which cluster, if any, it joins."""

from typing import NamedTuple

from sameframe.matching.decision import colours_clash, durations_clash
from sameframe.matching.links import Link
from sameframe.schemas.policy import Thresholds
from sameframe.schemas.verdict import Match, Status
from sameframe.schemas.video import Video

EQUALLY_SURE = 0.02


class Ruling(NamedTuple):
    status: Status
    duplicate_of: str | None
    matches: tuple[Match, ...]
    reason: str


def rule(own: Video, linked: list[Link], limits: Thresholds) -> Ruling:
    """`linked` has the verified links, strongest first."""
    matches = tuple(link.match for link in linked)
    if not linked:
        shown = "footage" if own.footage else "picture"
        return Ruling("unique", None, (), f"No earlier upload shows this {shown}.")
    originals = [
        link
        for link in linked
        if link.match.relation == "duplicate"
        and link.other.verdict.duplicate_of is None
        and _came_first(link, own)
    ]
    if not originals:
        # A visible video makes a better reference than its hidden copy.
        lead = min(
            linked, key=lambda link: (link.match.relation, bool(link.other.verdict.duplicate_of))
        )
        closest = lead.match
        if closest.relation == "related":
            doubt = closest.reason
        elif lead.other.verdict.duplicate_of:
            doubt = "that is itself a copy, and likeness does not chain"
        else:
            doubt = "that one came later"
        return Ruling("related", None, matches, f"Like {closest.video_id}, but {doubt}.")
    best = originals[0].match
    if doubt := _cluster_doubt(own, originals, linked, limits):
        return Ruling("related", None, matches, f"Like {best.video_id}, but {doubt}.")
    matches = (best, *(match for match in matches if match is not best))
    return Ruling("duplicate", best.video_id, matches, f"A copy of {best.video_id}: {best.reason}.")


def _came_first(link: Link, own: Video) -> bool:
    """Where footage decides, the first to have that footage is the original."""
    if link.match.segments:
        return (link.other.footage_since or 0) < (own.footage_since or 0)
    return (link.other.since or 0) < (own.since or 0)


def _cluster_doubt(
    own: Video, originals: list[Link], linked: list[Link], limits: Thresholds
) -> str:
    """What the pair alone cannot show."""
    if own.copies:
        return "other uploads are already hidden behind this one"
    best, *rivals = originals
    if best.match.segments:
        return ""
    members = [link for link in linked if link.other.verdict.duplicate_of == best.match.video_id]
    if _is_colourless(best):
        least = best.match.confidence - EQUALLY_SURE
        if any(_is_colourless(link) and link.match.confidence >= least for link in rivals):
            return "without colour it fits more than one original"
        if any(
            link.seen and link.seen.plain and colours_clash(link.seen, limits) for link in members
        ):
            return "a copy of that one has other colours"
    if not best.other.facts.duration_s and any(
        durations_clash(own.facts, link.other.facts, limits.duration) for link in members
    ):
        return "a copy of that one has another running time"
    return ""


def _is_colourless(link: Link) -> bool:
    return link.seen is not None and link.seen.hue_shift is None
