"""Hamming distances between 256-bit codes."""

import numpy as np
from numpy.typing import NDArray

ROWS_AT_ONCE = 128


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
