"""Uploads into the embedded ledger, fetching ahead."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import aclosing
from typing import Any

from sameframe.agents.fingerprinter import Fingerprinter, upload_key
from sameframe.schemas.ledger import Event
from sameframe.schemas.received import Received, received
from sameframe.schemas.upload import Upload
from sameframe.store.ledger import Ledger
from sameframe.streams.batches import batches

WINDOW = 2048  # uploads in hand; others go on past a slow one until this many wait behind it
BATCH = 256
# A batch costs two flushes to disk and a walk over the index's lists, whatever its size.
LINGER_S, LIVE_LINGER_S = 0.3, 0.03

_Finished = tuple[str, Event]  # with its video's id
_Started = asyncio.Task[_Finished]


async def intake(
    uploads: AsyncIterable[Upload | Received],
    fingerprinter: Fingerprinter,
    ledger: Ledger,
    live: bool,
) -> AsyncGenerator[tuple[str, int], None]:
    """Yields each upload's video id, and the ledger entry by which it is durably in.

    In input order; or, for a `live` source, as each is ready.
    """
    running: set[asyncio.Task[Any]] = set()

    async def fingerprint(upload: Upload, time_ns: int) -> _Finished:
        return upload.video_id, await fingerprinter.handle(upload, upload_key(upload), time_ns)

    async def started() -> AsyncGenerator[_Started, None]:
        async with aclosing(batches(uploads, ahead=BATCH, most=BATCH)) as arrivals:
            async for batch in arrivals:
                for upload, time_ns in [*map(received, batch)]:  # all stamped before any waits
                    task = asyncio.create_task(fingerprint(upload, time_ns))
                    running.add(task)
                    task.add_done_callback(running.discard)
                    yield task

    async def in_order() -> AsyncGenerator[_Finished, None]:
        async with aclosing(batches(started(), ahead=WINDOW, most=1)) as window:
            async for [task] in window:
                yield await task

    async def as_ready() -> AsyncGenerator[_Finished, None]:
        ready, room = asyncio.Queue[_Started | None](), asyncio.Semaphore(WINDOW)
        owed = 0

        async def start_all() -> None:
            nonlocal owed
            async with aclosing(started()) as each:
                async for task in each:
                    await room.acquire()
                    owed += 1
                    task.add_done_callback(ready.put_nowait)

        running.add(starting := asyncio.create_task(start_all()))
        starting.add_done_callback(lambda _: ready.put_nowait(None))
        owed += 1  # the end of the source
        while owed:
            finished = await ready.get()
            owed -= 1
            room.release()
            if finished:
                yield finished.result()
        starting.result()

    finished, linger_s = (as_ready, LIVE_LINGER_S) if live else (in_order, LINGER_S)
    try:
        async with aclosing(
            batches(
                finished(),
                ahead=BATCH,
                most=BATCH,
                linger_s=linger_s,
                more_due=lambda: bool(running),
            )
        ) as ready:
            async for batch in ready:
                for run in _without_repeats(batch):
                    added = await ledger.append([event for _, event in run])
                    for video_id, _ in run:
                        yield video_id, added.stop - 1
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)


def _without_repeats(batch: list[_Finished]) -> list[list[_Finished]]:
    """Splits where a video comes again, so that each upload gets the verdict that it led to."""
    runs: list[list[_Finished]] = [[]]
    seen: set[str] = set()
    for video_id, event in batch:
        if video_id in seen:
            runs.append([])
            seen.clear()
        seen.add(video_id)
        runs[-1].append((video_id, event))
    return runs
