"""Paint one picture over another, for a person to see what differs."""

import cv2
import numpy as np

from sameframe.matching.decide.differences import differences
from sameframe.matching.verify.changes import find_changes
from sameframe.matching.verify.closer import Closer
from sameframe.matching.verify.overlap import Matrix, Overlap, Sketch, inverse
from sameframe.matching.verify.pictures import aligned, verify_pair
from sameframe.media.decode import Pixels
from sameframe.schemas.fingerprint import Fingerprint
from sameframe.schemas.policy import DEFAULT_POLICY, thresholds

SIDE = 640
QUALITY = 84
MARK = (255, 30, 150)  # few thumbnails have it
TINT = 0.22
DIMMED = 0.3


def overlaid(own: Fingerprint, other: Fingerprint) -> bytes | None:
    """`own` laid in its place on `other`, with what differs outlined. None if nothing aligns."""
    if (matrix := aligned(own, other)) is None:
        return None
    ours, theirs = Closer(own), Closer(other)
    top, ground = _fitted(ours.picture.rgb), _fitted(theirs.picture.rgb)
    size, to_ground = ground.shape[1::-1], _scaling(theirs.picture, ground) @ theirs.from_sketch
    to_canvas = to_ground @ matrix @ inverse(_scaling(ours.picture, top) @ ours.from_sketch)
    covered = cv2.warpPerspective(np.full_like(top, 255), to_canvas, size) > 250
    canvas = np.where(covered, cv2.warpPerspective(top, to_canvas, size), ground * DIMMED)

    if (comparison := verify_pair(own, other)) and comparison.look:
        marked = np.zeros(size[::-1], bool)
        for difference in differences(comparison, thresholds(DEFAULT_POLICY)):
            left, above, right, below = np.multiply(difference.other_area, size * 2).astype(int)
            marked[above:below, left:right] = True
    else:
        differs, to_other = _differences(ours.sketch, theirs.sketch, matrix)
        warped = cv2.warpPerspective(differs, to_ground @ to_other, size)
        marked = cv2.GaussianBlur(warped, (0, 0), 3) > 127
    canvas[marked] = canvas[marked] * (1 - TINT) + np.array(MARK) * TINT
    outlines, _ = cv2.findContours(marked.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    pixels = canvas.astype(np.uint8)
    cv2.drawContours(pixels, outlines, -1, MARK, 2, cv2.LINE_AA)
    return _jpeg(pixels)


def _differences(own: Sketch, other: Sketch, matrix: Matrix) -> tuple[Pixels, Matrix]:
    """Without a second look: what the sketches show as changed, and its map to the other's."""
    overlap = Overlap(own, other, matrix)
    differs = overlap.inside & ~find_changes(overlap, False, look_for_swaps=False).untouched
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
