"""The fixed hashes: imagehash's 256-bit pHash and dHash, and 64-bit DCT hashes of regions.

A crop's whole can equal its original's region.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from sameframe.schemas.fingerprint import REGIONS, UPRIGHT, ZOOM_SIDE

SIDE = 16
SAMPLED = 4 * SIDE  # pHash keeps the lowest quarter of the frequencies
LOBES = 3
# As (left, top, right, bottom): the whole, the central 70%, and four 60% quadrants.
# The centre square and the centre cut for a phone depend on the shape.
FIXED = [
    (0, 0, 1, 1),
    (0.15, 0.15, 0.85, 0.85),
    *((x, y, x + 0.6, y + 0.6) for y in (0, 0.4) for x in (0, 0.4)),
]
FAINTEST = 0.05  # median coefficient in grey levels; below it the bits would be rounding noise
SHAPES_AN_E = 32  # shapes within 3% of each other share their tables


def fixed_hashes(square: NDArray[np.float32]) -> tuple[bytes, bytes]:
    """From the grey picture, squashed to ZOOM_SIDE."""
    # Rounded, as whole grey levels are, so that a flat picture's bits are not noise.
    both = np.rint(_DOWN @ square @ _ACROSS)
    frequencies, levels = both[:SIDE, :SIDE], both[SIDE:, SIDE:].clip(0, 255)
    phash = frequencies > np.sort(frequencies, axis=None)[SIDE**2 // 2 - 1]
    return np.packbits(phash).tobytes(), np.packbits(levels[:, 1:] > levels[:, :-1]).tobytes()


def _weights(cells: int) -> NDArray[np.float32]:
    """Rows that take a line of pixels to pHash's frequencies, then to dHash's cells."""
    cosines = np.cos(np.pi * np.arange(SIDE)[:, None] * (np.arange(SAMPLED) + 0.5) / SAMPLED)
    return np.vstack([cosines @ _lanczos(SAMPLED), _lanczos(cells)], dtype=np.float32)


def _lanczos(count: int) -> NDArray[np.float64]:
    away = (np.arange(ZOOM_SIDE) + 0.5) * count / ZOOM_SIDE - (np.arange(count)[:, None] + 0.5)
    weights = np.sinc(away) * np.sinc(away / LOBES) * (np.abs(away) < LOBES)
    return np.asarray(weights / weights.sum(1, keepdims=True), np.float64)


_DOWN, _ACROSS = _weights(SIDE), _weights(SIDE + 1).T.copy()


def region_hashes(square: NDArray[np.float32], aspect: float) -> bytes:
    """From the grey picture, squashed from that width over height to a square."""
    across, down = _cosines(len(square), round(math.log(aspect) * SHAPES_AN_E))
    rows = (down @ square).reshape(REGIONS, 8, -1)
    coefficients = (rows @ across).reshape(-1, 64)
    middle = np.sort(coefficients, axis=1)[:, 31:32]
    textured = np.sort(np.abs(coefficients), axis=1)[:, 31:32] > FAINTEST
    return np.packbits((coefficients > middle) & textured).tobytes()


@lru_cache(64)
def _cosines(side: int, shape: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    aspect = math.exp(shape / SHAPES_AN_E)
    x, y, cut = (max(0, 1 - ratio) / 2 for ratio in (1 / aspect, aspect, UPRIGHT / aspect))
    square, upright = (x, y, 1 - x, 1 - y), (cut, 0, 1 - cut, 1)
    left, top, right, bottom = np.array([*FIXED, square, upright]).T[..., None, None]

    def basis(start: NDArray[np.float64], end: NDArray[np.float64]) -> NDArray[np.float32]:
        place = ((np.arange(side) + 0.5) / side - start) / (end - start)
        inside = (place >= 0) & (place < 1)
        waves = np.cos(np.pi * np.arange(8)[:, None] * place) * inside
        return np.asarray(waves / inside.sum(2, keepdims=True).clip(1), np.float32)

    return basis(left, right).swapaxes(1, 2).copy(), basis(top, bottom).reshape(-1, side)
