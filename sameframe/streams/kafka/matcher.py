"""The matcher's stage: one shard reads the whole ledger topic, and answers every entry."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from pathlib import Path

from faust import Stream

from sameframe.agents.matcher import SEARCHED_AT_ONCE, Matcher
from sameframe.matching.index.shard import Shard, holds
from sameframe.pool.workers import Runner
from sameframe.schemas.ledger import Entry, runs
from sameframe.schemas.messages import Answers, Searches
from sameframe.schemas.paging import pages
from sameframe.store.ledger import Ledger
from sameframe.store.replica import Replica, with_media
from sameframe.store.snapshots import Snapshot
from sameframe.streams.kafka import wire
from sameframe.streams.kafka.broker import Broker, Producer
from sameframe.streams.kafka.consumer import Assignment, Consumer
from sameframe.streams.kafka.local import LocalState
from sameframe.streams.kafka.monitor import Metrics
from sameframe.streams.kafka.reader import Reader
from sameframe.streams.topology import ANSWERS, LEDGER, MATCHER, SEARCHES, SHARDS

RESTORE_BATCH = 500
FINISH_S = 4  # a worker that is leaving has a few seconds more than this
PICKING_BYTES = 64 * 1024  # in a fetch; the messages that are wanted lie far apart

log = logging.getLogger(__name__)


class MatcherStage:
    """Keeps the indexes of the shards that Kafka gives this worker."""

    def __init__(
        self, broker: Broker, metrics: Metrics, local: LocalState, runner: Runner, model_file: Path
    ) -> None:
        self._model_file, self._producer = model_file, Producer(broker, MATCHER)
        self._broker, self._metrics, self._local, self._runner = broker, metrics, local, runner

    async def agent(self, _: Stream, consumer: Consumer) -> None:
        """Its stream stays empty: a group gives a partition to one member, and every shard needs
        the ledger's only one. So each reads the ledger outside the group.
        """
        await consumer.for_each_partition(self._run_shard)

    async def _run_shard(self, assignment: Assignment) -> None:
        """The assignment says which shard this is. Its `done` is an offset in the ledger topic."""
        place = assignment.place.partition, self._broker.topics.counts[SHARDS.name]

        def keep(video_id: str) -> bool:
            return holds(video_id, *place)

        async with self._local.replica("shard-{}-of-{}".format(*place), keep) as (replica, folder):
            answered = await self._answered(assignment.place.partition)
            snapshot = Snapshot(folder, self._local.opening.library, *place)
            shard = snapshot.load(answered, self._model_file)
            log.info(
                "shard %d resumes after entry %d; its snapshot has %d",
                shard.number,
                answered,
                shard.seq,
            )
            await replica.rewind(answered)
            await _restore(shard, replica)
            try:
                await self._follow(assignment, shard, replica, snapshot, answered)
            finally:
                if assignment.done == replica.offset:  # else it is partway through a batch
                    snapshot.save_if_due(shard, leaving=True)

    async def _follow(
        self,
        assignment: Assignment,
        shard: Shard,
        replica: Replica,
        snapshot: Snapshot,
        answered: int,
    ) -> None:
        broker, matcher = self._broker, Matcher(shard, replica.ledger, self._runner)

        async def send(packs: list[Answers]) -> None:
            await broker.send(self._producer.message(ANSWERS, pack, shard.number) for pack in packs)

        async def answer(messages: list[wire.Message], requests: SearchRequests) -> None:
            added = await replica.add(wire.appended(messages), messages[-1].offset + 1)
            entries = [entry for entry in added if entry and entry.seq > shard.seq]
            shard.apply([entry for entry in entries if entry.seq <= answered])
            fresh = [entry for entry in entries if entry.seq > answered]
            for run in runs(fresh):
                if run[0].searches_again:
                    async for earlier in requests.entries_for(run[0].seq):
                        again = wire.packs(await matcher.search_again(run[0], earlier))
                        await send(
                            [Answers(shard.seq, assignment.done, [], pack) for pack in again]
                        )
                answers = wire.packs(await matcher.handle(run))
                reached = replica.offset if run[-1] is fresh[-1] else assignment.done
                await send([Answers(pack[-1].seq, reached, pack) for pack in answers])
            if not fresh and replica.seq >= answered:  # so that its lag can be read off its topic
                await send([Answers(replica.seq, replica.offset, [])])
            self._metrics.events.labels(MATCHER.name).inc(len(fresh))
            assignment.done = replica.offset

        assignment.done = replica.offset
        async with (
            Reader(broker.settings, {broker.partition(LEDGER.name): replica.offset}) as ledger,
            AsyncExitStack() as closers,
        ):
            requests = SearchRequests(broker, replica.ledger, closers)
            async for messages in ledger.follow():
                await _finish_even_if_cancelled(asyncio.create_task(answer(messages, requests)))
                snapshot.save_if_due(shard)

    async def _answered(self, number: int) -> int:
        """The last entry for which the resolver has had this shard's answer, or can read it."""
        broker, place = self._broker, self._broker.partition(ANSWERS.name, number)
        resolved = await broker.resolved()
        last = await broker.last(wire.ANSWERS, place)
        first = await broker.first(wire.ANSWERS, place, await broker.span(place))
        if first and last and first.seq - len(first.answers) <= resolved:  # none expired unread
            return max(resolved, last.seq)
        return resolved


async def _finish_even_if_cancelled(batch: asyncio.Task[None]) -> None:
    """A shard can be saved only between batches."""
    try:
        await asyncio.shield(batch)
    except asyncio.CancelledError:
        try:
            await asyncio.wait([batch], timeout=FINISH_S)
        finally:
            batch.cancel()
        raise


async def _restore(shard: Shard, replica: Replica) -> None:
    """From the snapshot to the end of the local replica, which has only this shard's pictures."""
    while shard.seq < replica.seq:
        count = min(RESTORE_BATCH, replica.seq - shard.seq)
        shard.apply(await replica.ledger.after(shard.seq, count))
        await asyncio.sleep(0)  # the worker's other stages go on meanwhile


class SearchRequests:
    """The uploads that a removal has a shard search for again, with their content."""

    def __init__(self, broker: Broker, ledger: Ledger, closers: AsyncExitStack) -> None:
        self._broker, self._ledger, self._closers = broker, ledger, closers
        self._reader: Reader | None = None
        self._waiting = deque[Searches]()

    async def entries_for(self, seq: int) -> AsyncIterator[list[Entry]]:
        """It waits until the resolver has reached that entry, and has named them."""
        page, count = 0, 1
        while page < count:
            request = await self._request(seq, page)
            for seqs in pages(request.entries, SEARCHED_AT_ONCE):
                yield await self._with_media(await self._ledger.entries(seqs))
            page, count = page + 1, request.pages

    async def _request(self, seq: int, page: int) -> Searches:
        if not self._reader:
            starts = {self._broker.partition(SEARCHES.name): 0}
            reader = Reader(self._broker.settings, starts, expires=True)
            self._reader = await self._closers.enter_async_context(reader)
        while True:
            while not self._waiting:
                self._waiting.extend(wire.SEARCHES.decode_all(await self._reader.take()))
            if (request := self._waiting.popleft()).seq == seq and request.page == page:
                return request

    async def _with_media(self, entries: list[Entry]) -> list[Entry]:
        """Other shards' fingerprints are read from the ledger topic."""
        if not (offsets := await self._ledger.offsets([e.seq for e in entries if not e.media])):
            return entries
        starts = {self._broker.partition(LEDGER.name): min(offsets.values())}
        async with Reader(self._broker.settings, starts, fetch_bytes=PICKING_BYTES) as reader:
            events = {r.offset: r.event for r in wire.appended(await reader.pick(offsets.values()))}
        return [with_media(e, events[offsets[e.seq]]) if e.seq in offsets else e for e in entries]
