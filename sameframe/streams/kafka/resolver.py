"""The resolver's stage: the ledger and every shard's answers, to outcomes and verdicts."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, aclosing, suppress
from datetime import UTC, datetime
from functools import partial

from faust import Stream

from sameframe.schemas.evidence import ShardAnswer
from sameframe.schemas.ledger import Entry, Event, UploadEvent
from sameframe.schemas.messages import Appended, Receipts, Searches
from sameframe.schemas.paging import pages
from sameframe.schemas.video import Outcome
from sameframe.store.admission import Sent
from sameframe.store.replica import Replica
from sameframe.streams.judge import judge, rechecking
from sameframe.streams.kafka import wire
from sameframe.streams.kafka.broker import Broker, Producer
from sameframe.streams.kafka.consumer import Assignment, Batches, Consumer
from sameframe.streams.kafka.local import LocalState, catch_up
from sameframe.streams.kafka.monitor import Metrics
from sameframe.streams.kafka.reader import Reader
from sameframe.streams.topology import (
    ANSWERS,
    LEDGER,
    OUTCOMES,
    RECEIPTS,
    RESOLVER,
    SEARCHES,
    SHARDS,
    VERDICTS,
)

COMMIT_ANSWERS_S = 5  # a new resolver skips over about this much of each shard's answers
SEARCHES_A_MESSAGE = 50_000

# An entry, and the earlier one that it had searched for again. Its own answer follows all those.
_Turn = tuple[int, float]

log = logging.getLogger(__name__)


class _OvertakenError(Exception):
    """Another resolver's outcomes went further, so the records in hand are out of date."""


class ResolverStage:
    """Decides the ledger's entries in order, in the one worker that is given its partition."""

    def __init__(self, broker: Broker, metrics: Metrics, local: LocalState) -> None:
        self._broker, self._metrics, self._local = broker, metrics, local
        self._producer = Producer(broker, RESOLVER)

    async def agent(self, stream: Stream, consumer: Consumer) -> None:
        async with Batches(consumer.messages(stream)) as ledger:
            await consumer.for_each_partition(partial(self._resolve, ledger))

    async def _resolve(self, ledger: Batches, assignment: Assignment) -> None:
        """For each batch of the ledger topic:

        1. Number its entries, and wait for every shard's answers.
        2. Put the outcomes on their topic. The first there for an entry is final.
        3. Record them in the local replica.
        4. Send the verdicts and receipts, from what was recorded.
        5. Commit the ledger's offset.

        After a crash, 1 to 3 are repeated only for entries with no outcome, and 4 for everything
        since the commit. So a verdict may be sent twice, but never two ways.
        """
        broker = self._broker
        async with AsyncExitStack() as stack:
            # First, so that their committed places cannot be ahead of the outcomes read next.
            shards = RemoteShards(broker)
            for queue in shards.queues:
                await stack.enter_async_context(queue.reader)
            local = self._local.replica("resolver", keep=lambda _: False)
            replica, _ = await stack.enter_async_context(local)
            await catch_up(replica, broker)
            await replica.rewind(replica.resolved, assignment.start)
            await stack.enter_async_context(rechecking(replica.videos, self._append))
            batches = aclosing(ledger.follow(assignment, broker, replica.offset))
            committed_at = time.monotonic()
            async for messages in await stack.enter_async_context(batches):
                before, records = replica.seq, wire.appended(messages)
                entries = await replica.add(records, messages[-1].offset + 1)  # 1
                record = partial(self._record, replica)  # 2, 3
                while fresh := [e for e in entries if e and e.seq > replica.resolved]:
                    with suppress(_OvertakenError):
                        await judge(fresh, shards, replica.videos, record)
                if messages[-1].offset >= assignment.start:
                    await self._send_verdicts(replica, before, records, entries)  # 4
                    await broker.reject_foreign(messages)
                if time.monotonic() - committed_at > COMMIT_ANSWERS_S:
                    await asyncio.gather(*(queue.commit() for queue in shards.queues))
                    committed_at = time.monotonic()

    async def _append(self, events: Sequence[Event]) -> None:
        broker, now = self._broker, datetime.now(UTC)
        await broker.send(self._producer.message(LEDGER, Appended(now, event)) for event in events)

    async def _record(self, replica: Replica, outcomes: Sequence[Outcome]) -> None:
        broker, expected = self._broker, replica.outcomes_offset
        changes = [outcome.policy.policy for outcome in outcomes if outcome.policy]
        policy = changes[-1] if changes else await replica.videos.policy()
        packs = [
            self._producer.message(OUTCOMES, pack) for pack in wire.outcome_packs(outcomes, policy)
        ]
        if await broker.send(packs) == [*range(expected, expected + len(packs))]:
            # As any other reader will have them, so that a verdict is always the same bytes.
            sent = [o for pack in packs for o in wire.OUTCOMES.read(pack.value).outcomes]
            await replica.record(sent, expected + len(packs))
        else:  # a resolver that does not yet know that it was replaced wrote too
            await catch_up(replica, broker)
        self._metrics.events.labels(RESOLVER.name).inc(len(outcomes))
        if replica.resolved > outcomes[-1].seq:
            raise _OvertakenError

    async def _send_verdicts(
        self,
        replica: Replica,
        before: int,
        records: Sequence[Sent],
        entries: Sequence[Entry | None],
    ) -> None:
        broker, verdicts = self._broker, await replica.videos.verdicts_between(before, replica.seq)
        messages = [self._producer.json(VERDICTS, key, text) for key, _, text in verdicts]
        tickets, wanted, seq = [], [], before
        for record, entry in zip(records, entries, strict=True):
            seq = entry.seq if entry else seq
            if record.ticket and isinstance(event := record.event, UploadEvent):
                tickets.append(record.ticket)
                wanted.append((event.video_id, seq))
        if tickets:
            receipts = zip(tickets, await replica.videos.verdicts_as_of(wanted), strict=True)
            messages += [
                self._producer.message(RECEIPTS, Receipts(p)) for p in wire.packs(receipts)
            ]
        await broker.send(messages)
        now = datetime.now(UTC)
        for _, status, _ in verdicts:
            self._metrics.verdicts.labels(status).inc()
        for entry in filter(None, entries):
            self._metrics.judging.observe((now - entry.at).total_seconds())


class RemoteShards:
    """The shards, as the resolver meets them on Kafka: each answer once, and in order."""

    def __init__(self, broker: Broker) -> None:
        self._broker, self._producer = broker, Producer(broker, RESOLVER)
        self.queues = [AnswerQueue(broker, n) for n in range(broker.topics.counts[SHARDS.name])]
        # The last entries' answers, in case some of them have to be decided a second time.
        self._last: dict[int, list[ShardAnswer]] = {}

    async def answer(self, entries: Sequence[Entry]) -> list[list[ShardAnswer]]:
        self._last = {
            entry.seq: self._last.get(entry.seq) or await self._take((entry.seq, math.inf))
            for entry in entries
        }
        return [*self._last.values()]

    async def search_again(
        self, entry: Entry, earlier: Sequence[int]
    ) -> AsyncIterator[list[ShardAnswer]]:
        """Even with nothing to search for, since every shard waits at that entry to be told."""
        broker, parts = self._broker, [*pages(earlier, SEARCHES_A_MESSAGE)] or [[]]
        await broker.send(
            self._producer.message(SEARCHES, Searches(entry.seq, number, len(parts), [*part]))
            for number, part in enumerate(parts)
        )
        for seq in earlier:
            yield await self._take((entry.seq, seq))

    async def _take(self, turn: _Turn) -> list[ShardAnswer]:
        return [await queue.take(turn) for queue in self.queues]


class AnswerQueue:
    """One shard's answers. While another shard is behind, they wait on the broker."""

    def __init__(self, broker: Broker, shard: int) -> None:
        self._broker, self._shard = broker, shard
        starts, group = {broker.partition(ANSWERS.name, shard): None}, broker.topics[ANSWERS.name]
        self.reader = Reader(broker.settings, starts, group=group, expires=True)
        self._waiting = deque[tuple[int, _Turn, ShardAnswer]]()  # each with its message's offset
        self._used: int | None = None
        self._missed = 0

    async def take(self, wanted: _Turn) -> ShardAnswer:
        while True:
            while not self._waiting:
                await self._read()
            offset, turn, answer = self._waiting.popleft()
            if turn == wanted:
                self._used = offset
                return answer
            if turn > wanted and self._missed != wanted[0]:
                self._missed = wanted[0]
                log.warning(
                    "shard %d's answer to entry %d has expired; restart its matcher, to repeat it",
                    self._shard,
                    wanted[0],
                )

    async def commit(self) -> None:
        """Call once the outcomes of every answer so far are on their topic."""
        if self._used is not None:
            await self.reader.commit(self._used)

    async def _read(self) -> None:
        for message in await self.reader.take():
            if message.foreign:
                await self._broker.reject(message)
            else:
                pack, offset = wire.ANSWERS.decode(message), message.offset
                self._waiting.extend((offset, (pack.seq + 1, a.seq), a) for a in pack.again)
                self._waiting.extend((offset, (a.seq, math.inf), a) for a in pack.answers)
