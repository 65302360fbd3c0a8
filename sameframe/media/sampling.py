"""When a video is looked at."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sameframe.media.decode import Decoded
from sameframe.media.limits import MAX_VIDEO_S, TOO_LONG
from sameframe.schemas.errors import DecodeError

USUAL_INTERVAL_S = 0.5
FINEST_INTERVAL_S = 0.125
FEWEST_SAMPLES, MOST_SAMPLES = 32, 2048
GOLDEN = (5**0.5 - 1) / 2


class Reel(NamedTuple):
    """A video being read. A frame that stays on screen comes again as the same object."""

    duration_s: float
    frames: Iterator[tuple[float, Decoded]]  # each with its time from the first frame


def interval_s(duration_s: float) -> float:
    """A power of two, so that two cuts of about one length are sampled alike."""
    interval = USUAL_INTERVAL_S
    while duration_s / interval > MOST_SAMPLES:
        interval *= 2
    while duration_s / interval < FEWEST_SAMPLES and interval > FINEST_INTERVAL_S:
        interval /= 2
    return interval


def sample_times(duration_s: float) -> NDArray[np.float64]:
    """One in each interval, at a place that never settles into a rhythm.

    At a fixed rate, a copy cut by half an interval would share no frame with its original. This way
    some samples coincide at any offset and speed, and those are the ones that get verified.
    """
    if duration_s > MAX_VIDEO_S:
        raise DecodeError(TOO_LONG, code="too_large")
    interval = interval_s(duration_s)
    slots = np.arange(max(1, math.ceil(duration_s / interval)), dtype=np.float64)
    times: NDArray[np.float64] = (slots + 0.8 * (slots**2 * GOLDEN % 1)) * interval
    return times[times <= duration_s]
