"""From an upload's matches to its verdict: which cluster, if any, it joins."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from sameframe.matching.decision import colours_clash, decide, durations_clash
from sameframe.schemas.evidence import Comparison, Evidence
from sameframe.schemas.policy import Thresholds
from sameframe.schemas.verdict import Match, Status
from sameframe.schemas.video import Facts, Video

RELATIONS = ("duplicate", "related", "lookalike", "different")  # strongest first
EQUALLY_SURE = 0.02


class Link(NamedTuple):
    match: Match
    seen: Comparison | None
    other: Video


class Ruling(NamedTuple):
    status: Status
    duplicate_of: str | None
    matches: tuple[Match, ...]
    reason: str


def links(
    facts: Facts, evidence: Evidence, videos: Mapping[str, Video], limits: Thresholds
) -> list[Link]:
    """The best link to each other video, strongest first."""
    found = []
    for candidate in evidence.candidates:
        other = videos[candidate.video_id]
        match = decide(candidate, facts, other.facts, limits)
        if match.relation == "duplicate" and not (other.digest or b"").startswith(candidate.digest):
            match = replace(match, relation="related", reason="it no longer shows that picture")
        found.append(Link(match, candidate.comparison, other))
    found.sort(key=_strength)
    best: dict[str, Link] = {}
    for link in found:
        best.setdefault(link.match.video_id, link)
    return list(best.values())


def rule(own: Video, evidence: Evidence, videos: Mapping[str, Video], limits: Thresholds) -> Ruling:
    linked = [link for link in links(own.facts, evidence, videos, limits) if link.match.verified]
    matches = tuple(link.match for link in linked)
    if not linked:
        return Ruling("unique", None, (), "No earlier upload shows this picture.")
    originals = [
        link
        for link in linked
        if link.match.relation == "duplicate"
        and link.other.verdict.duplicate_of is None
        and (link.other.since or 0) < (own.since or 0)
    ]
    if not originals:
        closest = matches[0]
        if closest.relation == "related":
            doubt = closest.reason
        elif linked[0].other.verdict.duplicate_of:
            doubt = "that is itself a copy, and likeness does not chain"
        else:
            doubt = "that one came later"
        return Ruling("related", None, matches, f"Like {closest.video_id}, but {doubt}.")
    best = originals[0].match
    if doubt := _cluster_doubt(own, originals, linked, limits):
        return Ruling("related", None, matches, f"Like {best.video_id}, but {doubt}.")
    matches = (best, *(match for match in matches if match is not best))
    return Ruling("duplicate", best.video_id, matches, f"A copy of {best.video_id}: {best.reason}.")


def _strength(link: Link) -> tuple[float, ...]:
    match = link.match
    code = match.distances.code or 0
    return RELATIONS.index(match.relation), -match.confidence, code, link.other.since or 0


def _cluster_doubt(
    own: Video, originals: list[Link], linked: list[Link], limits: Thresholds
) -> str:
    """What the pair alone cannot show."""
    if own.copies:
        return "other uploads are already hidden behind this one"
    best, *rivals = originals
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
