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
    seen = candidate.comparison
    relation: Relation
    if seen is None or not is_linked(seen, limits):
        code = candidate.distances.code
        alike = code is not None and code <= limits.lookalike_bits
        relation = "lookalike" if alike else "different"
        reason = "it looks alike, but is not verified" if alike else "nothing matches"
    elif doubt := picture_doubt(seen, limits) or facts_doubt(seen, own, other, limits):
        relation, reason = "related", doubt
    else:
        relation, reason = "duplicate", likeness("picture", seen.identical, seen.edits)
    verified = seen if relation in ("duplicate", "related") else None
    return Match(
        video_id=candidate.video_id,
        relation=relation,
        confidence=confidence(verified) if verified else 0,
        verified=verified is not None,
        identical=bool(seen and seen.identical),
        distances=candidate.distances,
        agreement=seen.agreement if seen else None,
        sources=candidate.sources,
        edits=verified.edits if verified else (),
        area=verified.area if verified else None,
        reason=reason,
    )


def colours_clash(seen: Comparison, limits: Thresholds) -> bool:
    if seen.hue_shift is None or seen.recoloured is None:
        return False
    if seen.plain:
        return seen.hue_shift > limits.plain_hue_shift or seen.recoloured > limits.plain_recoloured
    return seen.hue_shift > limits.hue_shift or seen.recoloured > limits.recoloured


def durations_clash(own: Facts, other: Facts, share: float) -> bool:
    if not (own.duration_s and other.duration_s):
        return False
    slack_s = max(DURATION_SLACK_S, share * min(own.duration_s, other.duration_s))
    return abs(own.duration_s - other.duration_s) > slack_s


def is_linked(seen: Comparison, limits: Thresholds) -> bool:
    needed = limits.plain_link_agreement if seen.plain else limits.link_agreement
    return seen.identical or (
        seen.agreement >= needed
        and min(seen.own_cover, seen.other_cover) >= limits.link_cover
        and seen.detail >= limits.detail / 2
    )


def picture_doubt(seen: Comparison, limits: Thresholds) -> str | None:
    outer, inner = sorted([seen.own_cover, seen.other_cover])
    # One corner of a template agrees well, but not wholly: the less is shared, the more must agree.
    smallness = min(1, (REFRAMED - outer) / (REFRAMED - FRAGMENT))
    reframed_agreement = limits.agreement + smallness * (
        limits.fragment_agreement - limits.agreement
    )
    doubts = {
        "the picture holds too little to tell videos apart": seen.detail < limits.detail,
        "only part of the picture is shared": inner < limits.inner_cover
        or outer < limits.outer_cover,
        "the colours differ": colours_clash(seen, limits)
        or (seen.plain and seen.contrast < limits.plain_contrast),
        "a number, some words or a face differ": (seen.swapped or 0) > limits.swapped,
        "too much of the picture is covered or changed": seen.changed > limits.changed
        or seen.changed_middle > limits.changed_middle,
        # People who build on one stock picture each frame it anew, and put their title on it.
        "it is framed anew and written over": not seen.plain
        and outer < REFRAMED
        and seen.changed_middle > limits.reframed_middle,
        "only part is shared, and that is changed": seen.agreement < reframed_agreement
        and outer < REFRAMED,
        "the pictures differ in their details": seen.agreement
        < (limits.plain_agreement if seen.plain else limits.agreement)
        or seen.mutual < limits.mutual
        or seen.fidelity < limits.fidelity
        or seen.clarity < (limits.plain_clarity if seen.plain else limits.clarity),
        "it is not a near-exact copy": limits.reworked < 0.5 and bool(REWORKS & {*seen.edits}),
    }
    return next((doubt for doubt, holds in doubts.items() if holds), None)


def facts_doubt(seen: Comparison, own: Facts, other: Facts, limits: Thresholds) -> str | None:
    # A channel reuses its own artwork, so there the picture alone proves nothing.
    one_channel = own.channel_id is not None and own.channel_id == other.channel_id
    if durations_clash(own, other, 0 if one_channel else limits.duration):
        return f"the running times differ ({own.duration_s:g} s and {other.duration_s:g} s)"
    if one_channel and seen.changed:
        return "one channel changed part of its own artwork, as for another episode"
    if one_channel and not (own.duration_s and other.duration_s):
        return "one channel uses the picture again, and a running time is unknown"
    if own.aspect_ratio and other.aspect_ratio and not RESHAPES & {*seen.edits}:
        narrow, wide = sorted([own.aspect_ratio, other.aspect_ratio])
        if wide / narrow - 1 > limits.aspect_ratio:
            return "the videos have different shapes"
    return None


def likeness(what: str, identical: bool, edits: tuple[Edit, ...]) -> str:
    if identical:
        return "the same file, byte for byte"
    *most, last = edits or ("re-encoded",)
    return f"the same {what}, {', '.join(most)}{' and ' if most else ''}{last}"


def confidence(seen: Comparison) -> float:
    cover = min(seen.own_cover, seen.other_cover)
    likeness = (seen.agreement + seen.clarity + seen.fidelity) / 3
    return round(likeness * (0.95 + 0.05 * cover) * (1 - (seen.swapped or 0) / 2), 3)
