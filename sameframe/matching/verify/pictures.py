"""Verify one pair, by the cheapest means that settles it. The result depends on the pair alone."""

from functools import lru_cache
from typing import Literal

import numpy as np

from sameframe.fingerprint.orientation import RELATIVE
from sameframe.fingerprint.sketch import SKETCH_PIXELS
from sameframe.matching.distances import CODE_BYTES, ZOOM_BITS, distance
from sameframe.matching.verify.align import (
    Geometry,
    by_keypoints,
    by_sliding,
    placed,
    read_geometry,
    tracked,
)
from sameframe.matching.verify.changes import compare_colour, find_changes
from sameframe.matching.verify.closer import CloserOverlap
from sameframe.matching.verify.differences import second_look
from sameframe.matching.verify.layouts import Placement, place_one
from sameframe.matching.verify.overlap import Matrix, Overlap, Sketch, inverse, open_sketch, share
from sameframe.schemas.evidence import Comparison, Edit
from sameframe.schemas.fingerprint import CODE_BITS, PLAIN_SHARE, Fingerprint
from sameframe.schemas.policy import KNOTS, Policy, thresholds

ZONE_STEP_S, FARTHEST_ZONES_S = 15 * 60, 26 * 3600
LOOSEST = thresholds(Policy(KNOTS[-1]))

# Codes this close are worth a search for keypoints. Measured: it spares nearly every stranger, and
# loses under 1 copy in 1,000. On which pictures is not recorded.
KEYPOINT_BITS = 56

# Chosen by judgement, not measured.
EXACT = 0.985  # fidelity at which the placement needs no refining
ALIGNED = 0.6  # agreement at which no better alignment is looked for
UNRELATED = 0.35  # agreement below which nothing more is measured
FEW_EDGES, FAINT_VARIANCE = 0.06, 8.0**2  # with less of either, a picture has little in it
ROTATED_SCORE, ROTATED_BITS = 60, 101  # where rotations of over 15 degrees lie
ZOOM_MARGIN = 1.1  # a small crop is looked for unless its zoom is this much farther than its code
OVERLAID = 0.001  # the share that must plainly differ, for the edit "overlaid"
UNBLURRED_SOFTENINGS = 2  # more than these make the edit "blurred"


def aligned(own: Fingerprint, other: Fingerprint) -> Matrix | None:
    overlap = overlap_of(own, other, "if close")
    return overlap.matrix if overlap else None


def verify_pair(own: Fingerprint, other: Fingerprint, thorough: bool = False) -> Comparison | None:
    """`thorough` always allows the search for keypoints, which costs more than all the rest."""
    if own.digest == other.digest:
        return _identical(own)
    sketches = open_sketch(own.sketch), open_sketch(other.sketch)
    overlap = overlap_of(own, other, "always" if thorough else "if close")
    if overlap is None or overlap.agreement < UNRELATED:
        return None
    bare = share(~(overlap.textured[0] & overlap.textured[1]), overlap.inside)
    ground = min(bare, max(own.plain_share, other.plain_share))
    plain = ground >= PLAIN_SHARE or _is_faint(own, other)
    geometry = read_geometry(own, other, sketches, overlap.matrix)
    look = None
    if own.closer and other.closer and _might_be_hidden(overlap, geometry):
        look = second_look(CloserOverlap(own, other, overlap.matrix), own.flat and other.flat)
    changes = find_changes(overlap, plain, look_for_swaps=look is None)
    colour = compare_colour(overlap, changes.untouched, plain)
    shown: dict[Edit, bool] = {
        "overlaid": changes.changed > OVERLAID,
        "greyed": colour.greyed,
        "graded": changes.graded and not colour.greyed,
        "blurred": overlap.softened > UNBLURRED_SOFTENINGS,
    }
    return Comparison(
        identical=False,
        agreement=round(overlap.agreement, 3),
        mutual=round(min(overlap.kept), 3),
        clarity=round(changes.clarity, 3),
        fidelity=round(overlap.fidelity, 3),
        detail=round(overlap.shared_pixels / SKETCH_PIXELS, 3),
        own_cover=round(geometry.own_cover, 3),
        other_cover=round(geometry.other_cover, 3),
        plain=plain,
        changed=round(changes.changed, 4),
        changed_middle=round(changes.middle, 3),
        swapped=changes.swapped and round(changes.swapped, 3),
        contrast=round(changes.contrast, 3),
        hue_shift=colour.hue_shift and round(colour.hue_shift, 1),
        recoloured=colour.recoloured and round(colour.recoloured, 1),
        edits=(*geometry.edits, *(edit for edit, found in shown.items() if found)),
        area=geometry.area,
        look=look,
        seconds_apart=_seconds_apart(own.taken_at, other.taken_at),
    )


def _might_be_hidden(overlap: Overlap, geometry: Geometry) -> bool:
    """At any tolerance, by the figures as they are rounded and stored."""
    outer, inner = sorted([geometry.own_cover, geometry.other_cover])
    return (
        round(overlap.agreement, 3) >= LOOSEST.agreement
        and round(min(overlap.kept), 3) >= LOOSEST.mutual
        and round(inner, 3) >= LOOSEST.inner_cover
        and round(outer, 3) >= LOOSEST.outer_cover
    )


def _seconds_apart(own: float | None, other: float | None) -> float | None:
    """An export may drop the fraction of a second, or move the time to another zone."""
    if own is None or other is None:
        return None
    if own.is_integer() or other.is_integer():
        own, other = own // 1, other // 1
    apart = round(abs(own - other), 2)
    return 0 if apart <= FARTHEST_ZONES_S and apart % ZONE_STEP_S == 0 else apart


def _is_faint(*pictures: Fingerprint) -> bool:
    return all(p.edge_density < FEW_EDGES or p.variance < FAINT_VARIANCE for p in pictures)


@lru_cache(16)  # a video's verified pairs are asked for again
def overlap_of(
    own: Fingerprint, other: Fingerprint, keypoints: Literal["never", "if close", "always"]
) -> Overlap | None:
    placement = place_one(own.layout, other.layout)
    sketches = open_sketch(own.sketch), open_sketch(other.sketch)
    # Keypoints are for a pair that is close, or that may be rotated. Products on white are all
    # close, and have few keypoints.
    close = (bits := distance(own.code, other.code)) <= KEYPOINT_BITS
    rotated = own.askew != other.askew and placement.score < ROTATED_SCORE and bits < ROTATED_BITS
    likely = (close or rotated) and not (own.is_plain and other.is_plain)
    thorough = keypoints == "always" or (keypoints == "if close" and likely)
    within, around = _zoom_bits(own, other), _zoom_bits(other, own)
    zoomed = min(within, around) <= min(bits * ZOOM_MARGIN, ZOOM_BITS)
    small = int(around < within) if zoomed else None
    return _best_overlap(*sketches, placement, thorough, small)


def _zoom_bits(crop: Fingerprint, whole: Fingerprint) -> int:
    starts = range(0, len(whole.zooms), CODE_BYTES)
    windows = (whole.zooms[start : start + CODE_BYTES] for start in starts)
    return min((distance(crop.code, window) for window in windows), default=CODE_BITS)


def _best_overlap(
    own: Sketch, other: Sketch, placement: Placement, thorough: bool, small: int | None
) -> Overlap | None:
    """`small` says which of the two, if either, looks like a small crop of the other."""

    def refined(matrix: Matrix | None) -> Overlap | None:
        matrix = None if matrix is None else tracked(own, other, matrix)
        return None if matrix is None else Overlap(own, other, matrix)

    rough = placed(own, other, placement)
    found = []
    if placement.is_whole and sorted(own.grey.shape) == sorted(other.grey.shape):
        found.append(as_placed := Overlap(own, other, rough))
        if as_placed.fidelity >= EXACT and as_placed.agreement >= ALIGNED:
            return as_placed
    if small is not None:
        ways = {0, placement.way if small == 0 else int(RELATIVE[placement.way, 0])}
        slid = by_sliding(other, own, ways) if small else by_sliding(own, other, ways)
        found += filter(None, [refined(inverse(slid) if small and slid is not None else slid)])
    if small is None or all(overlap.agreement < ALIGNED for overlap in found):
        found += filter(None, [refined(rough)])
    guess = placement.way >= 4
    for mirrored in (guess, not guess) if thorough else ():
        if all(overlap.agreement < ALIGNED for overlap in found):
            found += filter(None, [refined(by_keypoints(own, other, mirrored))])
    return max(found, key=lambda overlap: overlap.agreement + overlap.fidelity, default=None)


@lru_cache(16)  # many copies of one file ask again and again
def _identical(picture: Fingerprint) -> Comparison:
    sketch = open_sketch(picture.sketch)
    return Comparison(
        identical=True,
        agreement=1,
        mutual=1,
        clarity=1,
        fidelity=1,
        detail=round(Overlap(sketch, sketch, np.eye(3)).shared_pixels / SKETCH_PIXELS, 3),
        own_cover=1,
        other_cover=1,
        plain=picture.is_plain or _is_faint(picture),
        changed=0,
        changed_middle=0,
        swapped=None,
        contrast=1,
        hue_shift=0,
        recoloured=0,
        edits=(),
        area=(0, 0, 1, 1),
    )
