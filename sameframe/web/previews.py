"""The pictures that pages show: the file that was judged if it can still be had, else its sketch.

The server fetches them, under the usual guards, so that an upload cannot send the operator's
browser anywhere.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Iterable
from contextlib import suppress

from sameframe.gallery import painting
from sameframe.media.addresses import AllowedHosts, local_path
from sameframe.media.fetch import Fetcher
from sameframe.media.limits import FetchLimits
from sameframe.pool.workers import WorkerLostError, Workers
from sameframe.schemas.errors import MediaError
from sameframe.schemas.fingerprint import Fingerprint
from sameframe.store.cards import Catalogue

PATIENCE_S = 2  # a reader is waiting, and the sketch will do
KEPT = 1000  # about 40 kB each, in memory only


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
