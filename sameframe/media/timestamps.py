"""Lay a video's frames end to end, in formats whose clock may jump.

In MPEG-TS and MPEG-PS, a recorder that restarts, an advertisement that is spliced in and two files
that are joined all move the clock. A player goes straight on, so the jump takes no time.
"""

from array import array

import numpy as np
from numpy.typing import NDArray

WRAP_S = 2**33 / 90_000  # MPEG's clock has 33 bits, and starts again after 26.5 hours
BACK_S = 0.5  # some muxers give B-frames decoding times that step back by a few frames
FORWARD_S = 2  # a shorter gap is a dropped frame or a slow frame rate, and shifts little
REORDERED = 16  # the most frames by which decoding runs ahead of showing, in H.264 and HEVC


class JumpingClock:
    """Is told of each packet in decoding order, and then gives the times with no jump in them."""

    def __init__(self) -> None:
        self._decoded_at: float | None = None
        self._resets = array("q")  # the numbers of the packets at which the clock went back
        self._heard, self._heard_s = array("d"), 0.0  # how much sound had come, at each packet

    def hear(self, seconds: float) -> None:
        """Sound that plays on through a gap shows that a frame was held there."""
        self._heard_s += seconds

    def see(self, shown_at: float, decoded_at: float | None, is_key: bool) -> float:
        """Gives `shown_at` without the clock's wrapping."""
        last = self._decoded_at
        if decoded_at is not None:
            self._decoded_at = _unwrapped(decoded_at, last)
            if last is not None and self._decoded_at < last - (0 if is_key else BACK_S):
                self._resets.append(len(self._heard))
        self._heard.append(self._heard_s)
        return _unwrapped(shown_at, self._decoded_at)

    def continuous(
        self, times: NDArray[np.float64], lengths: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """Gaps are sought in order of showing, since B-frames can straddle one."""
        numbers, heard = np.arange(len(times)), np.asarray(self._heard)
        stretches = np.searchsorted(self._resets, numbers, "right")
        order = np.lexsort((times, stretches))
        before, after = order[:-1], order[1:]
        gaps = times[after] - times[before] - lengths[before]
        sound = heard[(after + REORDERED).clip(max=len(times) - 1)] - heard[before]
        sound -= REORDERED * np.median(lengths)  # what those frames bring with them anyway
        jumps = (stretches[after] > stretches[before]) | ((gaps > FORWARD_S) & (sound < gaps / 2))
        shifts = np.zeros(len(times))
        shifts[after] = np.cumsum(gaps * jumps)
        return times - shifts


def _unwrapped(time: float, near: float | None) -> float:
    return time if near is None else time - round((time - near) / WRAP_S) * WRAP_S
