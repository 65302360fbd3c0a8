"""Ledger entries to verdicts: the matcher's and the resolver's steps, with no transport."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, Protocol

from sameframe.agents.resolver import resolve, to_search_again
from sameframe.matching.index.shortlists import combine, search_params
from sameframe.replay.outcomes import Record
from sameframe.schemas.evidence import Evidence, ShardAnswer
from sameframe.schemas.ledger import Entry, Event, Uploaded, new_act, runs
from sameframe.schemas.upload import video_key
from sameframe.store.videos import Videos
from sameframe.streams.batches import in_background
from sameframe.streams.topology import (
    ANSWERS,
    LEDGER,
    MATCHER,
    ORDERED_STAGES,
    OUTCOMES,
    RESOLVER,
    SEARCHES,
    WRITER,
    Stage,
    Topic,
)

# The wait doubles while evidence stays incomplete, since each try may cost the ledger some seconds.
FIRST_WAIT_S, LONGEST_WAIT_S = 5, 3600


class Shards(Protocol):
    """All the shards, as the resolver sees them. For an entry, each gives one answer."""

    async def answer(self, entries: Sequence[Entry]) -> Sequence[Sequence[ShardAnswer]]: ...

    def search_again(
        self, entry: Entry, earlier: Sequence[int]
    ) -> AsyncIterator[Sequence[ShardAnswer]]: ...


async def judge(entries: Sequence[Entry], shards: Shards, store: Videos, record: Record) -> None:
    """Take durable ledger entries to recorded verdicts.

    1. Where an entry takes content away, the resolver names the uploads that met it.
    2. Each shard searches for those again. Then it searches for the entries, verifies, and adds
       its own pictures, in memory.
    3. The resolver decides, in order. One transaction records the evidence, the verdicts and the
       place reached.

    A crash before 3 ends loses nothing: the entries are judged again, to the same result.

    The topology gives the order. Here a topic holds one batch, and publishing it calls each stage
    that follows the topic. `record` must have put the outcomes in `store` when it returns.
    """
    latest: dict[Topic[Any], Any] = {}

    async def publish(topic: Topic[Any], batch: object) -> None:
        latest[topic] = batch
        for stage in ORDERED_STAGES:
            if stage.reads[0] is topic:
                await agents[stage](*(latest[each] for each in stage.reads))

    async def matcher(run: Sequence[Entry], again: dict[int, str]) -> None:
        await publish(ANSWERS, await _match(shards, run, again))

    async def resolver(run: Sequence[Entry], evidence: dict[int, Evidence]) -> None:
        await resolve(store, partial(publish, OUTCOMES), run, evidence, latest[SEARCHES])

    agents: dict[Stage, Callable[..., Awaitable[object]]] = {
        MATCHER: matcher,
        RESOLVER: resolver,
        WRITER: lambda outcomes, _entries: record(outcomes),
    }
    for run in runs(entries):
        again = await to_search_again(store, run[0]) if run[0].searches_again else {}
        await publish(SEARCHES, again)  # 1
        await publish(LEDGER, run)  # 2, 3
    latest.clear()  # or the fingerprints would wait for the collector, as the closures do


async def _match(
    shards: Shards, run: Sequence[Entry], again: dict[int, str]
) -> dict[int, Evidence]:
    """Combines every shard's answers, to the earlier entries and then to the run's own."""
    evidence = {}
    if run[0].searches_again:
        async for answers in shards.search_again(run[0], [*again]):
            seq = answers[0].seq
            evidence[seq] = combine(answers, video_key(again[seq]), exact=_is_exact(run[0]))
    for entry, answers in zip(run, await shards.answer(run), strict=True):
        if isinstance(event := entry.event, Uploaded) and event.media:
            video = video_key(event.upload.video_id)
            evidence[entry.seq] = combine(answers, video, exact=_is_exact(entry))
    return evidence


def _is_exact(entry: Entry) -> bool:
    return search_params(entry.pictures) == search_params(0)


@asynccontextmanager
async def rechecking(
    store: Videos, submit: Callable[[Sequence[Event]], Awaitable[object]]
) -> AsyncIterator[None]:
    """Has incomplete evidence searched for again: at once, and for as long as there is any."""

    async def recheck() -> bool:
        if due := bool(await store.history.incomplete()):
            await submit([new_act("recheck")])
        return due

    async def keep_on() -> None:
        wait_s = FIRST_WAIT_S
        while True:
            await asyncio.sleep(wait_s)
            wait_s = min(2 * wait_s, LONGEST_WAIT_S) if await recheck() else FIRST_WAIT_S

    await recheck()
    # Whatever fails it, the disk or the broker, fails the work in the block too.
    async with in_background(keep_on()):
        yield
