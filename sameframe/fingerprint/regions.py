"""64-bit DCT hashes of parts of a picture. A crop's whole can equal its original's part."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from sameframe.media.decode import Pixels

# As (left, top, right, bottom): the whole, the central 70%, and four 60% quadrants.
FIXED = [
    (0, 0, 1, 1),
    (0.15, 0.15, 0.85, 0.85),
    *((x, y, x + 0.6, y + 0.6) for y in (0, 0.4) for x in (0, 0.4)),
]
UPRIGHT = 9 / 16  # the centre square and the centre cut for a phone depend on the shape
FAINTEST = 0.05  # median coefficient in grey levels; below it the bits would be rounding noise
# Neighbouring frequencies are correlated. Dealing them out keeps the lookup tables evenly filled.
DEALT = np.arange(64) * 27 % 64


def region_hashes(grey: Pixels) -> bytes:
    across, down = _cosines(*grey.shape)
    coefficients = (down @ grey.astype(np.float32) @ across).reshape(-1, 64)[:, DEALT]
    middle = np.sort(coefficients, axis=1)[:, 31:32]
    textured = np.sort(np.abs(coefficients), axis=1)[:, 31:32] > FAINTEST
    return np.packbits((coefficients > middle) & textured).tobytes()


@lru_cache(256)
def _cosines(height: int, width: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    x, y = (max(0, 1 - ratio) / 2 for ratio in (height / width, width / height))
    cut = max(0, 1 - UPRIGHT * height / width) / 2
    square, upright = (x, y, 1 - x, 1 - y), (cut, 0, 1 - cut, 1)
    left, top, right, bottom = np.array([*FIXED, square, upright]).T[..., None, None]

    def basis(
        count: int, start: NDArray[np.float64], end: NDArray[np.float64]
    ) -> NDArray[np.float32]:
        place = ((np.arange(count) + 0.5) / count - start) / (end - start)
        inside = (place >= 0) & (place < 1)
        waves = np.cos(np.pi * np.arange(8)[:, None] * place) * inside
        return np.asarray(waves / inside.sum(2, keepdims=True).clip(1), np.float32)

    return basis(width, left, right).swapaxes(1, 2).copy(), basis(height, top, bottom)
