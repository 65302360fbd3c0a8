"""Whether two aligned pictures differ in colour by more than grading explains."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from sameframe.matching.overlap import Mask, Overlap
from sameframe.matching.sketches import NEIGHBOURS, Floats

Chroma = NDArray[np.complex64]  # Cb + i Cr, so that a shift of hue is a product

STEP = 3  # a sketch holds no finer colour than this, in pixels
GREY = 3.5  # chroma that JPEG leaves in a grey picture
SEPIA_HUE, SEPIA_SPREAD, SEPIA_MOST = np.exp(2.5j), 0.3, 45
WORST_SHARE = 0.04
FEWEST_SAMPLES = 8
BLEED = 0.1
HUE_SLACK = 0.15  # of a colour's strength; grading clips one channel before another


class Colour(NamedTuple):
    hue_shift: float | None
    recoloured: float | None
    greyed: bool  # the upload has lost colour that the other has


def compare_colour(overlap: Overlap, untouched: Mask, plain: bool) -> Colour:
    planes = [_chroma(rgb) for rgb in overlap.rgb]
    # A plain ground is left out, or it would outvote the product that stands on it.
    subject = (overlap.textured[0] & overlap.textured[1])[1::STEP, 1::STEP]
    if plain:  # a drawn product can be one flat colour inside its outline
        subject = subject | (np.minimum(*map(np.abs, planes)) > 2 * GREY)
    clear = cv2.erode((untouched & overlap.agrees).view(np.uint8), NEIGHBOURS, borderValue=0)
    subject = subject & (clear[1::STEP, 1::STEP] > 0)
    if np.count_nonzero(subject) < FEWEST_SAMPLES:
        return Colour(None, None, greyed=False)
    own, other = (plane[subject] for plane in planes)
    shift, misfit = _misfit(own, other, np.minimum(*map(_bleed, planes))[subject])
    tones = _tone(own), _tone(other)
    if tones[0] != tones[1] and (misfit > GREY or shift > 20 or min(tones) == 0):
        return Colour(None, None, greyed=tones[0] < tones[1])
    return Colour(shift, misfit, greyed=False)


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
    return 1 if _worst(off) < GREY and warm.real.mean() > 5 and warm.real.max() < SEPIA_MOST else 2


def _misfit(own: Chroma, other: Chroma, bleed: Floats) -> tuple[float, float]:
    """The shift of hue, and what is left once that, saturation and a cast are allowed for."""
    a, b = own - own.mean(), other - other.mean()
    power = [float(np.vdot(x, x).real) / len(x) + 4 for x in (a, b)]
    product = complex(np.vdot(b, a)) / len(a) + 8  # faint colours have no hue to speak of
    gain = (power[0] / power[1]) ** 0.25
    a, b = a / gain, b * (gain * product / abs(product))
    left = np.abs(a - b) - HUE_SLACK * np.maximum(np.abs(own), np.abs(other)) - bleed
    return abs(float(np.angle(product, deg=True))), max(0.0, _worst(left))


def _worst(values: Floats) -> float:
    place = int(len(values) * (1 - WORST_SHARE))
    return float(np.partition(values, place)[place])
