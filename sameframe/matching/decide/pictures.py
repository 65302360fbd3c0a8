"""How one picture stands to another: evidence and thresholds in, a match out."""

from sameframe.schemas.evidence import Candidate, Comparison, Edit
from sameframe.schemas.policy import Thresholds
from sameframe.schemas.verdict import Match, Relation
from sameframe.schemas.video import Facts

DURATION_SLACK_S = 1.5  # services round running times to whole seconds
REFRAMED, FRAGMENT = 0.8, 0.4  # shares of the larger picture
REWORKS = {"mirrored", "turned", "tilted", "greyed"}
RESHAPES = {"turned", "cropped", "inset", "padded", "stretched"}


def decide(candidate: Candidate, own: Facts, other: Facts, limits: Thresholds) -> Match:
    comparison = candidate.comparison
    relation: Relation
    if comparison is None or not is_linked(comparison, limits):
        code = candidate.distances.code
        alike = code is not None and code <= limits.lookalike_bits
        relation = "lookalike" if alike else "different"
        reason = "it looks alike, but is not verified" if alike else "nothing matches"
    elif doubt := picture_doubt(comparison, limits) or facts_doubt(comparison, own, other, limits):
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
        reason=reason,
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
        and comparison.detail >= limits.detail / 2
    )


def picture_doubt(comparison: Comparison, limits: Thresholds) -> str | None:
    outer, inner = sorted([comparison.own_cover, comparison.other_cover])
    # One corner of a template agrees well, but not wholly: the less is shared, the more must agree.
    smallness = min(1, (REFRAMED - outer) / (REFRAMED - FRAGMENT))
    reframed_agreement = limits.agreement + smallness * (
        limits.fragment_agreement - limits.agreement
    )
    doubts = {
        "the picture holds too little to tell videos apart": comparison.detail < limits.detail,
        "only part of the picture is shared": inner < limits.inner_cover
        or outer < limits.outer_cover,
        "the colours differ": colours_clash(comparison, limits)
        or (comparison.plain and comparison.contrast < limits.plain_contrast),
        "a number, some words or a face differ": (comparison.swapped or 0) > limits.swapped,
        "too much of the picture is covered or changed": comparison.changed > limits.changed
        or comparison.changed_middle > limits.changed_middle,
        # People who build on one stock picture each frame it anew, and put their title on it.
        "it is framed anew and written over": not comparison.plain
        and outer < REFRAMED
        and comparison.changed_middle > limits.reframed_middle,
        "only part is shared, and that is changed": comparison.agreement < reframed_agreement
        and outer < REFRAMED,
        "the pictures differ in their details": comparison.agreement
        < (limits.plain_agreement if comparison.plain else limits.agreement)
        or comparison.mutual < limits.mutual
        or comparison.fidelity < limits.fidelity
        or comparison.clarity < (limits.plain_clarity if comparison.plain else limits.clarity),
        "it is not a near-exact copy": limits.reworked < 0.5
        and bool(REWORKS & {*comparison.edits}),
    }
    return next((doubt for doubt, holds in doubts.items() if holds), None)


def facts_doubt(comparison: Comparison, own: Facts, other: Facts, limits: Thresholds) -> str | None:
    # A channel reuses its own artwork, so there the picture alone proves nothing.
    one_channel = own.channel_id is not None and own.channel_id == other.channel_id
    if durations_clash(own, other, 0 if one_channel else limits.duration):
        return f"the running times differ ({own.duration_s:g} s and {other.duration_s:g} s)"
    if one_channel and comparison.changed:
        return "one channel changed part of its own artwork, as for another episode"
    if one_channel and not (own.duration_s and other.duration_s):
        return "one channel uses the picture again, and a running time is unknown"
    if own.aspect_ratio and other.aspect_ratio and not RESHAPES & {*comparison.edits}:
        narrow, wide = sorted([own.aspect_ratio, other.aspect_ratio])
        if wide / narrow - 1 > limits.aspect_ratio:
            return "the videos have different shapes"
    return None


def likeness(what: str, identical: bool, edits: tuple[Edit, ...]) -> str:
    if identical:
        return "the same file, byte for byte"
    *most, last = edits or ("re-encoded",)
    return f"the same {what}, {', '.join(most)}{' and ' if most else ''}{last}"


def confidence(comparison: Comparison) -> float:
    cover = min(comparison.own_cover, comparison.other_cover)
    likeness = (comparison.agreement + comparison.clarity + comparison.fidelity) / 3
    return round(likeness * (0.95 + 0.05 * cover) * (1 - (comparison.swapped or 0) / 2), 3)
