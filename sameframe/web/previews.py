"""The pictures that pages show: the file that was judged if it can still be had, else its sketch.

The server fetches them, under the usual guards, so that an upload cannot send the operator's
browser anywhere.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from sameframe.gallery import painting
from sameframe.media.addresses import AllowedHosts, local_path
from sameframe.media.fetch import Fetcher
from sameframe.media.limits import FetchLimits
from sameframe.pool.workers import WorkerLostError, Workers
from sameframe.schemas.errors import MediaError
from sameframe.schemas.evidence import Segment
from sameframe.schemas.feed import Card
from sameframe.schemas.fingerprint import Fingerprint, Footage
from sameframe.schemas.verdict import Match, Verdict
from sameframe.store.cards import Catalogue

PATIENCE_S = 2  # a reader is waiting, and the sketch will do
KEPT = 1000  # about 40 kB each, in memory only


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


class Previews:
    """Makes the pictures that the pages show of stored videos."""

    def __init__(self, catalogue: Catalogue, allow_hosts: Iterable[str]) -> None:
        self._catalogue, self._workers = catalogue, Workers(1)
        self._fetcher = Fetcher(AllowedHosts(allow_hosts), FetchLimits(attempts=1))
        self._kept = OrderedDict[bytes, bytes]()  # by digest

    async def aclose(self) -> None:
        await self._fetcher.aclose()
        await self._workers.aclose()

    async def picture(self, video_id: str, at_s: float | None) -> bytes | None:
        """With `at_s`, the stored frame nearest to that time."""
        found = await self._find(video_id, at_s)
        return found[1] if found else None

    async def overlay(
        self, video_id: str, at_s: float | None, other_id: str, other_at_s: float | None
    ) -> bytes | None:
        own, other = await asyncio.gather(
            self._find(video_id, at_s), self._find(other_id, other_at_s)
        )
        if not (own and other):
            return None
        return await self._workers.run(painting.overlaid, own[0], other[0], own[1], other[1])

    async def pair(self, verdict: Verdict, other_id: str) -> Pair | None:
        """Which frames to show of two videos. None if either was removed meanwhile."""
        catalogue, ids = self._catalogue, (verdict.video_id, other_id)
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

    async def _find(self, video_id: str, at_s: float | None) -> tuple[Fingerprint, bytes] | None:
        media, address = await self._catalogue.media(video_id)
        if at_s is not None and media.footage and media.footage.keyframes:
            frame = media.footage.keyframe_near(at_s)
            return frame.fingerprint, frame.fingerprint.sketch
        if not (cover := media.cover):
            return None
        sharp = await self._enlarged(address, cover.digest) if address else None
        return cover, sharp or cover.sketch

    async def _enlarged(self, address: str, digest: bytes) -> bytes | None:
        jpeg = self._kept.pop(digest, None)
        with suppress(MediaError, WorkerLostError, TimeoutError):
            if not jpeg and (file := local_path(address)):
                jpeg = await self._workers.run(painting.enlarged, file, digest)
            elif not jpeg:
                async with (
                    asyncio.timeout(PATIENCE_S) as limit,
                    self._fetcher.fetch(address) as body,
                ):
                    limit.reschedule(None)
                    jpeg = await self._workers.run(painting.enlarged, body, digest)
        if jpeg:
            self._kept[digest] = jpeg
            if len(self._kept) > KEPT:
                self._kept.popitem(last=False)
        return jpeg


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
