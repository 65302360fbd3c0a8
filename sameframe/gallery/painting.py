"""Pictures for pages, as JPEG. These jobs decode strangers' files, so they run in a worker."""

import hashlib
from pathlib import Path

import cv2
import numpy as np

from sameframe.fingerprint.sketch import read_sketch
from sameframe.matching.verify.changes import find_changes
from sameframe.matching.verify.overlap import Matrix, Overlap, Sketch, inverse, open_sketch
from sameframe.matching.verify.pictures import aligned
from sameframe.media.decode import Pixels, decode
from sameframe.media.files import checked_file
from sameframe.media.limits import MAX_PICTURE_BYTES
from sameframe.media.trim import content_box
from sameframe.schemas.fingerprint import Fingerprint

SIDE = 640
QUALITY = 84
MARK = (255, 30, 150)  # few thumbnails have it
TINT = 0.22
DIMMED = 0.3


def enlarged(source: bytes | Path, digest: bytes) -> bytes | None:
    """What the sketch shows, but sharp. None unless this is the very file that was judged."""
    if isinstance(source, Path):
        source = checked_file(source, MAX_PICTURE_BYTES).read_bytes()
    if hashlib.sha256(source).digest() != digest:
        return None
    whole, *_ = decode(source)
    pixels = content_box(whole).of(whole)
    return _jpeg(_fitted(pixels) if max(pixels.shape) > SIDE else pixels)


def overlaid(
    own: Fingerprint, other: Fingerprint, own_jpeg: bytes, other_jpeg: bytes
) -> bytes | None:
    """`own` laid in its place on `other`, with what differs outlined. None if nothing aligns."""
    if (matrix := aligned(own, other)) is None:
        return None
    sketches = open_sketch(own.sketch), open_sketch(other.sketch)
    top, ground = _fitted(read_sketch(own_jpeg)), _fitted(read_sketch(other_jpeg))
    size, to_ground = ground.shape[1::-1], _scaling(sketches[1], ground)
    to_canvas = to_ground @ matrix @ inverse(_scaling(sketches[0], top))
    covered = cv2.warpPerspective(np.full_like(top, 255), to_canvas, size) > 250
    canvas = np.where(covered, cv2.warpPerspective(top, to_canvas, size), ground * DIMMED)

    differs, to_other = _differences(*sketches, matrix)
    soft = cv2.GaussianBlur(cv2.warpPerspective(differs, to_ground @ to_other, size), (0, 0), 3)
    marked = soft > 127
    canvas[marked] = canvas[marked] * (1 - TINT) + np.array(MARK) * TINT
    outlines, _ = cv2.findContours(marked.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    pixels = canvas.astype(np.uint8)
    cv2.drawContours(pixels, outlines, -1, MARK, 2, cv2.LINE_AA)
    return _jpeg(pixels)


def _differences(own: Sketch, other: Sketch, matrix: Matrix) -> tuple[Pixels, Matrix]:
    """What verification takes as changed, and the map from that mask to the other's sketch."""
    overlap = Overlap(own, other, matrix)
    differs = overlap.inside & ~find_changes(overlap, False).untouched
    # An overlap is a cutting of the coarser sketch.
    in_own = abs(cv2.determinant(matrix[:2, :2])) > 1
    whole, cutting = (own.rgb, overlap.rgb[0]) if in_own else (other.rgb, overlap.rgb[1])
    _, _, (x, y), _ = cv2.minMaxLoc(cv2.matchTemplate(whole, cutting, cv2.TM_SQDIFF))
    shift = np.array([[1.0, 0, x], [0, 1, y], [0, 0, 1]])
    return differs.astype(np.uint8) * 255, matrix @ shift if in_own else shift


def _scaling(sketch: Sketch, pixels: Pixels) -> Matrix:
    height, width = pixels.shape[:2]
    return np.asarray(np.array([[width, 0, -0.5], [0, height, -0.5], [0, 0, 1]]) @ sketch.to_unit)


def _fitted(pixels: Pixels) -> Pixels:
    scale = SIDE / max(pixels.shape[:2])
    size = [max(1, round(side * scale)) for side in pixels.shape[1::-1]]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def _jpeg(pixels: Pixels) -> bytes:
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1].tobytes()
