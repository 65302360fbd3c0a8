"""What plainly differs between two aligned pictures: overlays, swaps and colours."""

from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from sameframe.fingerprint.model import open_session
from sameframe.matching.verify.overlap import NEIGHBOURS, Floats, Mask, Overlap, share
from sameframe.media.decode import Pixels

MODEL_FILE = Path(__file__).with_name("swaps.onnx")
# Fixed by the model's shape.
CHANNELS = 8
STRIDE = 8  # pixels to a cell of the answer

_session = cache(lambda: open_session(MODEL_FILE))
Chroma = NDArray[np.complex64]  # Cb + i Cr, so that a shift of hue is a product

# What counts as a change. Chosen by judgement, not measured.
# `test_episodes_stay_visible` depends on the first two.
PLAIN_LEVELS = 36  # a difference of grey that no re-encoding makes
FAINT_LEVELS = 14  # the same, in a picture with little contrast
LEVELS_A_SPREAD = 1.2  # between those two, it follows the picture's standard deviation
SLOPE_SLACK = 0.45  # pixels of misalignment that are forgiven along an edge
FEWEST_PIXELS = 4
NEARBY = np.ones((9, 9), np.uint8)  # how far a change disturbs the windows around it
MIDDLE = 0.25  # the margin, on each side, around the middle
GRADED_LEVELS = 8
SPOTLESS = 0.995  # agreement above which nothing can have been swapped

# What counts as another colour. Chosen by judgement, not measured.
STEP = 3  # a sketch holds no finer colour than this, in pixels
GREY = 3.5  # chroma that JPEG leaves in a grey picture
COLOURED = 2 * GREY  # chroma that is no part of a plain ground
SEPIA_HUE, SEPIA_SPREAD = np.exp(2.5j), 0.3
SEPIA_LEAST, SEPIA_MOST = 5, 45  # chroma along that hue: on average, and anywhere
TONED_DEGREES = 20  # a shift of hue that, between sepia and colour, means the colour was lost
WORST_SHARE = 0.04
FEWEST_SAMPLES = 8
BLEED = 0.1
HUE_SLACK = 0.15  # of a colour's strength; grading clips one channel before another
POWER_FLOOR, HUE_FLOOR = 4, 8  # squared chroma; faint colours have no hue to speak of


def model_input(own: Pixels, other: Pixels) -> Pixels:
    """Both pictures, and where each pixel is: subtitles and corner cameras are known by place."""
    height, width = own.shape[:2]
    across, down = _steps(-255.4, width)[None], _steps(0, height)[:, None]
    halves = [cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA) for rgb in (own, other)]
    halves[0][..., 3], halves[1][..., 3] = across, down
    return np.concatenate([half.view(np.uint32) for half in halves], 2).view(np.uint8)


@lru_cache(512)
def _steps(first: float, count: int) -> Pixels:
    return np.abs(np.linspace(first, 255.4, count)).astype(np.uint8)


def swap_likelihood(own: Pixels, other: Pixels) -> float:
    """From 0 to 1, at the likeliest spot. Either order of the pair gives the same answer."""
    pair = np.stack([model_input(own, other), model_input(other, own)])
    logit = _session().run(None, {"pair": pair})[0].mean(0).max()
    return float(0.5 + 0.5 * np.tanh(logit / 2))


class Changes(NamedTuple):
    """Where and how much two aligned pictures differ in grey; see `Comparison`."""

    changed: float
    middle: float
    clarity: float
    swapped: float | None
    contrast: float
    graded: bool
    untouched: Mask  # clear of anything laid on top


def find_changes(overlap: Overlap, plain: bool, *, look_for_swaps: bool) -> Changes:
    same = (overlap.agrees & overlap.inside).view(np.uint8)
    (own_mean, own_spread), (other_mean, other_spread) = (
        [value.item() for value in cv2.meanStdDev(grey, mask=same)] for grey in overlap.grey
    )
    gain = (own_spread + 1) / (other_spread + 1)
    offset = own_mean - other_mean * gain
    residual = np.abs(overlap.grey[0] - (overlap.grey[1] * gain + offset))
    slope = np.sqrt(np.minimum(overlap.steepness[0], overlap.steepness[1] * gain**2))
    levels = min(PLAIN_LEVELS * gain**0.5, max(FAINT_LEVELS, own_spread * LEVELS_A_SPREAD))
    differs = (residual > levels + SLOPE_SLACK * slope) & overlap.inside
    changed = differs & ~overlap.agrees
    if np.count_nonzero(changed) < FEWEST_PIXELS:
        changed[:] = False
    away = cv2.dilate(changed.view(np.uint8), NEARBY) == 0

    swapped = None
    if look_for_swaps and (changed.any() or (plain and overlap.agreement < SPOTLESS)):
        own, other = overlap.rgb
        other = cv2.addWeighted(other, gain, other, 0, offset)
        cv2.copyTo(own, (~overlap.inside).view(np.uint8), other)
        swapped = swap_likelihood(own, other)
    rows, columns = (round(side * MIDDLE) for side in changed.shape)
    middle = np.s_[rows : -rows or None, columns : -columns or None]
    return Changes(
        changed=share(changed, overlap.inside),
        middle=share(changed[middle], overlap.inside[middle]),
        clarity=max(share(overlap.agrees, textured & away) for textured in overlap.textured),
        swapped=swapped,
        contrast=min(gain, 1 / gain),
        graded=abs(own_mean - other_mean) + abs(own_spread - other_spread) > GRADED_LEVELS,
        # The flat inside of a banner agrees with a flat sky, but it differs.
        untouched=away & overlap.inside & (~differs | ~changed.any()),
    )


class Colour(NamedTuple):
    """How the colours of two aligned pictures differ; see `Comparison`."""

    hue_shift: float | None
    recoloured: float | None
    greyed: bool  # the upload has lost colour that the other has


def compare_colour(overlap: Overlap, untouched: Mask, plain: bool) -> Colour:
    planes = [_chroma(rgb) for rgb in overlap.rgb]
    # A plain ground is left out, or it would outvote the product that stands on it.
    subject = (overlap.textured[0] & overlap.textured[1])[1::STEP, 1::STEP]
    if plain:  # a drawn product can be one flat colour inside its outline
        subject = subject | (np.minimum(*map(np.abs, planes)) > COLOURED)
    clear = cv2.erode((untouched & overlap.agrees).view(np.uint8), NEIGHBOURS, borderValue=0)
    subject = subject & (clear[1::STEP, 1::STEP] > 0)
    if np.count_nonzero(subject) < FEWEST_SAMPLES:
        return Colour(None, None, greyed=False)
    own, other = (plane[subject] for plane in planes)
    shift, misfit = _misfit(own, other, np.minimum(*map(_bleed, planes))[subject])
    tones = _tone(own), _tone(other)
    if tones[0] != tones[1] and (misfit > GREY or shift > TONED_DEGREES or min(tones) == 0):
        return Colour(None, None, greyed=tones[0] < tones[1])
    return Colour(shift, misfit, greyed=False)


def is_colourless(rgb: Pixels) -> bool:
    """Grey or sepia."""
    return min(rgb.shape[:2]) >= STEP and _tone(_chroma(rgb).ravel()) < 2


def _bleed(chroma: Chroma) -> Floats:
    """JPEG smears colour across edges, by a share of the step there."""
    parts = chroma[..., None].view(np.float32)
    step = cv2.morphologyEx(parts, cv2.MORPH_GRADIENT, NEIGHBOURS)
    return np.asarray(BLEED * (step[..., 0] + step[..., 1]), np.float32)


def _chroma(rgb: NDArray[np.uint8]) -> Chroma:
    ycc = cv2.blur(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb), (STEP, STEP))[1::STEP, 1::STEP]
    return (ycc[..., :0:-1].astype(np.float32, order="C") - 128).view(np.complex64)[..., 0]


def _tone(chroma: Chroma) -> int:
    """0 for grey, 1 for sepia, and 2 for colour."""
    if _worst(np.abs(chroma)) < GREY:
        return 0
    warm = chroma * SEPIA_HUE.conjugate()
    off = np.abs(warm.imag) - SEPIA_SPREAD * warm.real
    sepia = _worst(off) < GREY and warm.real.mean() > SEPIA_LEAST and warm.real.max() < SEPIA_MOST
    return 1 if sepia else 2


def _misfit(own: Chroma, other: Chroma, bleed: Floats) -> tuple[float, float]:
    """The shift of hue, and what is left once that, saturation and a cast are allowed for."""
    a, b = own - own.mean(), other - other.mean()
    power = [float(np.vdot(x, x).real) / len(x) + POWER_FLOOR for x in (a, b)]
    product = complex(np.vdot(b, a)) / len(a) + HUE_FLOOR
    gain = (power[0] / power[1]) ** 0.25
    a, b = a / gain, b * (gain * product / abs(product))
    left = np.abs(a - b) - HUE_SLACK * np.maximum(np.abs(own), np.abs(other)) - bleed
    return abs(float(np.angle(product, deg=True))), max(0.0, _worst(left))


def _worst(values: Floats) -> float:
    place = int(len(values) * (1 - WORST_SHARE))
    return float(np.partition(values, place)[place])
