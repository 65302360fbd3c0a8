"""The second look: what differs between two closer pictures, and of what kind it is."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from sameframe.fingerprint.model import open_session
from sameframe.matching.verify.changes import is_colourless
from sameframe.matching.verify.closer import CloserOverlap
from sameframe.matching.verify.lines import lengthens_a_line
from sameframe.matching.verify.overlap import NEIGHBOURS, Floats, Mask
from sameframe.media.decode import Pixels
from sameframe.schemas.evidence import DifferenceKind, Patch, SecondLook

MODEL_FILE = Path(__file__).with_name("closer.onnx")
# Fixed by the model's shape: it gives each cell the likelihood of each kind of difference.
CHANNELS = 8
CELL = 8  # pixels
SAME, FIRST_ADDS, SECOND_ADDS, CHARACTERS, WORDS, SCENE = KINDS = range(6)
OTHER_ORDER = [SAME, SECOND_ADDS, FIRST_ADDS, CHARACTERS, WORDS, SCENE]
REPLACEMENTS: tuple[DifferenceKind, ...] = "characters", "words", "scene"

# Chosen by judgement, not measured.
LEGIBLE_LEVELS = 22  # of `cell_changes`; the model is taught no replacement that is fainter
SURROUNDINGS = np.ones((11, 13), np.uint8)  # cells
UNSURE = 0.2, 0.97
HINTED = 0.002  # the least likelihood of other characters at which a line is looked for
LONGER_LINE = 0.85  # the likelihood that is given to what `lengthens_a_line` finds
CHARACTER_CELLS, LEAST_WEAR = 30, 10  # the largest spot that is one character; and grey levels
CLEAR_CHANGE, CLEAR_ODDS = 4, 3  # times the wear; and how much likelier that makes a replacement
FAINTEST = 0.15  # likelihood of a replacement; no tolerance heeds less
MOST_PATCHES = 4  # of replacements, and of each picture's additions
JOINED = np.ones((3, 5), np.uint8)  # cells this near are one patch, as the words of a line are
SURELY_ADDED = 0.9  # likelihood; the rim of one picture's overlay may look like the other's
OTHER_COLOUR = 40  # levels, in any of red, green and blue

_session = cache(lambda: open_session(MODEL_FILE))


def model_input(first: Pixels, second: Pixels) -> Pixels:
    """Both pictures, and their difference in grey: as it is, and as a magnitude."""
    greys = [cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) for rgb in (first, second)]
    signed = cv2.addWeighted(greys[0], 1.5, greys[1], -1.5, 128)
    size = cv2.convertScaleAbs(cv2.absdiff(*greys), None, 3)
    planes = np.empty((*size.shape, CHANNELS), np.uint8)
    cv2.mixChannels([first, second, signed, size], [planes], np.arange(CHANNELS).repeat(2).tolist())
    return planes


def second_look(overlap: CloserOverlap, flat: bool) -> SecondLook | None:
    """None if the two have too little in common to look at."""
    left, top, width, height = cv2.boundingRect(overlap.inside)
    if min(width, height) < CELL:
        return None
    box = np.s_[top : top + height, left : left + width]
    inside = overlap.inside[box]
    pair = overlap.toned(overlap.rgb[0][box]), overlap.rgb[1][box]
    first, second = (_in_whole_cells(cv2.copyTo(each, inside)) for each in pair)
    changes = cell_changes(first, second)
    likelihoods = _likelihoods(first, second, changes)
    _favour_clear_characters(likelihoods, changes)
    _find_longer_lines(first, second, likelihoods)
    cells = cv2.countNonZero(inside) / CELL**2

    def patch(kind: DifferenceKind, sure: float, where: Mask) -> Patch:
        x, y, across, down = (CELL * n for n in cv2.boundingRect(where.view(np.uint8)))
        areas = overlap.areas(left + x, top + y, left + x + across, top + y + down)
        share = min(1, int(np.count_nonzero(where)) / cells)
        return Patch(kind, round(sure, 3), round(share, 4), *areas)

    replaced = likelihoods[..., CHARACTERS:].sum(2)
    found = []
    for where in _groups(replaced > FAINTEST):
        kind = REPLACEMENTS[likelihoods[where][:, CHARACTERS:].sum(0).argmax()]
        sure = float(replaced[where].max())
        found.append(patch(kind, sure, where & (replaced > sure / 2)))
    patches = sorted(found, key=lambda each: -each.likelihood)[:MOST_PATCHES]

    sides = (FIRST_ADDS, SECOND_ADDS) if overlap.own_is_finer else (SECOND_ADDS, FIRST_ADDS)
    one_sided: tuple[DifferenceKind, ...] = "added", "missing"
    for kind, side in zip(one_sided, sides, strict=True):
        added = likelihoods[..., side]
        groups = [g for g in _groups(added > 0.5) if added[g].max() >= SURELY_ADDED]
        groups.sort(key=lambda where: -int(np.count_nonzero(where)))
        patches += [patch(kind, float(added[g].max()), g) for g in groups[:MOST_PATCHES]]
    if not flat:
        return SecondLook(tuple(patches))
    return SecondLook(tuple(patches), _recoloured_share(overlap), round(overlap.whole_cover, 3))


def _in_whole_cells(pixels: Pixels) -> Pixels:
    below, beside = (-side % CELL for side in pixels.shape[:2])
    return cv2.copyMakeBorder(pixels, 0, below, 0, beside, cv2.BORDER_REPLICATE)


def cell_changes(first: Pixels, second: Pixels) -> Floats:
    """The greatest change of grey in each cell, leaving out noise and broad changes of tone."""
    greys = [cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) for rgb in (first, second)]
    difference = cv2.subtract(greys[0], greys[1], dtype=cv2.CV_32F)
    change = cv2.absdiff(cv2.GaussianBlur(difference, (5, 5), 1), cv2.blur(difference, (21, 21)))
    return np.asarray(cv2.dilate(change, np.ones((CELL, CELL), np.uint8), anchor=(0, 0)))[
        ::CELL, ::CELL
    ]


def _likelihoods(first: Pixels, second: Pixels, changes: Floats) -> Floats:
    """The model is shown only the surroundings of the cells that have changed."""
    likelihoods = np.zeros((*changes.shape, len(KINDS)), np.float32)
    changed = cv2.dilate((changes >= LEGIBLE_LEVELS).view(np.uint8), SURROUNDINGS)
    boxes = cv2.connectedComponentsWithStats(changed)[2][1:, :4]
    if boxes[:, 2] @ boxes[:, 3] > changed.size:  # they lie within one another
        boxes = np.array([cv2.boundingRect(changed)])
    for left, top, across, down in boxes.tolist():
        box = np.s_[top * CELL : (top + down) * CELL, left * CELL : (left + across) * CELL]
        found = _answer(first[box], second[box])
        # Where it is unsure, it is asked again, of the pair mirrored and in the other order.
        if UNSURE[0] < found[..., CHARACTERS:].sum(2).max() < UNSURE[1]:
            again = _answer(cv2.flip(second[box], 1), cv2.flip(first[box], 1))
            found = (found + again[:, ::-1, OTHER_ORDER]) / 2
        likelihoods[top : top + down, left : left + across] = found
    return likelihoods


def _answer(first: Pixels, second: Pixels) -> Floats:
    logits = _session().run(None, {"pair": model_input(first, second)[None]})[0][0]
    odds = np.exp(logits - logits.max(2, keepdims=True))
    return np.asarray(odds / odds.sum(2, keepdims=True))


def _favour_clear_characters(likelihoods: Floats, changes: Floats) -> None:
    """An 8 is a 3 with two strokes added, so the model is in two minds about such a spot.

    It cannot see that the rest of the pair is clean, which leaves little doubt.
    """
    differs = likelihoods[..., FIRST_ADDS:].sum(2) > FAINTEST
    quiet = changes[cv2.dilate(differs.view(np.uint8), NEIGHBOURS) == 0]
    spots = [where for where in _groups(differs) if np.count_nonzero(where) <= CHARACTER_CELLS]
    if not (spots and quiet.size):
        return
    wear = max(LEAST_WEAR, float(np.percentile(quiet, 99)))
    for where in spots:
        if changes[where].max() >= CLEAR_CHANGE * wear:
            likelihoods[where, CHARACTERS] *= CLEAR_ODDS
            likelihoods[where] /= likelihoods[where].sum(1, keepdims=True)


def _find_longer_lines(first: Pixels, second: Pixels, likelihoods: Floats) -> None:
    """Marks as other characters each addition that only lengthens a line which both have."""
    for where in _groups(likelihoods[..., FIRST_ADDS:].sum(2) > 0.5):
        x, y, across, down = (CELL * n for n in cv2.boundingRect(where.view(np.uint8)))
        box = np.s_[max(0, y - 4) : y + down + 4, max(0, x - 4) : x + across + 4]
        mean = likelihoods[where].mean(0)
        if mean[CHARACTERS:].sum() > UNSURE[1]:
            continue
        pair = (first, second) if mean[FIRST_ADDS] > mean[SECOND_ADDS] else (second, first)
        if mean[CHARACTERS] > HINTED and lengthens_a_line(*pair, box):
            likelihoods[where] *= 1 - LONGER_LINE
            likelihoods[where, CHARACTERS] += LONGER_LINE


def _groups(cells: Mask) -> Iterator[Mask]:
    count, labels = cv2.connectedComponents(cv2.dilate(cells.view(np.uint8), JOINED))
    return (cells & (labels == label) for label in range(1, count))


def _recoloured_share(overlap: CloserOverlap) -> float:
    """Edges and fine print are left out, which a blur or JPEG may change as much."""
    fine, coarse, whole = (
        np.ascontiguousarray(x[1::3, 1::3]) for x in (*overlap.rgb, overlap.whole)
    )
    pair = [overlap.toned(fine), coarse]
    if any(is_colourless(each) for each in (fine, coarse)):
        pair = [cv2.cvtColor(cv2.cvtColor(x, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB) for x in pair]
    alike = cv2.inRange(cv2.absdiff(*pair), (0, 0, 0), (OTHER_COLOUR,) * 3)
    unlike = cv2.morphologyEx(cv2.bitwise_not(alike), cv2.MORPH_OPEN, NEIGHBOURS)
    return round(cv2.mean(unlike, whole)[0] / 255, 4)
