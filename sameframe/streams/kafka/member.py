"""One stage's place in its consumer group: a task for each partition that Kafka gives it."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from sameframe.streams.kafka.claim import Claim
from sameframe.streams.kafka.driver import App
from sameframe.streams.kafka.settings import Settings
from sameframe.streams.kafka.wire import Partition, message_from

Stage = Callable[[Claim], Coroutine[None, None, None]]

COMMIT_EVERY_S = 1  # about this much work is done again after kill -9
COMMIT_S = 2  # a commit only saves work, so a rebalance does not wait long for one

log = logging.getLogger(__name__)


class Member:
    def __init__(
        self,
        settings: Settings,
        group: str,
        topic: str,
        stage: Stage,
        *,
        commits: bool = True,
        pause_s: float = 0,
    ) -> None:
        self.group, self._stage, self._commits = group, stage, commits
        self.claims: dict[Partition, Claim] = {}
        self.joined = False
        self._assigned: set[Partition] = set()
        self._generation = 0
        self._tasks: dict[Claim, asyncio.Task[None]] = {}
        self._committed: dict[TopicPartition, int] = {}
        self._closed = False
        self._app = App(group, settings, self, pause_s)

        async def agent(stream: Any) -> None:
            async for event in stream.events():
                message = message_from(event.message)
                if claim := self.claims.get(Partition(message.topic, message.partition)):
                    await claim.put(message)

        self._app.agent(self._app.topic(topic, acks=False, allow_empty=True), name=group)(agent)

    async def run(self) -> None:
        """Until something fails. Then the process must end, for a supervisor to restart."""
        starting = asyncio.create_task(self._app.start())  # ends after the first rebalance
        while True:
            await asyncio.sleep(COMMIT_EVERY_S)
            if starting.done():
                starting.result()
            for claim, task in [*self._tasks.items()]:
                if task.done():
                    del self._tasks[claim]
                    if not task.cancelled():
                        task.result()
                    if not claim.closed:
                        raise RuntimeError(f"the work on {claim.place} stopped by itself")
            if self._app.consumer.started and self._app.topics.started:
                await self._app.check()
                await self._commit()

    async def finish(self) -> None:
        """Takes no more messages, and waits for those in hand."""
        self._close()
        if self._tasks:
            await asyncio.wait(self._tasks.values())

    async def leave(self) -> None:
        """Drops what is unfinished, commits the rest, and lets the others take over at once."""
        self._close()
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        await self._commit()
        await self._app.stop()

    async def on_revoked(self) -> None:
        """Every rebalance revokes everything, so the work goes on until the outcome is known."""
        await self._commit()

    def on_assigned(self, places: set[Partition], generation: int) -> None:
        # After a missed generation, another worker may have owned anything in between.
        kept = places if generation == self._generation + 1 else set()
        for place in self.claims.keys() - kept:
            (claim := self.claims.pop(place)).close()
            if task := self._tasks.get(claim):
                task.cancel()
        if places != self._assigned or not self.joined:
            log.info("%s has partitions %s", self.group, sorted(p.partition for p in places))
        self._assigned, self._generation, self.joined = places, generation, True

    def resume_from(self, committed: Mapping[Partition, int]) -> Mapping[Partition, int]:
        for place in (self._assigned & committed.keys()) - self.claims.keys():
            if not self._closed:
                earlier = [task for claim, task in self._tasks.items() if claim.place == place]
                claim = self.claims[place] = Claim(place, committed[place])
                self._tasks[claim] = asyncio.create_task(self._work(claim, earlier))
        return {place: claim.wanted for place, claim in self.claims.items()}

    async def _work(self, claim: Claim, earlier: list[asyncio.Task[None]]) -> None:
        if earlier:  # it still has the partition's files open
            await asyncio.wait(earlier)
        await self._stage(claim)

    def _close(self) -> None:
        self._closed = True
        for claim in self.claims.values():
            claim.close()

    async def _commit(self) -> None:
        offsets = {TopicPartition(*place): claim.done for place, claim in self.claims.items()}

        async def commit(consumer: AIOKafkaConsumer) -> None:
            await consumer.commit(offsets)

        if self._commits and offsets and offsets != self._committed:
            with suppress(KafkaError, TimeoutError):
                async with asyncio.timeout(COMMIT_S):
                    await self._app.with_consumer(commit)
                self._committed = offsets
