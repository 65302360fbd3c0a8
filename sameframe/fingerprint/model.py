"""The learned code, layout and zooms."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import onnxruntime

from sameframe.fingerprint.model_file import model_name
from sameframe.media.decode import Pixels
from sameframe.schemas.errors import InputError
from sameframe.schemas.fingerprint import (
    CELL_BITS,
    CODE_BITS,
    GRID,
    MODEL_SIDE,
    QUARTERS,
    UPRIGHT,
    ZOOM_SIDE,
)

INPUTS = {"picture": [None, MODEL_SIDE, MODEL_SIDE, 3], "zoomed": [None, ZOOM_SIDE, ZOOM_SIDE, 3]}
OUTPUTS = {
    "code": [None, 1, 1, CODE_BITS],
    "layout": [None, GRID, GRID, CELL_BITS],
    "zooms": [None, QUARTERS, 1, CODE_BITS],
}


# Earlier releases refuse an empty batch, so they are given one picture and its zooms are dropped.
# That doubles the model's time for a video's frame, but Intel Macs have nothing after 1.23.2.
TAKES_EMPTY_BATCH = tuple(map(int, onnxruntime.__version__.split(".")[:2])) >= (1, 32)


class Description(NamedTuple):
    """What the model makes of one picture."""

    code: bytes
    layout: bytes  # its cells, row by row
    zooms: bytes
    square: Pixels  # the picture, squashed to ZOOM_SIDE


def open_session(file: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # there is a process for each core already
    try:
        return onnxruntime.InferenceSession(file.read_bytes(), options, ["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no base class
        raise InputError(f"{file} is not an ONNX model: {error}") from None


def read_centroids(file: Path) -> bytes:
    """Of the index's lists: a signed byte for each bit of each."""
    return bytes.fromhex(open_session(file).get_modelmeta().custom_metadata_map["centroids"])


class Model:
    """The network that turns a picture into the codes that are searched for."""

    def __init__(self, file: Path) -> None:
        self.name = model_name(file)
        self._session = open_session(file)
        ports = [*self._session.get_inputs(), *self._session.get_outputs()]
        shapes = {p.name: [n if isinstance(n, int) else None for n in p.shape] for p in ports}
        if shapes != INPUTS | OUTPUTS:
            raise InputError(
                f"{file} was not made by this release's training; renew a library that uses it "
                "with `sameframe rebuild --model built-in --into DIR`"
            )

    def describe(self, pixels: Pixels, zooms: bool = False, plain: bool = False) -> Description:
        """A `plain` picture may be lines of print, which only averaging shrinks reliably."""
        square, (height, width) = _squashed(pixels, ZOOM_SIDE, plain), pixels.shape[:2]
        views = [_squashed(square, MODEL_SIDE, plain)]
        if zooms and width >= height:  # the commonest crop of all is worth a pass of its own
            margin = min(round((width - height * UPRIGHT) / 2), (width - 1) // 2)
            views.append(_squashed(pixels[:, margin : width - margin], MODEL_SIDE))
        zoomed_count = 1 if zooms or not TAKES_EMPTY_BATCH else 0
        inputs = {"picture": np.array(views), "zoomed": square[None][:zoomed_count]}
        codes, layouts, quarters = self._session.run([*OUTPUTS], inputs)
        code, upright, layout, zoomed = (
            np.packbits(values > 0).tobytes()
            for values in (codes[0], codes[1:], layouts[0], quarters[: int(zooms)])
        )
        return Description(code, layout, zoomed + upright, square)


def _squashed(pixels: Pixels, side: int, averaged: bool = False) -> Pixels:
    """Interpolating takes a quarter of the time of averaging, and misses little at these sizes."""
    way = cv2.INTER_AREA if averaged or max(pixels.shape) > 2.5 * side else cv2.INTER_LINEAR
    return cv2.resize(pixels, (side, side), interpolation=way)


load_model = cache(Model)
