"""The matcher's stage: one shard reads the whole ledger topic, and answers every entry."""

import asyncio
import logging
from contextlib import AsyncExitStack
from pathlib import Path

from sameframe.agents.matcher import Matcher
from sameframe.matching.index.shard import Shard, holds
from sameframe.pool.workers import Runner
from sameframe.schemas.ledger import runs
from sameframe.schemas.messages import Answers
from sameframe.store.replica import Replica
from sameframe.store.snapshots import Snapshot
from sameframe.streams.kafka import wire
from sameframe.streams.kafka.broker import Broker
from sameframe.streams.kafka.claim import Claim
from sameframe.streams.kafka.local import LocalState
from sameframe.streams.kafka.metrics import Metrics
from sameframe.streams.kafka.reader import Reader
from sameframe.streams.kafka.searches import SearchRequests

RESTORE_BATCH = 500
FINISH_S = 4  # a worker that is leaving has a few seconds more than this

log = logging.getLogger(__name__)


class Matching:
    def __init__(
        self, broker: Broker, metrics: Metrics, local: LocalState, runner: Runner, model_file: Path
    ) -> None:
        self._model_file = model_file
        self._broker, self._metrics, self._local, self._runner = broker, metrics, local, runner

    async def run(self, claim: Claim) -> None:
        """The claim says which shard this is. Its `done` is an offset in the ledger topic."""
        place = claim.place.partition, self._broker.topics.counts["shards"]

        def keep(video_id: str) -> bool:
            return holds(video_id, *place)

        async with self._local.replica("shard-{}-of-{}".format(*place), keep) as (replica, folder):
            answered = await self._answered(claim.place.partition)
            snapshot = Snapshot(folder, self._local.opening.library, *place)
            shard = snapshot.load(answered, self._model_file)
            log.info(
                "shard %d resumes after entry %d; its snapshot has %d",
                *(shard.number, answered, shard.seq),
            )
            await replica.rewind(answered)
            await _restore(shard, replica)
            try:
                await self._follow(claim, shard, replica, snapshot, answered)
            finally:
                if claim.done == replica.offset:  # else it is partway through a batch
                    snapshot.save_if_due(shard, leaving=True)

    async def _follow(
        self, claim: Claim, shard: Shard, replica: Replica, snapshot: Snapshot, answered: int
    ) -> None:
        broker, matcher = self._broker, Matcher(shard, replica.ledger, self._runner)

        async def send(packs: list[Answers]) -> None:
            await broker.send(broker.internal("answers", pack, shard.number) for pack in packs)

        async def answer(messages: list[wire.Message], requests: SearchRequests) -> None:
            added = await replica.add(wire.appended(messages), messages[-1].offset + 1)
            entries = [entry for entry in added if entry and entry.seq > shard.seq]
            shard.apply([entry for entry in entries if entry.seq <= answered])
            fresh = [entry for entry in entries if entry.seq > answered]
            for run in runs(fresh):
                if run[0].searches_again:
                    async for earlier in requests.entries_for(run[0].seq):
                        again = wire.packs(await matcher.search_again(run[0], earlier))
                        await send([Answers(shard.seq, claim.done, [], pack) for pack in again])
                answers = wire.packs(await matcher.handle(run))
                reached = replica.offset if run[-1] is fresh[-1] else claim.done
                await send([Answers(pack[-1].seq, reached, pack) for pack in answers])
            if not fresh and replica.seq >= answered:  # so that its lag can be read off its topic
                await send([Answers(replica.seq, replica.offset, [])])
            self._metrics.events.labels("matcher").inc(len(fresh))
            claim.done = replica.offset

        claim.done = replica.offset
        async with (
            Reader(broker.settings, {broker.partition("ledger"): replica.offset}) as ledger,
            AsyncExitStack() as closers,
        ):
            requests = SearchRequests(broker, replica.ledger, closers)
            async for messages in ledger.follow():
                await _finishing(asyncio.create_task(answer(messages, requests)))
                snapshot.save_if_due(shard)

    async def _answered(self, number: int) -> int:
        """The last entry for which the resolver has had this shard's answer, or can read it."""
        broker, place = self._broker, self._broker.partition("answers", number)
        resolved = await broker.resolved()
        last = await broker.last(wire.ANSWERS, place)
        first = await broker.first(wire.ANSWERS, place, await broker.span(place))
        if first and last and first.seq - len(first.answers) <= resolved:  # none expired unread
            return max(resolved, last.seq)
        return resolved


async def _finishing(batch: asyncio.Task[None]) -> None:
    """If cancelled, it first lets the batch end, since only then can the shard be saved."""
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
