"""Tell something laid on top from something swapped in, with a small learned model.

A caption, a logo or an emoji on one of two pictures leaves them copies. The next episode's number,
another line on a slide or another guest's face makes them different pictures from one template.
"""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sameframe.fingerprint.model import open_session
from sameframe.media.decode import Pixels

MODEL_FILE = Path(__file__).with_name("swaps.onnx")
CHANNELS = 8
STRIDE = 8  # pixels to a cell of the answer

_session = cache(lambda: open_session(MODEL_FILE))


def model_input(own: Pixels, other: Pixels) -> NDArray[np.float32]:
    """Both pictures, and where each pixel is: subtitles and corner cameras are known by place."""
    height, width = own.shape[:2]
    planes = np.empty((CHANNELS, height, width), np.float32)
    planes[:3], planes[3:6] = own.transpose(2, 0, 1), other.transpose(2, 0, 1)
    planes[6] = np.abs(np.linspace(-255, 255, width))
    planes[7] = np.linspace(0, 255, height)[:, None]
    planes /= 127.5
    planes -= 1
    return planes


def swap_likelihood(own: Pixels, other: Pixels) -> float:
    """From 0 to 1, at the likeliest spot. Either order of the pair gives the same answer."""
    pair = np.stack([model_input(own, other), model_input(other, own)])
    logit = _session().run(None, {"pair": pair})[0].mean(0).max()
    return float(0.5 + 0.5 * np.tanh(logit / 2))
