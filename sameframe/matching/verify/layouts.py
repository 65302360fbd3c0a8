"""Verification's first stage: slide one layout over another, with no pixels.

Two pictures' cells are compared all against all, in each orientation. Every crop, inset and stretch
is then a weighted sum over that table, and because columns and rows move independently, all
of them together cost two small matrix products. Strangers end here. A copy leaves with a rough
placement, which spares it the search for keypoints.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sameframe.fingerprint.orientation import ORIENTATIONS, RELATIVE, orient
from sameframe.matching.distances import distance
from sameframe.schemas.fingerprint import CELL_BITS, GRID

# Chosen by judgement, not measured. Screening's weights apply to the scores that these give.
# The smaller picture's extent along one axis of the larger, and how many places it may take.
SPANS = [(0.88, 2), (0.76, 3), (0.65, 3), (0.55, 4), (0.45, 5), (0.33, 5)]
# Whole-number weights make the sums exact, so no batch size or BLAS can change a result.
WEIGHT_STEPS = 16
WAYS_TRIED = 2  # the orientations in which cells find the closest partners
NEAR_IDENTICAL = 80  # a score

Span = tuple[float, float]  # x in the query is at scale * x + shift in the other


class Placement(NamedTuple):
    """Roughly where, and which way round, one picture lies on another."""

    score: int  # 0 for unrelated layouts, and 100 for equal ones
    way: int  # the query's orientation
    across: Span
    down: Span

    @property
    def is_whole(self) -> bool:
        """Corner to corner, and so close that the pixels may line up as they are."""
        return self.across == self.down == (1, 0) and self.score >= NEAR_IDENTICAL


def _weights(scale: float, shift: float) -> NDArray[np.float64]:
    """How much each pair of columns counts: cells of the smaller, sampled in the larger."""
    if scale > 1:
        return _weights(1 / scale, -shift / scale).T
    landing = (((np.arange(GRID) + 0.5) / GRID * scale + shift) * GRID - 0.5).clip(0, GRID - 1)
    nearness = (1 - np.abs(landing[:, None] - np.arange(GRID))).clip(0)
    return np.asarray(np.round(nearness * WEIGHT_STEPS))


_INSIDE = [(span, float(shift)) for span, n in SPANS for shift in np.linspace(0, 1 - span, n)]
_MOVES = [(1.0, 0.0), *_INSIDE, *((1 / span, -shift / span) for span, shift in _INSIDE)]
_WEIGHTS = np.array([_weights(*move).ravel() for move in _MOVES], np.float32)
_FULL = CELL_BITS * (GRID * WEIGHT_STEPS) ** 2


def _oriented_bytes() -> NDArray[np.intp]:
    places = np.arange(GRID * GRID * ORIENTATIONS).reshape(GRID, GRID, ORIENTATIONS)
    return np.array([orient(places, way)[..., RELATIVE[way]] for way in range(ORIENTATIONS)])


_ORIENTED = _oriented_bytes().ravel()
# From a table by (other's cell, way, own cell) to one by (own row, other's row), then columns.
_BY_LINES = (
    np.arange(GRID**4 * ORIENTATIONS)
    .reshape(GRID, GRID, ORIENTATIONS, GRID, GRID)
    .transpose(2, 3, 0, 4, 1)
    .reshape(ORIENTATIONS, -1)
    .copy()
)


def place_one(layout: bytes, other: bytes) -> Placement:
    """Many copies lie as their original does, and then nothing need be tried."""
    score = round(100 - 200 * distance(layout, other) / (8 * len(layout)))
    as_it_is = Placement(score, 0, _MOVES[0], _MOVES[0])
    return as_it_is if as_it_is.is_whole else place(layout, [other])[0]


def place(layout: bytes, others: Sequence[bytes]) -> list[Placement]:
    """The best placement of one layout on each of the others."""
    if not (count := len(others)):
        return []
    own = np.frombuffer(layout, np.uint8).take(_ORIENTED).view(np.uint64)
    differing = np.bitwise_count(np.frombuffer(b"".join(others), np.uint64)[:, None] ^ own)
    closest = differing.reshape(count, GRID**2, -1).min(1).reshape(count, ORIENTATIONS, -1)
    ways = closest.sum(2, np.int32).argsort(1, kind="stable")[:, :WAYS_TRIED]
    places = _BY_LINES[ways] + np.arange(0, differing.size, _BY_LINES.size)[:, None, None]
    table = differing.take(places, mode="wrap").astype(np.float32).reshape(-1, GRID**2)
    sums = _WEIGHTS @ (table @ _WEIGHTS.T).reshape(-1, GRID**2, len(_MOVES))
    sums = sums.reshape(count, -1)
    placements = []
    for row, best in enumerate(sums.argmin(1).tolist()):
        way, rest = divmod(best, len(_MOVES) ** 2)
        down, across = divmod(rest, len(_MOVES))
        score = round(100 - 200 * sums.item(row, best) / _FULL)
        placements.append(Placement(score, ways.item(row, way), _MOVES[across], _MOVES[down]))
    return placements
