"""A picture file to its fingerprint."""

import hashlib
from pathlib import Path

import cv2
import numpy as np
from msgspec.structs import replace

from sameframe.fingerprint.closer import closer_pixels, is_flat, sized, write_closer
from sameframe.fingerprint.hashes import fixed_hashes, region_hashes
from sameframe.fingerprint.model import Model, load_model
from sameframe.fingerprint.sketch import shrink, write_sketch
from sameframe.media.decode import Decoded, Pixels, decode
from sameframe.media.files import read_file
from sameframe.media.limits import MAX_PICTURE_BYTES
from sameframe.media.trim import FLAT_LEVELS, Box, content_box
from sameframe.schemas.fingerprint import PLAIN_SHARE, Fingerprint

EDGE_LEVELS = 8  # between neighbouring pixels of the sketch
EMPTY_LEVELS = 8
BUSY_EDGES, SOME_GROUND = 0.25, 0.2  # with more edges and less plain ground, no picture is flat
CORNER_ROWS = np.array([0, 0, -1, -1, 2, 2, -3, -3])
CORNER_COLUMNS = np.array([0, -1, 0, -1, 2, -3, 2, -3])

cv2.setNumThreads(1)  # on pictures this small, its threads cost more than they save


def fingerprint(source: bytes | Path, model_file: Path) -> Fingerprint:
    data = source if isinstance(source, bytes) else read_file(source, MAX_PICTURE_BYTES)
    decoded = decode(data)
    return with_closer(_described(decoded, load_model(model_file), data), decoded)


def frame_fingerprint(frame: Decoded, model: Model) -> Fingerprint:
    """Without fixed hashes or zooms: frames are found by their codes."""
    return _described(frame, model, None)


def with_closer(described: Fingerprint, decoded: Decoded) -> Fingerprint:
    left, top, right, bottom = described.content
    wanted = closer_pixels((right - left) * (bottom - top) * (1 - described.plain_share))
    pixels = sized(decoded.larger(wanted), wanted)
    rows, columns = pixels.shape[:2]
    box = Box(*(round(x) for x in (left * columns, top * rows, right * columns, bottom * rows)))
    busy = described.edge_density > BUSY_EDGES and described.plain_share < SOME_GROUND
    flat = not busy and is_flat(box.of(pixels))
    return replace(described, closer=write_closer(pixels, flat), flat=flat)


def _described(decoded: Decoded, model: Model, file: bytes | None) -> Fingerprint:
    whole, width, height = decoded[:3]
    box, (rows, columns) = content_box(whole), whole.shape[:2]
    pixels = box.of(whole)
    small = shrink(pixels)
    grey, sketch = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), write_sketch(small)
    plain_share = _plain_share(small)
    plain = bool(file) and plain_share >= PLAIN_SHARE
    code, layout, zooms, square = model.describe(pixels, zooms=bool(file), plain=plain)
    phash = dhash = regions = b""
    if file:
        levels = cv2.cvtColor(square, cv2.COLOR_RGB2GRAY).astype(np.float32)
        phash, dhash = fixed_hashes(levels)
        regions = region_hashes(levels, pixels.shape[1] / pixels.shape[0])
    return Fingerprint(
        digest=hashlib.sha256(file or sketch).digest(),
        model=model.name,
        code=code,
        layout=layout,
        phash=phash,
        dhash=dhash,
        regions=regions,
        sketch=sketch,
        width=width,
        height=height,
        content=(box.left / columns, box.top / rows, box.right / columns, box.bottom / rows),
        variance=float(cv2.meanStdDev(grey)[1][0, 0] ** 2),
        edge_density=_edge_density(grey),
        plain_share=plain_share,
        zooms=zooms,
        askew=_is_askew(grey),
        taken_at=decoded.taken_at,
    )


def _edge_density(grey: Pixels) -> float:
    corner = grey[:-1, :-1]
    steps = cv2.max(cv2.absdiff(corner, grey[1:, :-1]), cv2.absdiff(corner, grey[:-1, 1:]))
    return int(np.count_nonzero(steps > EDGE_LEVELS)) / steps.size


def _is_askew(grey: Pixels) -> bool:
    """Its four corners are one flat ground, and yet the picture reaches every side."""
    corners = grey[CORNER_ROWS, CORNER_COLUMNS].tolist()
    if max(corners) - min(corners) > EMPTY_LEVELS:
        return False
    sides = grey[:2], grey[-2:], grey[:, :2], grey[:, -2:]
    return all(int(side.max()) - int(side.min()) > 3 * EMPTY_LEVELS for side in sides)


def _plain_share(pixels: Pixels) -> float:
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    colour = np.sort(border.T, kind="stable")[:, len(border) // 2].astype(float)
    plain = cv2.inRange(pixels, colour - FLAT_LEVELS, colour + FLAT_LEVELS)
    return cv2.countNonZero(plain) / plain.size
