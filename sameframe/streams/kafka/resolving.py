"""The resolver's stage: the ledger and every shard's answers, to outcomes and verdicts."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack, aclosing
from datetime import UTC, datetime

from sameframe.agents.resolver import Resolver
from sameframe.schemas.ledger import Entry, Failed, Fingerprinted
from sameframe.schemas.messages import Appended, Receipts
from sameframe.schemas.video import Outcome
from sameframe.store.replica import Replica
from sameframe.streams.kafka import wire
from sameframe.streams.kafka.answers import AnswerQueue
from sameframe.streams.kafka.broker import Broker, Outgoing
from sameframe.streams.kafka.claim import Claim
from sameframe.streams.kafka.local import LocalState, catch_up
from sameframe.streams.kafka.metrics import Metrics

COMMIT_ANSWERS_S = 5  # a new resolver skips over about this much of each shard's answers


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
            shards = [AnswerQueue(broker, n) for n in range(broker.topics.counts["shards"])]
            for shard in shards:
                await stack.enter_async_context(shard.reader)
            local = self._local.replica("resolver", keep=lambda _: False)
            replica, _ = await stack.enter_async_context(local)
            await catch_up(replica, broker)
            await replica.rewind(replica.resolved, claim.start)
            batches = aclosing(claim.follow(broker, replica.offset))
            committed_at = time.monotonic()
            async for messages in await stack.enter_async_context(batches):
                before, records = replica.seq, wire.appended(messages)
                entries = await replica.add(records, messages[-1].offset + 1)  # 1
                if fresh := [entry for entry in entries if entry and entry.seq > replica.resolved]:
                    answers = [*zip(*[await shard.to(fresh) for shard in shards], strict=True)]
                    outcomes = await Resolver(replica.videos).handle(fresh, answers)
                    await self._settle(replica, outcomes)  # 2, 3
                if messages[-1].offset >= claim.start:
                    await self._announce(replica, before, records, entries)  # 4
                    await broker.reject_foreign(messages)
                if time.monotonic() - committed_at > COMMIT_ANSWERS_S:
                    await asyncio.gather(*(shard.commit() for shard in shards))
                    committed_at = time.monotonic()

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

    async def _announce(
        self,
        replica: Replica,
        before: int,
        records: Sequence[Appended],
        entries: Sequence[Entry | None],
    ) -> None:
        broker, verdicts = self._broker, await replica.videos.verdicts_between(before, replica.seq)
        topic = broker.topics["verdicts"]
        messages = [Outgoing(topic, text.encode(), key.encode()) for key, _, text in verdicts]
        tickets, wanted, seq = [], [], before
        for record, entry in zip(records, entries, strict=True):
            seq = entry.seq if entry else seq
            if record.ticket and isinstance(record.event, Fingerprinted | Failed):
                tickets.append(record.ticket)
                wanted.append((record.event.upload.video_id, seq))
        if tickets:
            receipts = zip(tickets, await replica.videos.verdicts_as_of(wanted), strict=True)
            messages += [broker.internal("receipts", Receipts(p)) for p in wire.packs(receipts)]
        await broker.send(messages)
        now = datetime.now(UTC)
        for _, status, _ in verdicts:
            self._metrics.verdicts.labels(status).inc()
        for entry in filter(None, entries):
            self._metrics.judging.observe((now - entry.at).total_seconds())
