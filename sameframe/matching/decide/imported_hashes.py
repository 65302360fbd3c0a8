"""Videos that are known only by hashes from someone's earlier table.

Nothing can be verified without a picture, so a close hash is only a hint for a person.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from sameframe.matching.decide.clusters import Decision, root
from sameframe.matching.distances import distance
from sameframe.schemas.evidence import Distances, HashMatch, Source
from sameframe.schemas.fingerprint import Hashes
from sameframe.schemas.verdict import Match
from sameframe.schemas.video import Video

# Among 1,453 distinct thumbnails and photographs these link 4 and 8, and find 99.6% and 97.3% of
# the same files again (docs/import.md). dHash counts only where one side has no pHash.
RADII = {"phash": 40, "dhash": 20}
MOST_HASH_MATCHES = 3
SUREST = 0.5  # a hint's confidence; below that of any verified match


def hash_match(video_id: str, own: Hashes, other: Hashes) -> HashMatch:
    pairs = (own.phash, other.phash), (own.dhash, other.dhash)
    phash, dhash = (distance(a, b) if a and b else None for a, b in pairs)
    return HashMatch(video_id, phash, dhash)


def closest(hints: Iterable[HashMatch]) -> list[HashMatch]:
    """One for each video. What the old table decided comes first."""
    best: dict[str, HashMatch] = {}
    for hint in sorted(hints, key=lambda h: (not h.decided, _gap(h), h.video_id, h.dhash or 0)):
        best.setdefault(hint.video_id, hint)
    return [*islice(best.values(), MOST_HASH_MATCHES)]


def with_hash_matches(
    decision: Decision, hints: Sequence[HashMatch], own: Video, videos: Mapping[str, Video]
) -> Decision:
    """A visible video's decision, with the hints that no removal or person has settled."""
    apart = {root(videos[other]) for other in own.apart}
    matched = {match.video_id for match in decision.matches}
    matches = [
        match_of(hint)
        for hint in hints
        if (other := videos.get(hint.video_id))
        and other.since
        and hint.video_id not in matched
        and root(other) not in (*apart, own.verdict.video_id)
    ]
    if not matches or decision.duplicate_of:
        return decision
    if decision.matches:
        return decision._replace(status="related", matches=(*decision.matches, *matches))
    reason = f"Perhaps like {matches[0].video_id}: {matches[0].reason}."
    return Decision("related", None, tuple(matches), matches[0].cause, reason)


def _gap(hint: HashMatch) -> float:
    """As a share of the radius."""
    name = "phash" if hint.phash is not None else "dhash"
    return 1 if (bits := getattr(hint, name)) is None else float(bits / RADII[name])


def match_of(hint: HashMatch) -> Match:
    source: Source = "phash" if hint.phash is not None else "dhash"
    near = getattr(hint, source) is not None and _gap(hint) <= 1
    why = "the imported table calls them copies" if hint.decided else "an imported hash is close"
    return Match(
        video_id=hint.video_id,
        relation="related",
        confidence=round(SUREST * (1 - min(1, _gap(hint)) / 2), 3),
        verified=False,
        identical=False,
        distances=Distances(None, hint.phash, hint.dhash, None),
        agreement=None,
        sources=(source,) if near else (),
        edits=(),
        area=None,
        reason=f"{why}, but a picture is gone, so it is not verified",
        cause="imported_copy" if hint.decided else "imported_hash",
    )
