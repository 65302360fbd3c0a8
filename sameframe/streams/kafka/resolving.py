"""The resolver's stage: the ledger and every shard's answers, to outcomes and verdicts."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack, aclosing, suppress
from datetime import UTC, datetime
from functools import partial

from sameframe.schemas.ledger import Entry, Event, UploadEvent
from sameframe.schemas.messages import Appended, Receipts
from sameframe.schemas.video import Outcome
from sameframe.store.admission import Sent
from sameframe.store.replica import Replica
from sameframe.streams.kafka import wire
from sameframe.streams.kafka.answers import RemoteShards
from sameframe.streams.kafka.broker import Broker, Outgoing
from sameframe.streams.kafka.claim import Claim
from sameframe.streams.kafka.local import LocalState, catch_up
from sameframe.streams.kafka.metrics import Metrics
from sameframe.streams.rechecking import rechecking
from sameframe.streams.topology import judge

COMMIT_ANSWERS_S = 5  # a new resolver skips over about this much of each shard's answers


class _OvertakenError(Exception):
    """Another resolver's outcomes went further, so the records in hand are out of date."""


class Resolving:
    def __init__(self, broker: Broker, metrics: Metrics, local: LocalState) -> None:
        self._broker, self._metrics, self._local = broker, metrics, local

    async def run(self, claim: Claim) -> None:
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
            await replica.rewind(replica.resolved, claim.start)
            await stack.enter_async_context(rechecking(replica.videos, self._append))
            batches = aclosing(claim.follow(broker, replica.offset))
            committed_at = time.monotonic()
            async for messages in await stack.enter_async_context(batches):
                before, records = replica.seq, wire.appended(messages)
                entries = await replica.add(records, messages[-1].offset + 1)  # 1
                settle = partial(self._settle, replica)  # 2, 3
                while fresh := [e for e in entries if e and e.seq > replica.resolved]:
                    with suppress(_OvertakenError):
                        await judge(fresh, shards, replica.videos, settle)
                if messages[-1].offset >= claim.start:
                    await self._announce(replica, before, records, entries)  # 4
                    await broker.reject_foreign(messages)
                if time.monotonic() - committed_at > COMMIT_ANSWERS_S:
                    await asyncio.gather(*(queue.commit() for queue in shards.queues))
                    committed_at = time.monotonic()

    async def _append(self, events: Sequence[Event]) -> None:
        broker, now = self._broker, datetime.now(UTC)
        await broker.send(broker.internal("ledger", Appended(now, event)) for event in events)

    async def _settle(self, replica: Replica, outcomes: Sequence[Outcome]) -> None:
        broker, expected = self._broker, replica.outcomes_offset
        changes = [outcome.policy.policy for outcome in outcomes if outcome.policy]
        policy = changes[-1] if changes else await replica.videos.policy()
        packs = [broker.internal("outcomes", pack) for pack in wire.outcome_packs(outcomes, policy)]
        if await broker.send(packs) == [*range(expected, expected + len(packs))]:
            # As any other reader will have them, so that a verdict is always the same bytes.
            sent = [o for pack in packs for o in wire.OUTCOMES.read(pack.value).outcomes]
            await replica.record(sent, expected + len(packs))
        else:  # a resolver that does not yet know that it was replaced wrote too
            await catch_up(replica, broker)
        self._metrics.events.labels("resolver").inc(len(outcomes))
        if replica.resolved > outcomes[-1].seq:
            raise _OvertakenError

    async def _announce(
        self,
        replica: Replica,
        before: int,
        records: Sequence[Sent],
        entries: Sequence[Entry | None],
    ) -> None:
        broker, verdicts = self._broker, await replica.videos.verdicts_between(before, replica.seq)
        topic = broker.topics["verdicts"]
        messages = [Outgoing(topic, text.encode(), key.encode()) for key, _, text in verdicts]
        tickets, wanted, seq = [], [], before
        for record, entry in zip(records, entries, strict=True):
            seq = entry.seq if entry else seq
            if record.ticket and isinstance(event := record.event, UploadEvent):
                tickets.append(record.ticket)
                wanted.append((event.video_id, seq))
        if tickets:
            receipts = zip(tickets, await replica.videos.verdicts_as_of(wanted), strict=True)
            messages += [broker.internal("receipts", Receipts(p)) for p in wire.packs(receipts)]
        await broker.send(messages)
        now = datetime.now(UTC)
        for _, status, _ in verdicts:
            self._metrics.verdicts.labels(status).inc()
        for entry in filter(None, entries):
            self._metrics.judging.observe((now - entry.at).total_seconds())
