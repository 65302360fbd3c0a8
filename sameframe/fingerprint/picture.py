"""A picture file to its fingerprint."""

import hashlib
from pathlib import Path

import cv2
import imagehash
import numpy as np
from PIL import Image

from sameframe.fingerprint.model import load_model
from sameframe.fingerprint.regions import region_hashes
from sameframe.fingerprint.sketch import shrink, write_sketch
from sameframe.media.decode import Pixels, decode
from sameframe.media.files import read_file
from sameframe.media.trim import FLAT_LEVELS, content_box
from sameframe.schemas.fingerprint import Fingerprint

EDGE_LEVELS = 8  # between neighbouring pixels of the sketch

cv2.setNumThreads(1)  # on pictures this small, its threads cost more than they save


def fingerprint(source: bytes | Path, model_file: Path) -> Fingerprint:
    data = source if isinstance(source, bytes) else read_file(source)
    whole, width, height = decode(data)
    box, (rows, columns) = content_box(whole), whole.shape[:2]
    pixels = box.of(whole)
    small = shrink(pixels)
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    image = Image.fromarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
    model = load_model(model_file)
    code, layout = model.describe(pixels)
    return Fingerprint(
        digest=hashlib.sha256(data).digest(),
        model=model.name,
        code=code,
        layout=layout,
        phash=np.packbits(imagehash.phash(image, 16).hash).tobytes(),
        dhash=np.packbits(imagehash.dhash(image, 16).hash).tobytes(),
        regions=region_hashes(grey),
        sketch=write_sketch(small),
        width=width,
        height=height,
        content=(box.left / columns, box.top / rows, box.right / columns, box.bottom / rows),
        variance=float(cv2.meanStdDev(grey)[1][0, 0] ** 2),
        edge_density=_edge_density(grey),
        plain_share=_plain_share(small),
    )


def _edge_density(grey: Pixels) -> float:
    corner = grey[:-1, :-1]
    steps = cv2.max(cv2.absdiff(corner, grey[1:, :-1]), cv2.absdiff(corner, grey[:-1, 1:]))
    return int(np.count_nonzero(steps > EDGE_LEVELS)) / steps.size


def _plain_share(pixels: Pixels) -> float:
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    colour = np.sort(border, axis=0)[len(border) // 2].astype(float)
    plain = cv2.inRange(pixels, colour - FLAT_LEVELS, colour + FLAT_LEVELS)
    return cv2.countNonZero(plain) / plain.size
