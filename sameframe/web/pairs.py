"""Two videos as a page compares them: which frames to show, and how their footage lines up."""

from typing import NamedTuple

from sameframe.schemas.evidence import Segment
from sameframe.schemas.feed import Card
from sameframe.schemas.fingerprint import Footage
from sameframe.schemas.verdict import Match, Verdict
from sameframe.web.site import Site


class Side(NamedTuple):
    """One of two videos that are shown side by side."""

    card: Card
    at_s: float | None = None  # of the frame to show
    duration_s: float = 0  # of its footage


class Pair(NamedTuple):
    """Two videos to show side by side, and how they match."""

    own: Side
    other: Side
    verdict: Verdict  # its own
    match: Match | None  # None where only a person's word joins them


async def pair_of(site: Site, verdict: Verdict, other_id: str) -> Pair | None:
    """None if either was removed meanwhile."""
    catalogue, ids = site.service.catalogue, (verdict.video_id, other_id)
    if len(cards := await catalogue.cards(ids)) < 2:
        return None
    own, other = (cards[video_id] for video_id in ids)
    match = next((match for match in verdict.matches if match.video_id == other_id), None)
    if not (match and match.segments):
        return Pair(Side(own), Side(other), verdict, match)
    own_footage, other_footage = [(await catalogue.media(v))[0].footage for v in ids]
    at_s, other_at_s = _moment(match.segments, own_footage, other_footage)
    own_side = Side(own, at_s, own_footage.duration_s) if own_footage else Side(own)
    other_side = Side(other, other_at_s, other_footage.duration_s if other_footage else 0)
    return Pair(own_side, other_side, verdict, match)


def _moment(
    segments: tuple[Segment, ...], own: Footage | None, other: Footage | None
) -> tuple[float, float]:
    """Two stored frames that show nearly one instant, from well inside the longest segment."""
    segment = max(segments, key=lambda each: each.other_end_s - each.other_start_s)
    middle = (segment.start_s + segment.end_s) / 2
    other_middle = (segment.other_start_s + segment.other_end_s) / 2
    length = segment.end_s - segment.start_s
    if not (own and other and length):
        return middle, other_middle
    speed = (segment.other_end_s - segment.other_start_s) / length
    times, other_times = ([time for time, _ in each.timed_keyframes()] for each in (own, other))
    inside = [time for time in times if abs(time - middle) < length * 0.4]

    def mismatch(pair: tuple[float, float]) -> float:
        return abs(other_middle + (pair[0] - middle) * speed - pair[1])

    pairs = ((time, other_time) for time in inside for other_time in other_times)
    return min(pairs, key=mismatch, default=(middle, other_middle))
