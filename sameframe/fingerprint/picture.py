"""A picture file to its fingerprint."""

import hashlib
from pathlib import Path

import cv2
import imagehash
import numpy as np
from PIL import Image

from sameframe.fingerprint.model import Model, load_model
from sameframe.fingerprint.regions import region_hashes
from sameframe.fingerprint.sketch import shrink, write_sketch
from sameframe.media.decode import Decoded, Pixels, decode
from sameframe.media.files import checked_file
from sameframe.media.limits import MAX_PICTURE_BYTES
from sameframe.media.trim import FLAT_LEVELS, content_box
from sameframe.schemas.fingerprint import Fingerprint

EDGE_LEVELS = 8  # between neighbouring pixels of the sketch

cv2.setNumThreads(1)  # on pictures this small, its threads cost more than they save


def fingerprint(source: bytes | Path, model_file: Path) -> Fingerprint:
    data = (
        source
        if isinstance(source, bytes)
        else checked_file(source, MAX_PICTURE_BYTES).read_bytes()
    )
    return _described(decode(data), load_model(model_file), data)


def frame_fingerprint(frame: Decoded, model: Model) -> Fingerprint:
    """Without fixed hashes or zooms: frames are found by their codes."""
    return _described(frame, model, None)


def _described(decoded: Decoded, model: Model, file: bytes | None) -> Fingerprint:
    whole, width, height = decoded
    box, (rows, columns) = content_box(whole), whole.shape[:2]
    pixels = box.of(whole)
    small = shrink(pixels)
    grey, sketch = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), write_sketch(small)
    code, layout = model.describe(pixels)
    phash, dhash = _fixed_hashes(pixels) if file else (b"", b"")
    return Fingerprint(
        digest=hashlib.sha256(file or sketch).digest(),
        model=model.name,
        code=code,
        layout=layout,
        phash=phash,
        dhash=dhash,
        regions=region_hashes(grey) if file else b"",
        sketch=sketch,
        width=width,
        height=height,
        content=(box.left / columns, box.top / rows, box.right / columns, box.bottom / rows),
        variance=float(cv2.meanStdDev(grey)[1][0, 0] ** 2),
        edge_density=_edge_density(grey),
        plain_share=_plain_share(small),
        zooms=model.zooms(pixels) if file else b"",
    )


def _fixed_hashes(pixels: Pixels) -> tuple[bytes, bytes]:
    image = Image.fromarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
    phash, dhash = imagehash.phash(image, 16), imagehash.dhash(image, 16)
    return np.packbits(phash.hash).tobytes(), np.packbits(dhash.hash).tobytes()


def _edge_density(grey: Pixels) -> float:
    corner = grey[:-1, :-1]
    steps = cv2.max(cv2.absdiff(corner, grey[1:, :-1]), cv2.absdiff(corner, grey[:-1, 1:]))
    return int(np.count_nonzero(steps > EDGE_LEVELS)) / steps.size


def _plain_share(pixels: Pixels) -> float:
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    colour = np.sort(border, axis=0)[len(border) // 2].astype(float)
    plain = cv2.inRange(pixels, colour - FLAT_LEVELS, colour + FLAT_LEVELS)
    return cv2.countNonZero(plain) / plain.size
