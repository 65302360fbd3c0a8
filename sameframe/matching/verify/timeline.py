"""Line two videos up in time, from their samples' codes alone.

A shared stretch is a straight line through the table of distances between samples. Lines are drawn
through pairs of close samples; the one with the best run is a segment; and the search goes on in
what is left, which finds cuts and the parts of a compilation.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sameframe.matching.distances import CODE_BYTES, all_distances
from sameframe.schemas.fingerprint import Footage

Times = NDArray[np.float64]

INSTANT_S = 1e-3  # not tuned: times closer than this differ only by rounding

# The numbers from here on were chosen by judgement, not measured one by one. Together they place
# all 18 of the yardstick's clips and compilations within 1 s (docs/internals/accuracy.md).
# Drawing lines.
ANCHOR_BITS = 76  # a sample this close to one of the other video may have a line through it
MOST_ANCHORS = 28
ANCHOR_SPACING = 4  # samples between two anchors, for the speed between them to mean something
SLOWEST, FASTEST = 0.64, 1.56  # 0.75x to 1.5x, whichever of the two arrives first

# Scoring them.
EVEN_BITS = 92  # a sample this far from its place on a line counts neither for it nor against it
BETTER_WEIGHT, NEARER_WEIGHT = 0.7, 0.3  # of the two samples on either side of that place
RIVAL_BITS = 5  # a closer sample elsewhere counts against the line, beyond this margin
OUTSIDE = -60.0  # the gain of a sample that falls off the other video, or on a part that is taken
STEADY_BONUS = 1.05  # for an unchanged speed, which noise would otherwise beat in a still scene
SHALLOW_COST = 0.8  # a line's gain is multiplied by its speed to this power, where that is under 1

# Making segments of them.
MOST_SEGMENTS = 32
LEAST_GAIN = 70  # two or three close samples
FEW_SAMPLES = 3  # a video with fewer needs only some gain
LAPSE_GAIN, LAPSE_SAMPLES = 55, 3  # this much worse than the median, this many times in a row
REPEAT_WEIGHT = 0.25  # a held title card is not much of a video


class Track:
    """A footage's samples as arrays."""

    def __init__(self, footage: Footage) -> None:
        self.footage, self.interval_s = footage, footage.interval_s
        self.times: Times = np.frombuffer(footage.times, "<f4").astype(np.float64)
        self.codes = np.frombuffer(footage.codes, np.uint8).reshape(-1, CODE_BYTES)
        fresh = np.ones(len(self.times), bool)
        fresh[1:] = (self.codes[1:] != self.codes[:-1]).any(1)
        self.fresh, self.fresh_codes = fresh, self.codes[fresh]
        self.weights: Times = np.where(fresh, 1, REPEAT_WEIGHT) * self.interval_s

    def within(self, start_s: float, end_s: float) -> NDArray[np.bool_]:
        return (self.times >= start_s - INSTANT_S) & (self.times <= end_s + INSTANT_S)


class Line(NamedTuple):
    """A stretch of one video, and where its ends fall in the other."""

    start_s: float
    end_s: float
    other_start_s: float
    other_end_s: float

    def at(self, times: Times) -> Times:
        speed = (self.other_end_s - self.other_start_s) / max(self.end_s - self.start_s, 1e-9)
        return self.other_start_s + (times - self.start_s) * speed


def line_up(own: Track, other: Track) -> list[Line]:
    """The longest first. No moment of either video is used twice."""
    # The more thinly sampled video is looked up in the other, which always has a sample nearby.
    if (own.interval_s, -len(own.times)) >= (other.interval_s, -len(other.times)):
        return _lines(own, other)
    return [Line(*line[2:], *line[:2]) for line in _lines(other, own)]


def _lines(thin: Track, dense: Track) -> list[Line]:
    distances = all_distances(thin.codes, dense.codes)
    lines: list[Line] = []
    while len(lines) < MOST_SEGMENTS:
        closest = distances.min(1)
        anchors = np.flatnonzero(closest <= ANCHOR_BITS)
        if not len(anchors):
            break
        # The surest anchor of each part, so that they are spread over the whole.
        parts = np.array_split(anchors, min(len(anchors), MOST_ANCHORS))
        anchors = np.array([part[closest[part].argmin()] for part in parts])
        speeds, offsets = _guesses(thin, dense, distances, anchors)
        gains = _gains(thin, dense, distances, closest, speeds, offsets)
        totals = np.pad(gains.cumsum(1), ((0, 0), (1, 0)))
        runs = totals - np.minimum.accumulate(totals, 1)
        # In a still scene every line gains alike, and a shallow one must not win by its length.
        favour = np.where(speeds == 1, STEADY_BONUS, np.minimum(speeds, 1) ** SHALLOW_COST)
        best = int((runs.max(1) * favour).argmax())
        end = int(runs[best].argmax())
        tiny = (
            min(len(thin.times), len(dense.times)) < FEW_SAMPLES
            or dense.footage.duration_s < FEW_SAMPLES * thin.interval_s
        )
        if runs[best, end] < (1 if tiny else LEAST_GAIN):
            break
        start = end - int(totals[best, :end][::-1].argmin()) - 1
        start, end = _unbroken(gains[best], start, end)
        lines.append(line := _ends(thin, dense, start, end, speeds[best], offsets[best]))
        distances[start:end] = distances[:, dense.within(*line[2:])] = 255
    return lines


def _guesses(
    thin: Track, dense: Track, distances: NDArray[np.uint8], anchors: NDArray[np.intp]
) -> tuple[Times, Times]:
    """Lines through each anchor at an unchanged speed, and through each two anchors."""
    x = thin.times[anchors]
    # Of equally close samples, as in a held picture, the one that keeps the two videos level.
    level = np.abs(dense.times - x[:, None]) / (1 + dense.times[-1] + x[-1])
    y = dense.times[(distances[anchors] + level).argmin(1)]
    first, second = np.triu_indices(len(x), 1)
    speeds = (y[second] - y[first]) / np.maximum(x[second] - x[first], INSTANT_S)
    spaced = x[second] - x[first] >= ANCHOR_SPACING * thin.interval_s
    kept = (speeds > SLOWEST) & (speeds < FASTEST) & spaced
    speeds, first = speeds[kept], first[kept]
    offsets = np.concatenate([y - x, y[first] - speeds * x[first]])
    return np.concatenate([np.ones(len(x)), speeds]), offsets


def _gains(
    thin: Track,
    dense: Track,
    distances: NDArray[np.uint8],
    closest: NDArray[np.uint8],
    speeds: Times,
    offsets: Times,
) -> Times:
    """How much each sample speaks for each line."""
    landing = speeds[:, None] * thin.times + offsets[:, None]
    after = np.searchsorted(dense.times, landing).clip(0, len(dense.times) - 1)
    before, rows = (after - 1).clip(0), np.arange(len(thin.times))
    gaps = np.abs(dense.times[before] - landing), np.abs(dense.times[after] - landing)
    sides = distances[rows, before].astype(float), distances[rows, after].astype(float)
    # Mostly the better of the two neighbours; a little of the nearer, to fix the line's place.
    nearer = np.where(gaps[0] < gaps[1], *sides)
    distance = BETTER_WEIGHT * np.minimum(*sides) + NEARER_WEIGHT * nearer
    gains = EVEN_BITS - distance - (distance - closest - RIVAL_BITS).clip(0)
    return np.where(np.minimum(*gaps) > dense.interval_s, OUTSIDE, gains.clip(OUTSIDE))


def _unbroken(gains: Times, start: int, end: int) -> tuple[int, int]:
    """The best part of a run that has no lapse in it.

    Good ends would otherwise carry a run across other footage in its middle, or on into a scene
    that only looks alike. A lapse is judged by how close the rest of this run is.
    """
    run = gains[start:end]
    good = np.flatnonzero(run >= max(0, np.median(run[run >= 0]) - LAPSE_GAIN))
    pieces = np.split(good, np.flatnonzero(np.diff(good) > LAPSE_SAMPLES) + 1)
    piece = max(pieces, key=lambda samples: run[samples].sum())
    return start + int(piece[0]), start + int(piece[-1]) + 1


def _ends(thin: Track, dense: Track, start: int, end: int, speed: float, offset: float) -> Line:
    """A run reaches half way to the samples beyond it, and no further than either video does."""
    margin_s = min(thin.interval_s, dense.footage.duration_s) / 2
    first = thin.times[start] - margin_s * (2 if start == 0 else 1)
    last = thin.times[end - 1] + margin_s * (3 if end == len(thin.times) else 1)
    other = np.clip(speed * np.array([first, last]) + offset, 0, dense.footage.duration_s)
    own = np.clip((other - offset) / speed, 0, thin.footage.duration_s)
    own = np.array([min(own[0], thin.times[start]), max(own[1], thin.times[end - 1])])
    other = np.clip(speed * own + offset, 0, dense.footage.duration_s)
    return Line(*own.tolist(), *other.tolist())
