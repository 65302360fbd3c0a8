"""Videos that are known only by hashes from someone's earlier table.

Nothing can be verified without a picture, so a close hash only proposes a match to a person.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from sameframe.matching.decide.clusters import Decision, root
from sameframe.matching.distances import distance
from sameframe.schemas.evidence import Distances, HashMatch, Source
from sameframe.schemas.fingerprint import Hashes
from sameframe.schemas.verdict import Match
from sameframe.schemas.video import Video

# Measured by `benchmarks.hamming`: among 1,453 distinct thumbnails and photographs these link 4 and
# 8, and find 99.6% and 97.3% of the same files again (docs/guides/import.md). dHash counts only
# where one side has no pHash.
RADII = {"phash": 40, "dhash": 20}

# Chosen by judgement, not measured.
MOST_HASH_MATCHES = 3
SUREST = 0.5  # the confidence of an equal hash, meant to be below that of any verified match


def hash_match(video_id: str, own: Hashes, other: Hashes) -> HashMatch:
    pairs = (own.phash, other.phash), (own.dhash, other.dhash)
    phash, dhash = (distance(a, b) if a and b else None for a, b in pairs)
    return HashMatch(video_id, phash, dhash)


def closest(hash_matches: Iterable[HashMatch]) -> list[HashMatch]:
    """One for each video. What the old table decided comes first."""
    best: dict[str, HashMatch] = {}
    for found in sorted(
        hash_matches, key=lambda h: (not h.decided, _gap(h), h.video_id, h.dhash or 0)
    ):
        best.setdefault(found.video_id, found)
    return [*islice(best.values(), MOST_HASH_MATCHES)]


def with_hash_matches(
    decision: Decision, hash_matches: Sequence[HashMatch], own: Video, videos: Mapping[str, Video]
) -> Decision:
    """A visible video's decision, with the hash matches that no removal or person has settled."""
    apart = {root(videos[other]) for other in own.apart}
    matched = {match.video_id for match in decision.matches}
    matches = [
        match_of(each)
        for each in hash_matches
        if (other := videos.get(each.video_id))
        and other.since
        and each.video_id not in matched
        and root(other) not in (*apart, own.verdict.video_id)
    ]
    if not matches or decision.duplicate_of:
        return decision
    if decision.matches:
        return decision._replace(status="related", matches=(*decision.matches, *matches))
    reason = f"Perhaps like {matches[0].video_id}: {matches[0].reason}."
    return Decision("related", None, tuple(matches), matches[0].cause, reason)


def _gap(found: HashMatch) -> float:
    """As a share of the radius."""
    name = "phash" if found.phash is not None else "dhash"
    return 1 if (bits := getattr(found, name)) is None else float(bits / RADII[name])


def match_of(found: HashMatch) -> Match:
    source: Source = "phash" if found.phash is not None else "dhash"
    near = getattr(found, source) is not None and _gap(found) <= 1
    why = "the imported table calls them copies" if found.decided else "an imported hash is close"
    return Match(
        video_id=found.video_id,
        relation="related",
        confidence=round(SUREST * (1 - min(1, _gap(found)) / 2), 3),
        verified=False,
        identical=False,
        distances=Distances(None, found.phash, found.dhash, None),
        agreement=None,
        sources=(source,) if near else (),
        edits=(),
        area=None,
        reason=f"{why}, but a picture is gone, so it is not verified",
        cause="imported_copy" if found.decided else "imported_hash",
    )
