"""The pictures that pages show, all from what is stored. No page loads an upload's address."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from sameframe.gallery import painting
from sameframe.pool.workers import Workers
from sameframe.schemas.evidence import DifferenceKind, Segment
from sameframe.schemas.feed import Card
from sameframe.schemas.fingerprint import Area, Fingerprint, Footage, Media
from sameframe.schemas.verdict import Match, Verdict
from sameframe.store.cards import Catalogue


class Side(NamedTuple):
    """One of two videos that are shown side by side."""

    card: Card
    at_s: float | None = None  # of the frame to show
    duration_s: float = 0  # of its footage
    outlines: Sequence[tuple[DifferenceKind, Area]] = ()  # where it differs from the other
    size: tuple[int, int] = (1, 1)


class Pair(NamedTuple):
    """Two videos to show side by side, and how they match."""

    own: Side
    other: Side
    verdict: Verdict  # its own
    match: Match | None  # None where only a person's word joins them


class Previews:
    """Makes the pictures that the pages show of stored videos."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._workers = catalogue, Workers(1)

    async def aclose(self) -> None:
        await self._workers.aclose()

    async def picture(self, video_id: str, at_s: float | None) -> bytes | None:
        """With `at_s`, the stored frame nearest to that time."""
        found = await self._find(video_id, at_s)
        return found.jpeg if found else None

    async def overlay(
        self, video_id: str, at_s: float | None, other_id: str, other_at_s: float | None
    ) -> bytes | None:
        own, other = await asyncio.gather(
            self._find(video_id, at_s), self._find(other_id, other_at_s)
        )
        return await self._workers.run(painting.overlaid, own, other) if own and other else None

    async def pair(self, verdict: Verdict, other_id: str) -> Pair | None:
        """Which frames to show of two videos. None if either was removed meanwhile."""
        catalogue, ids = self._catalogue, (verdict.video_id, other_id)
        if len(cards := await catalogue.cards(ids)) < 2:
            return None
        own, other = (cards[video_id] for video_id in ids)
        match = next((match for match in verdict.matches if match.video_id == other_id), None)
        if not (match and (match.segments or match.differences)):
            return Pair(Side(own), Side(other), verdict, match)
        ours, theirs = [await catalogue.media(video_id) for video_id in ids]
        if not match.segments:
            own_side = _outlined(own, ours, [(d.kind, d.area) for d in match.differences])
            other_side = _outlined(
                other, theirs, [(d.kind, d.other_area) for d in match.differences]
            )
            return Pair(own_side, other_side, verdict, match)
        at_s, other_at_s = _moment(match.segments, ours.footage, theirs.footage)
        own_side = Side(own, at_s, ours.footage.duration_s) if ours.footage else Side(own)
        other_side = Side(other, other_at_s, theirs.footage.duration_s if theirs.footage else 0)
        return Pair(own_side, other_side, verdict, match)

    async def _find(self, video_id: str, at_s: float | None) -> Fingerprint | None:
        media = await self._catalogue.media(video_id)
        if at_s is not None and media.footage and media.footage.keyframes:
            return media.footage.keyframe_near(at_s).fingerprint
        return media.cover


def _outlined(card: Card, media: Media, outlines: list[tuple[DifferenceKind, Area]]) -> Side:
    if not (picture := media.picture):
        return Side(card)
    return Side(card, outlines=outlines, size=(picture.width, picture.height))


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
