"""How one picture stands to another: evidence and thresholds in, a match out."""

from typing import Literal

from sameframe.matching.decide.differences import (
    Support,
    differences,
    look_doubt,
    replacement_likelihood,
)
from sameframe.schemas.causes import MatchReason
from sameframe.schemas.evidence import Candidate, Comparison, Edit
from sameframe.schemas.policy import Thresholds
from sameframe.schemas.verdict import Match, Relation
from sameframe.schemas.video import Facts

# Chosen by judgement, not measured. Those that the tolerance moves are in `Thresholds`.
DURATION_SLACK_S = 1.5  # services round running times to whole seconds
REFRAMED, FRAGMENT = 0.8, 0.4  # shares of the larger picture
LINK_DETAIL = 0.5  # of the detail that hiding needs; this much is enough to link
BASE_CONFIDENCE, COVER_CONFIDENCE = 0.95, 0.05  # the second is earned by sharing the whole picture
SWAP_COST = 0.5  # the share of a confidence that a sure swap takes away

REWORKS = {"mirrored", "turned", "tilted", "greyed"}
RESHAPES = {"turned", "cropped", "inset", "padded", "stretched"}

LOOKALIKE = MatchReason("lookalike", "it looks alike, but is not verified")
NO_MATCH = MatchReason("no_match", "nothing matches")


def decide(candidate: Candidate, own: Facts, other: Facts, limits: Thresholds) -> Match:
    comparison = candidate.comparison
    relation: Relation
    if comparison is None or not is_linked(comparison, limits):
        code = candidate.distances.code
        alike = code is not None and code <= limits.lookalike_bits
        relation, reason = ("lookalike", LOOKALIKE) if alike else ("different", NO_MATCH)
    elif doubt := (
        picture_doubt(comparison, limits, support(own, other, limits))
        or facts_doubt(comparison, own, other, limits)
    ):
        relation, reason = "related", doubt
    else:
        relation, reason = "duplicate", likeness("picture", comparison.identical, comparison.edits)
    verified = comparison if relation in ("duplicate", "related") else None
    return Match(
        video_id=candidate.video_id,
        relation=relation,
        confidence=confidence(verified) if verified else 0,
        verified=verified is not None,
        identical=bool(comparison and comparison.identical),
        distances=candidate.distances,
        agreement=comparison.agreement if comparison else None,
        sources=candidate.sources,
        edits=verified.edits if verified else (),
        area=verified.area if verified else None,
        differences=differences(verified, limits) if verified else (),
        reason=reason.text,
        cause=reason.cause,
    )


def colours_clash(comparison: Comparison, limits: Thresholds) -> bool:
    if comparison.hue_shift is None or comparison.recoloured is None:
        return False
    if comparison.plain:
        return (
            comparison.hue_shift > limits.plain_hue_shift
            or comparison.recoloured > limits.plain_recoloured
        )
    return comparison.hue_shift > limits.hue_shift or comparison.recoloured > limits.recoloured


def durations_clash(own: Facts, other: Facts, share: float) -> bool:
    if not (own.duration_s and other.duration_s):
        return False
    slack_s = max(DURATION_SLACK_S, share * min(own.duration_s, other.duration_s))
    return abs(own.duration_s - other.duration_s) > slack_s


def is_linked(comparison: Comparison, limits: Thresholds) -> bool:
    needed = limits.plain_link_agreement if comparison.plain else limits.link_agreement
    return comparison.identical or (
        comparison.agreement >= needed
        and min(comparison.own_cover, comparison.other_cover) >= limits.link_cover
        and comparison.detail >= limits.detail * LINK_DETAIL
    )


def is_one_channel(own: Facts, other: Facts) -> bool:
    return own.channel_id is not None and own.channel_id == other.channel_id


def support(own: Facts, other: Facts, limits: Thresholds) -> Support:
    if not (own.duration_s and other.duration_s) or durations_clash(own, other, limits.duration):
        return "none"
    channels = {own.channel_id, other.channel_id}
    return "channels" if len(channels - {None}) == 2 else "duration"


def picture_doubt(
    comparison: Comparison, limits: Thresholds, support: Support = "none"
) -> MatchReason | None:
    """The first thing in the pixels that stands against calling the two a copy."""
    outer, inner = sorted([comparison.own_cover, comparison.other_cover])
    plain, reframed = comparison.plain, outer < REFRAMED
    if comparison.detail < limits.detail:
        return MatchReason("too_little_detail", "the picture holds too little to tell videos apart")
    if inner < limits.inner_cover or outer < limits.outer_cover:
        return MatchReason("partial_picture", "only part of the picture is shared")
    if colours_clash(comparison, limits) or (plain and comparison.contrast < limits.plain_contrast):
        return MatchReason("colours_differ", "the colours differ")
    if comparison.look and (doubt := look_doubt(comparison, comparison.look, support, limits)):
        return doubt
    if (comparison.swapped or 0) > limits.swapped:
        return MatchReason("content_swapped", "a number, some words or a face differ")
    if comparison.changed > limits.changed or comparison.changed_middle > limits.changed_middle:
        return MatchReason("heavily_changed", "too much of the picture is covered or changed")
    # People who build on one stock picture each frame it anew, and put their title on it.
    if reframed and not plain and comparison.changed_middle > limits.reframed_middle:
        return MatchReason("reframed_and_overlaid", "it is framed anew and written over")
    # One corner of a template agrees well, but not wholly: the less is shared, the more must agree.
    smallness = min(1, (REFRAMED - outer) / (REFRAMED - FRAGMENT))
    needed = limits.agreement + smallness * (limits.fragment_agreement - limits.agreement)
    if reframed and comparison.agreement < needed:
        return MatchReason("changed_fragment", "only part is shared, and that is changed")
    if (
        comparison.agreement < (limits.plain_agreement if plain else limits.agreement)
        or comparison.mutual < limits.mutual
        or comparison.fidelity < limits.fidelity
        or comparison.clarity < (limits.plain_clarity if plain else limits.clarity)
    ):
        return MatchReason("details_differ", "the pictures differ in their details")
    if limits.reworked < 0.5 and REWORKS & {*comparison.edits}:
        return MatchReason("not_exact", "it is not a near-exact copy")
    return None


def facts_doubt(
    comparison: Comparison, own: Facts, other: Facts, limits: Thresholds
) -> MatchReason | None:
    # A channel reuses its own artwork, so there the picture alone proves nothing.
    one_channel = is_one_channel(own, other)
    if durations_clash(own, other, 0 if one_channel else limits.duration):
        times = f"{own.duration_s:g} s and {other.duration_s:g} s"
        return MatchReason("durations_differ", f"the running times differ ({times})")
    if comparison.seconds_apart:
        text = f"they were taken {comparison.seconds_apart:g} s apart"
        return MatchReason("capture_times_differ", text)
    if one_channel and (comparison.changed or differences(comparison, limits)):
        text = "one channel changed part of its own artwork, as for another episode"
        return MatchReason("channel_artwork_changed", text)
    if one_channel and not (own.duration_s and other.duration_s):
        text = "one channel uses the picture again, and a running time is unknown"
        return MatchReason("channel_artwork_reused", text)
    if own.aspect_ratio and other.aspect_ratio and not RESHAPES & {*comparison.edits}:
        narrow, wide = sorted([own.aspect_ratio, other.aspect_ratio])
        if wide / narrow - 1 > limits.aspect_ratio:
            return MatchReason("shapes_differ", "the videos have different shapes")
    return None


def likeness(
    what: Literal["picture", "footage"], identical: bool, edits: tuple[Edit, ...]
) -> MatchReason:
    if identical:
        return MatchReason("same_file", "the same file, byte for byte")
    *most, last = edits or ("re-encoded",)
    text = f"the same {what}, {', '.join(most)}{' and ' if most else ''}{last}"
    return MatchReason("same_picture" if what == "picture" else "same_footage", text)


def confidence(comparison: Comparison) -> float:
    cover = min(comparison.own_cover, comparison.other_cover)
    likeness = (comparison.agreement + comparison.clarity + comparison.fidelity) / 3
    unswapped = 1 - replacement_likelihood(comparison) * SWAP_COST
    return round(likeness * (BASE_CONFIDENCE + COVER_CONFIDENCE * cover) * unswapped, 3)
