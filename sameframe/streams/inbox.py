"""A durable queue in front of either runtime, so that a server can acknowledge before it fetches.

1. An upload is flushed to disk, and only then acknowledged.
2. It is ingested, once any earlier upload of its video has been.
3. It is dropped when its verdict is durable. After a crash, a second ingest has no effect.

Each keeps the time when it was accepted, so that a removal since then holds.
"""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Sequence
from contextlib import aclosing
from typing import NamedTuple

import msgspec

from sameframe.schemas.errors import BusyError, SameframeError
from sameframe.schemas.received import Received, now_ns
from sameframe.schemas.upload import Upload
from sameframe.schemas.verdict import Verdict
from sameframe.store.database import Database, among
from sameframe.streams.batches import batches

Ingest = Callable[[AsyncIterable[Received]], AsyncGenerator[Verdict, None]]

MOST_WAITING = 10_000  # under a minute's work on two cores
MOST_BYTES = 64 << 20
BATCH = 256
RETRY_S = 5  # after the disk or the broker has failed

log = logging.getLogger(__name__)


class _Waiting(NamedTuple):
    number: int
    upload: Received
    size: int
    verdict: asyncio.Future[Verdict]


class Inbox:
    """The uploads that a server has acknowledged, until each has its verdict."""

    def __init__(self, database: Database, ingest: Ingest) -> None:
        self._database, self._ingest = database, ingest
        # A verdict names only its video, so just the first of each video's uploads is in flight.
        self._by_video: dict[str, deque[_Waiting]] = {}
        self._ready = asyncio.Queue[Received]()
        self._accepting = asyncio.Lock()
        self.waiting = self._bytes = 0
        self.fault: str | None = None  # why nothing is being judged

    def __contains__(self, video_id: object) -> bool:
        return video_id in self._by_video

    async def load(self) -> None:
        """Takes up what an earlier server left. Format 2 did not record when it was received."""
        for number, stored, time_ns in await self._database.read("SELECT * FROM inbox ORDER BY id"):
            upload = Received(msgspec.json.decode(stored, type=Upload), time_ns or now_ns())
            self._hold(number, upload, len(stored))

    async def accept(self, uploads: Sequence[Upload]) -> list[asyncio.Future[Verdict]]:
        """Returns once all are durable, with their verdicts to come."""
        return await asyncio.shield(self._accept(uploads))  # what is stored must be held too

    async def run(self) -> None:
        while True:
            try:
                await self._drain()
            except SameframeError as error:
                log.error("%s; trying again in %d s", error, RETRY_S)
                self.fault = str(error)
                await asyncio.sleep(RETRY_S)

    async def _accept(self, uploads: Sequence[Upload]) -> list[asyncio.Future[Verdict]]:
        encoded = [*map(msgspec.json.encode, uploads)]
        async with self._accepting:
            size = self._bytes + sum(map(len, encoded))
            if self.waiting + len(uploads) > MOST_WAITING or size > MOST_BYTES:
                raise BusyError(f"{self.waiting:,} uploads are waiting already")
            times = [now_ns() for _ in uploads]
            async with self._database.transaction() as transaction:  # 1
                [(last,)] = await transaction.run("SELECT coalesce(max(id), 0) FROM inbox")
                numbers = range(last + 1, last + 1 + len(uploads))
                rows = [*zip(numbers, encoded, times, strict=True)]
                await transaction.insert("INSERT INTO inbox VALUES {}", rows)
            return [*map(self._hold, numbers, map(Received, uploads, times), map(len, encoded))]

    def _hold(self, number: int, upload: Received, size: int) -> asyncio.Future[Verdict]:
        queue = self._by_video.setdefault(upload.upload.video_id, deque())
        queue.append(_Waiting(number, upload, size, asyncio.get_running_loop().create_future()))
        self.waiting, self._bytes = self.waiting + 1, self._bytes + size
        if len(queue) == 1:
            self._ready.put_nowait(upload)
        return queue[-1].verdict

    async def _drain(self) -> None:
        ready = self._ready = asyncio.Queue()
        for queue in self._by_video.values():
            ready.put_nowait(queue[0].upload)

        async def uploads() -> AsyncGenerator[Received, None]:
            while True:
                yield await ready.get()

        async with aclosing(batches(self._ingest(uploads()), ahead=BATCH, most=BATCH)) as judged:
            async for verdicts in judged:  # 2
                done = [self._by_video[verdict.video_id][0].number for verdict in verdicts]
                async with self._database.transaction() as transaction:  # 3
                    query = "DELETE FROM inbox WHERE id IN (SELECT value FROM json_each(?))"
                    await transaction.run(query, among(done))
                self.fault = None
                for verdict in verdicts:
                    self._release(verdict)

    def _release(self, verdict: Verdict) -> None:
        queue = self._by_video[verdict.video_id]
        done = queue.popleft()
        done.verdict.set_result(verdict)
        self.waiting, self._bytes = self.waiting - 1, self._bytes - done.size
        if queue:
            self._ready.put_nowait(queue[0].upload)
        else:
            del self._by_video[verdict.video_id]
