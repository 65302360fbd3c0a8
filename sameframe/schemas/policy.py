"""What counts as the same: the tolerance dial, every threshold on it, and the exceptions."""

import math
import re
from bisect import bisect_left
from typing import Annotated, Literal, NamedTuple, get_args, get_type_hints

from msgspec import Struct

from sameframe.schemas.errors import InputError

PRESETS = {"exact": 0.0, "default": 10.0, "search": 25.0, "licence": 50.0}
KNOTS = (0, 4, 10, 25, 50)


Kind = Literal["mirrored", "turned", "cropped", "overlaid", "inset", "clip"]
Treatment = Literal["duplicate", "related", "ignored"]


class Policy(Struct, frozen=True, omit_defaults=True):
    """What a library counts as a copy: a tolerance, and any exceptions to it."""

    tolerance: float
    overrides: dict[str, float] = {}  # single thresholds, by name
    edits: dict[Kind, Treatment] = {}  # what a copy with that edit is; a clip is related by default
    never_hide: tuple[str, ...] = ()  # channels
    public_hosts: tuple[str, ...] = ()  # whose addresses feeds publish, however random their paths

    def __post_init__(self) -> None:
        if not KNOTS[0] <= self.tolerance <= KNOTS[-1]:
            raise InputError(f"the tolerance runs from 0 to 50, and {self.tolerance:g} is outside")
        for host in self.public_hosts:
            if (
                not re.fullmatch(r"[\w.-]+|[\da-f]*:[\da-f]*:[\da-f:]*", host)
                or host != host.lower()
            ):
                raise InputError(f"write a public host like cdn.example, not {host!r:.60}")
        for name, value in self.overrides.items():
            if name not in Thresholds._fields or not math.isfinite(value):
                names = ", ".join(Thresholds._fields)
                raise InputError(f"cannot set {name} to {value}; the thresholds are {names}")
        for kind, treatment in self.edits.items():
            if kind not in get_args(Kind) or treatment not in get_args(Treatment):
                kinds, ways = (", ".join(get_args(choices)) for choices in (Kind, Treatment))
                raise InputError(
                    f"cannot treat {kind} as {treatment}; each of {kinds} may be {ways}"
                )


def policy_for(tolerance: float | str) -> Policy:
    """From a number or a preset's name."""
    name = str(tolerance).lower().replace("license", "licence")
    try:
        return Policy(PRESETS[name] if name in PRESETS else float(tolerance))
    except ValueError:
        presets = ", ".join(PRESETS)
        raise InputError(f"the tolerance is 0 to 50 or one of {presets}; not {name!r}") from None


class Thresholds(NamedTuple):
    """Each with its value at the KNOTS; between them it runs straight.

    The values at 10 were chosen on labelled streams of real thumbnails, photographs and catalogue
    shots (docs/internals/accuracy.md). Past 25 nothing more is hidden: the rest of the dial links
    more doubtful matches, for a person to look at.
    """

    # To hide an upload: see `Comparison` for what each measures.
    agreement: Annotated[float, (0.97, 0.85, 0.68, 0.62, 0.62)]
    mutual: Annotated[float, (0.95, 0.8, 0.5, 0.45, 0.45)]
    clarity: Annotated[float, (0.97, 0.94, 0.86, 0.82, 0.82)]
    fidelity: Annotated[float, (0.94, 0.92, 0.88, 0.87, 0.87)]
    detail: Annotated[float, (0.06, 0.05, 0.04, 0.03, 0.03)]
    inner_cover: Annotated[float, (0.96, 0.92, 0.8, 0.75, 0.75)]  # of the more covered picture
    outer_cover: Annotated[float, (0.94, 0.7, 0.27, 0.22, 0.22)]  # 9:16 of 16:9 keeps 0.32
    changed: Annotated[float, (0, 0.05, 0.26, 0.3, 0.3)]
    changed_middle: Annotated[float, (0, 0.02, 0.3, 0.35, 0.35)]
    reframed_middle: Annotated[float, (0, 0.01, 0.06, 0.08, 0.08)]  # in a crop or an inset
    fragment_agreement: Annotated[float, (0.97, 0.95, 0.9, 0.88, 0.88)]
    swapped: Annotated[float, (0.3, 0.4, 0.5, 0.7, 0.7)]
    # The second look, which takes the place of `swapped`: see `Patch`.
    replaced: Annotated[float, (0.2, 0.35, 0.5, 0.8, 0.8)]  # likelihood
    own_additions: Annotated[float, (0, 0.005, 0.02, 0.05, 0.05)]  # that each of the two may have
    flat_cover: Annotated[float, (0.96, 0.85, 0.7, 0.65, 0.65)]  # of both flat graphics
    flat_recoloured: Annotated[float, (0, 0.01, 0.03, 0.05, 0.05)]
    hue_shift: Annotated[float, (8, 15, 35, 50, 50)]
    recoloured: Annotated[float, (10, 14, 20, 26, 26)]
    # Two products on white share their outline and their ground, so the rest must be closer.
    # Any looser than the default, these hide other shoes.
    plain_agreement: Annotated[float, (0.97, 0.85, 0.75, 0.75, 0.75)]
    plain_clarity: Annotated[float, (0.98, 0.97, 0.94, 0.94, 0.94)]
    plain_contrast: Annotated[float, (0.9, 0.7, 0.5, 0.45, 0.45)]
    plain_hue_shift: Annotated[float, (8, 12, 24, 24, 24)]
    plain_recoloured: Annotated[float, (4, 5, 6, 6, 6)]
    # Shares by which two uploads' own figures may differ.
    duration: Annotated[float, (0.01, 0.04, 0.07, 0.12, 0.12)]
    aspect_ratio: Annotated[float, (0.03, 0.1, 0.2, 0.4, 0.4)]
    # To hide a video on its footage.
    covered: Annotated[float, (0.97, 0.9, 0.7, 0.6, 0.6)]  # of each of the two
    contested: Annotated[float, (0, 0.02, 0.08, 0.12, 0.12)]  # of the shorter
    motion: Annotated[float, (0.85, 0.8, 0.7, 0.65, 0.65)]
    # To link an upload as related.
    link_s: Annotated[float, (4, 3, 2, 1, 0)]  # of shared footage, or half of either video
    link_agreement: Annotated[float, (0.7, 0.65, 0.6, 0.5, 0.35)]
    link_cover: Annotated[float, (0.25, 0.2, 0.15, 0.1, 0.03)]
    plain_link_agreement: Annotated[float, (0.8, 0.78, 0.75, 0.62, 0.5)]
    # For `find` to list an unverified look-alike: the most bits by which its code may differ.
    lookalike_bits: Annotated[float, (-1, -1, -1, 84, 96)]
    # Below 0.5, a copy may not be mirrored, turned, tilted or greyed.
    reworked: Annotated[float, (0, 1, 1, 1, 1)]


_CURVES = [
    hint.__metadata__[0] for hint in get_type_hints(Thresholds, include_extras=True).values()
]


def thresholds(policy: Policy) -> Thresholds:
    upper = max(1, bisect_left(KNOTS, policy.tolerance))
    share = (policy.tolerance - KNOTS[upper - 1]) / (KNOTS[upper] - KNOTS[upper - 1])
    dialled = Thresholds(*(c[upper - 1] * (1 - share) + c[upper] * share for c in _CURVES))
    return dialled._replace(**policy.overrides)


class CompiledPolicy(NamedTuple):
    """A policy, ready to decide with."""

    limits: Thresholds
    edits: dict[Kind, Treatment]
    never_hide: frozenset[str]


def compile_policy(policy: Policy) -> CompiledPolicy:
    return CompiledPolicy(thresholds(policy), policy.edits, frozenset(policy.never_hide))


DEFAULT_POLICY = Policy(PRESETS["default"])
