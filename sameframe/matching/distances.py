"""A pair of fingerprints as a candidate, with the Hamming distances between them."""

from struct import unpack

from sameframe.schemas.evidence import DIGEST_PREFIX, Candidate, Comparison, Distances
from sameframe.schemas.fingerprint import REGIONS, Fingerprint


def candidate(
    own: Fingerprint, seq: int, video_id: str, other: Fingerprint, comparison: Comparison | None
) -> Candidate:
    """Its sources are for the resolver to fill in, from all shards' shortlists."""
    distances = _distances(own, other)
    return Candidate(seq, video_id, other.digest[:DIGEST_PREFIX], (), distances, comparison)


def _distances(own: Fingerprint, other: Fingerprint) -> Distances:
    ours, theirs = ([*filter(None, unpack(f"{REGIONS}Q", f.regions))] for f in (own, other))
    return Distances(
        code=_bits(own.code, other.code) if own.model == other.model else None,
        phash=_bits(own.phash, other.phash),
        dhash=_bits(own.dhash, other.dhash),
        region=min([(a ^ b).bit_count() for a in ours for b in theirs], default=None),
    )


def _bits(a: bytes, b: bytes) -> int:
    return (int.from_bytes(a) ^ int.from_bytes(b)).bit_count()
