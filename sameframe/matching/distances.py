"""Two uploads as a candidate, with the Hamming distances between them."""

from struct import unpack

from sameframe.matching.hamming import distance
from sameframe.schemas.evidence import Candidate, Comparison, Distances, Timeline
from sameframe.schemas.fingerprint import REGIONS, Fingerprint, Media

Measured = tuple[Comparison | None, Timeline | None]


def candidate(own: Media, seq: int, video_id: str, other: Media, measured: Measured) -> Candidate:
    """Its sources are for the resolver to fill in, from all shards' shortlists."""
    return Candidate(seq, video_id, (), _distances(own.picture, other.picture), *measured)


def _distances(own: Fingerprint | None, other: Fingerprint | None) -> Distances:
    if not (own and other):
        return Distances(None, None, None, None)
    ours, theirs = ([*filter(None, unpack(f"{REGIONS}Q", f.regions))] for f in (own, other))
    return Distances(
        code=distance(own.code, other.code),
        phash=distance(own.phash, other.phash),
        dhash=distance(own.dhash, other.dhash),
        region=min([(a ^ b).bit_count() for a in ours for b in theirs], default=None),
    )
