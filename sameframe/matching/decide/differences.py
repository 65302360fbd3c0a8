"""Which of the differences that the second look found keep an upload visible.

Something added to one picture leaves it a copy. Its own content in one place does not.
"""

from typing import Literal

from sameframe.schemas.causes import MatchReason
from sameframe.schemas.evidence import Comparison, Patch, SecondLook
from sameframe.schemas.policy import Thresholds
from sameframe.schemas.verdict import Difference

# What else says that two uploads are one video. The more does, the more their pictures may differ.
Support = Literal[
    "none",
    "duration",  # their running times agree
    "channels",  # and they are from two channels, each of which has its own subtitles and logo
    "motion",  # their footage moves alike, and nothing says that they are from one channel
]

# Chosen by judgement, not measured.
MARGIN = 0.3  # of the height, at the top and the bottom, where subtitles, logos and banners go
SPECK = 0.001  # of the overlap

_REPLACED = {
    "characters": "a number or a few letters differ",
    "words": "each has its own words or logo in one place",
    "scene": "each has its own person or scene in one place",
}


def look_doubt(
    comparison: Comparison, look: SecondLook, support: Support, limits: Thresholds
) -> MatchReason | None:
    for patch in replacements(look, limits):
        if not _is_excused(patch, support):
            return MatchReason("content_swapped", _REPLACED[patch.kind])
    added, missing = ([p for p in look.patches if p.kind == kind] for kind in ("added", "missing"))
    lesser = min(sum(patch.share for patch in each) for each in (added, missing))
    if support == "none" and lesser > limits.own_additions:
        return MatchReason("own_additions", "each has something that the other lacks")
    if support == "motion" or look.whole_cover is None or look.recoloured_share is None:
        return None
    # Stripes and stars are shared by chance, and an emblem is all that tells two flags apart.
    if (
        min(comparison.own_cover, comparison.other_cover) < limits.flat_cover
        or look.whole_cover < limits.inner_cover
        or look.recoloured_share > limits.flat_recoloured
        or not all(is_marginal(patch) or patch.share < SPECK for patch in added + missing)
    ):
        return MatchReason("graphic_differs", "the graphics do not agree over the whole of both")
    return None


def _is_excused(patch: Patch, support: Support) -> bool:
    if support == "motion":  # two frames are seldom of the very same instant
        return patch.kind == "scene" or is_marginal(patch)
    return support == "channels" and patch.kind == "words" and is_marginal(patch)


def replacements(look: SecondLook, limits: Thresholds) -> list[Patch]:
    return [p for p in look.patches if p.is_replacement and p.likelihood > limits.replaced]


def is_marginal(patch: Patch) -> bool:
    """In either picture, since one may be cropped, or stand between bars."""
    return any(
        not MARGIN < (top + bottom) / 2 < 1 - MARGIN and bottom - top <= MARGIN
        for _, top, _, bottom in (patch.area, patch.other_area)
    )


def differences(comparison: Comparison, limits: Thresholds) -> tuple[Difference, ...]:
    """Those that count, for a match to show."""
    if not (look := comparison.look):
        return ()
    patches = *replacements(look, limits), *(p for p in look.patches if not p.is_replacement)
    return tuple(Difference(patch.kind, patch.area, patch.other_area) for patch in patches)


def replacement_likelihood(comparison: Comparison) -> float:
    if not (look := comparison.look):
        return comparison.swapped or 0
    return max((patch.likelihood for patch in look.patches if patch.is_replacement), default=0)
