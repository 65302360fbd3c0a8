"""A decoded video frame as it is meant to be seen: upright, in square pixels, in ordinary range."""

from functools import partial

import cv2
import numpy as np
from av import VideoFrame
from av.video.reformatter import VideoReformatter

from sameframe.media.decode import WORKING_PIXELS, Decoded, Pixels

PQ, HLG = 16, 18  # transfer characteristics, as ITU-T H.273 numbers them
REFERENCE_WHITE_NITS = 203
BT2020_TO_BT709 = np.array(
    [[1.661, -0.588, -0.073], [-0.125, 1.133, -0.008], [-0.018, -0.101, 1.119]]
)
KNEE = 0.7  # of reference white; brighter light is rolled off, not clipped


class Projector:
    """Turns a video's decoded frames into upright RGB pictures."""

    def __init__(self) -> None:
        # Each keeps its tables from frame to frame.
        self._scaler, self._larger_scaler = VideoReformatter(), VideoReformatter()

    def show(self, frame: VideoFrame, pixel_aspect: float) -> Decoded:
        size = max(1, round(frame.width * pixel_aspect)), frame.height
        pixels = _scaled(self._scaler, frame, size, WORKING_PIXELS)
        width, height = size[::-1] if _turns(frame) % 2 else size
        return Decoded(pixels, width, height, partial(_scaled, self._larger_scaler, frame, size))


def _scaled(
    scaler: VideoReformatter, frame: VideoFrame, size: tuple[int, int], wanted: int
) -> Pixels:
    scale = min(1, (wanted / (size[0] * size[1])) ** 0.5)
    width, height = (max(2, 2 * round(side * scale / 2)) for side in size)
    high_range = frame.color_trc in (PQ, HLG)
    layout = "rgb48le" if high_range else "rgb24"
    scaled = scaler.reformat(frame, width, height, format=layout, interpolation="AREA", threads=1)
    pixels = scaled.to_ndarray()
    if high_range:
        pixels = _tone_mapped(pixels, frame.color_trc)
    # A copy, because the array is a view of FFmpeg's buffer with padded rows.
    return np.rot90(pixels, _turns(frame)).copy()


def _turns(frame: VideoFrame) -> int:
    return round(frame.rotation / 90) % 4


def _tone_mapped(deep: Pixels, transfer: int) -> Pixels:
    signal = deep.astype(np.float32) / 65535
    if transfer == PQ:  # SMPTE ST 2084
        root = signal ** (1 / 78.84375)
        nits = 10_000 * ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** (
            1 / 0.15930176
        )
    else:  # ITU-R BT.2100, on a display of 1,000 nits
        upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = 1000 * np.where(signal <= 0.5, signal**2 / 3, upper) ** 1.2
    light = cv2.transform(nits / REFERENCE_WHITE_NITS, BT2020_TO_BT709).clip(0)
    light = np.minimum(light, KNEE) + (1 - KNEE) * np.tanh((light - KNEE).clip(0) / (1 - KNEE))
    return np.asarray(light ** (1 / 2.4) * 255 + 0.5, np.uint8)
