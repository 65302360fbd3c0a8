"""The learned code and layout."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
from numpy.typing import NDArray

from sameframe.fingerprint.model_file import model_name
from sameframe.media.decode import Pixels
from sameframe.schemas.errors import InputError
from sameframe.schemas.fingerprint import CELL_BITS, CODE_BITS, GRID, MODEL_SIDE

# Four windows of 60%, drawn in from the corners: the best of the layouts tried on quarter crops.
ZOOMED_SIDE = 160
ZOOM_CORNERS = [(y, x) for y in (11, 53) for x in (11, 53)]
SHAPES = {
    "picture": [1, 3, MODEL_SIDE, MODEL_SIDE],
    "code": [1, CODE_BITS],
    "layout": [1, CELL_BITS, GRID, GRID],
}


def open_session(file: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # there is a process for each core already
    try:
        return onnxruntime.InferenceSession(file.read_bytes(), options, ["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no base class
        raise InputError(f"{file} is not an ONNX model: {error}") from None


class Model:
    def __init__(self, file: Path) -> None:
        self.name = model_name(file)
        self._session = open_session(file)
        ports = [*self._session.get_inputs(), *self._session.get_outputs()]
        if {port.name: port.shape for port in ports} != SHAPES:
            raise InputError(f"{file} was not made by sameframe's training; it must have {SHAPES}")

    def describe(self, pixels: Pixels) -> tuple[bytes, bytes]:
        """The code, and the layout's cells row by row."""
        code, layout = self._session.run(
            ["code", "layout"], {"picture": _planes(pixels, MODEL_SIDE)}
        )
        cells = layout[0].transpose(1, 2, 0)
        return np.packbits(code > 0).tobytes(), np.packbits(cells > 0).tobytes()

    def zooms(self, pixels: Pixels) -> bytes:
        """A quarter of a picture is about 100 bits from its code, and 60 from one of these."""
        planes = _planes(pixels, ZOOMED_SIDE)
        windows = (planes[..., y : y + MODEL_SIDE, x : x + MODEL_SIDE] for y, x in ZOOM_CORNERS)
        codes = [self._session.run(["code"], {"picture": window.copy()})[0] for window in windows]
        return np.packbits(np.array(codes) > 0).tobytes()


def _planes(pixels: Pixels, side: int) -> NDArray[np.float32]:
    way = cv2.INTER_AREA if side == MODEL_SIDE else cv2.INTER_LINEAR
    square = cv2.resize(pixels, (side, side), interpolation=way)
    return square.transpose(2, 0, 1)[None].astype(np.float32, order="C") / 127.5 - 1


load_model = cache(Model)
