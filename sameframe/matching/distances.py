"""Hamming distances between 256-bit codes, and between two uploads."""

from struct import unpack

import numpy as np
from numpy.typing import NDArray

from sameframe.schemas.evidence import Candidate, Comparison, Distances, Timeline
from sameframe.schemas.fingerprint import CODE_BITS, REGIONS, Fingerprint, Media

CODE_BYTES = CODE_BITS // 8
# Chosen by judgement, not measured.
# `test_the_licence_preset_surfaces_quarter_crops` depends on ZOOM_BITS.
ZOOM_BITS = 94  # from a crop's code to a zoom of its original; search and verification share it
ROWS_AT_ONCE = 128  # bounds memory, and changes no result

Measured = tuple[Comparison | None, Timeline | None]


def all_distances(a: NDArray[np.uint8], b: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Each row of `a` to each of `b`. Exact opposites, at 256, are given as 255."""
    left, right = a.view(np.uint64), np.ascontiguousarray(b.view(np.uint64).T)
    distances = np.empty((len(a), len(b)), np.uint8)
    for start in range(0, len(a), ROWS_AT_ONCE):
        some = slice(start, start + ROWS_AT_ONCE)
        counts = np.bitwise_count(left[some, :, None] ^ right)
        distances[some] = counts.sum(1, np.uint16).clip(max=255)
    return distances


def distance(a: bytes, b: bytes) -> int:
    return (int.from_bytes(a) ^ int.from_bytes(b)).bit_count()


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
