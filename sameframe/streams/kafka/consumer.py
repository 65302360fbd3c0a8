"""One stage's Faust agent and its consumer group: which partitions it owns, and what to commit."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine, Mapping
from contextlib import aclosing, suppress
from functools import partial
from typing import Self

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError
from faust import Stream

from sameframe.streams.kafka.broker import Broker
from sameframe.streams.kafka.driver import App
from sameframe.streams.kafka.reader import BATCH, FETCH_BYTES
from sameframe.streams.kafka.wire import Message, Partition, message_from
from sameframe.streams.topology import SHARDS, Stage

Work = Coroutine[None, None, None]
Agent = Callable[[Stream, "Consumer"], Work]

COMMIT_EVERY_S = 1  # about this much work is done again after kill -9
COMMIT_S = 2  # a commit only saves work, so a rebalance does not wait long for one

log = logging.getLogger(__name__)


class Assignment:
    """A partition and the offsets reached in it, for as long as this worker owns it."""

    def __init__(self, place: Partition, start: int) -> None:
        self.place = place
        self.start = start  # what the group had committed: all before it has had its effects
        self.position = start  # the next offset that the agent is to be given
        self.done = start  # the stage moves this on, and it is what gets committed
        self.closed = False


class Consumer:
    """Runs a stage's agent as one member of a consumer group, and commits what it has finished."""

    def __init__(
        self, broker: Broker, stage: Stage, agent: Agent, *, group: str = "", pause_s: float = 0
    ) -> None:
        self.stage, self.group = stage, broker.topics[group or stage.name]
        self.assignments: dict[Partition, Assignment] = {}
        self.joined = False
        self._assigned: set[Partition] = set()
        self._generation = 0
        self._new_assignments = asyncio.Queue[Assignment]()
        self._tasks: dict[asyncio.Task[None], Assignment] = {}
        self._committed: dict[TopicPartition, int] = {}
        self._closed = False
        self._failure = asyncio.Future[BaseException]()
        self._app = app = App(self.group, broker.settings, self, pause_s)

        async def run_agent(stream: Stream) -> None:
            try:
                await agent(stream, self)
            except Exception as error:  # Faust would restart it, past the message that it held
                self._fail(error)
            if not self._closed:
                self._fail(RuntimeError(f"the stream of {self.group} stopped by itself"))

        source = SHARDS if stage.sharded else stage.reads[0]
        topic = app.topic(broker.topics[source.name], acks=False, allow_empty=True)
        app.agent(topic, name=stage.name)(run_agent)

    async def run(self) -> None:
        """Until something fails. Then the process must end, for a supervisor to restart."""
        starting = asyncio.create_task(self._app.start())  # ends after the first rebalance
        while True:
            await asyncio.wait([self._failure], timeout=COMMIT_EVERY_S)
            if self._failure.done():
                raise self._failure.result()
            if starting.done():
                starting.result()
            if self._app.consumer.started and self._app.topics.started:
                await self._app.check()
                await self._commit()

    async def messages(self, stream: Stream) -> AsyncIterator[tuple[Assignment, Message]]:
        """The stream, less what a rebalance repeats and what is no longer this worker's."""
        async for event in stream.events():
            message = message_from(event.message)
            assignment = self.assignments.get(Partition(message.topic, message.partition))
            if assignment and not assignment.closed and message.offset >= assignment.position:
                assignment.position = message.offset + 1
                yield assignment, message

    def start_task(self, assignment: Assignment, work: Work) -> asyncio.Task[None]:
        """It is cancelled if the partition goes to another worker. If it fails, the stage does."""
        task = asyncio.create_task(work)
        self._tasks[task] = assignment
        task.add_done_callback(self._on_task_done)
        return task

    async def for_each_partition(self, work: Callable[[Assignment], Work]) -> None:
        """Starts the work as soon as a partition is assigned, whether or not it has messages."""

        async def after(earlier: list[asyncio.Task[None]], assignment: Assignment) -> None:
            if earlier:  # they still have the partition's files open
                await asyncio.wait(earlier)
            await work(assignment)

        while True:
            assignment = await self._new_assignments.get()
            if not assignment.closed:
                earlier = [t for t, owner in self._tasks.items() if owner.place == assignment.place]
                self.start_task(assignment, after(earlier, assignment))

    async def finish(self) -> None:
        """Takes no more messages, and waits for those in hand."""
        self._close()
        if self._tasks:
            await asyncio.wait(self._tasks)

    async def leave(self) -> None:
        """Drops what is unfinished, commits the rest, and lets the others take over at once."""
        self._close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._commit()
        await self._app.stop()

    async def on_revoked(self) -> None:
        """Every rebalance revokes everything, so the work goes on until the outcome is known."""
        await self._commit()

    def on_assigned(self, places: set[Partition], generation: int) -> None:
        # After a missed generation, another worker may have owned anything in between.
        kept = places if generation == self._generation + 1 else set()
        lost = [self.assignments.pop(place) for place in self.assignments.keys() - kept]
        for assignment in lost:
            assignment.closed = True
        for task, assignment in self._tasks.items():
            if assignment in lost:
                task.cancel()
        if places != self._assigned or not self.joined:
            log.info("%s has partitions %s", self.group, sorted(p.partition for p in places))
        self._assigned, self._generation, self.joined = places, generation, True

    def resume_from(self, committed: Mapping[Partition, int]) -> Mapping[Partition, int]:
        if not self._closed:
            for place in (self._assigned & committed.keys()) - self.assignments.keys():
                self.assignments[place] = Assignment(place, committed[place])
                self._new_assignments.put_nowait(self.assignments[place])
        return {place: assignment.position for place, assignment in self.assignments.items()}

    def _on_task_done(self, task: asyncio.Task[None]) -> None:
        assignment = self._tasks.pop(task)
        if task.cancelled():
            if not assignment.closed:
                self._fail(RuntimeError(f"the work on {assignment.place} stopped by itself"))
        elif error := task.exception():
            self._fail(error)

    def _fail(self, error: BaseException) -> None:
        if not self._failure.done():  # messages in hand fail together, for one cause
            self._failure.set_result(error)

    def _close(self) -> None:
        self._closed = True
        for assignment in self.assignments.values():
            assignment.closed = True

    async def _commit(self) -> None:
        if self.stage.sharded:  # a shard's place is in its answers
            return
        offsets = {TopicPartition(*place): each.done for place, each in self.assignments.items()}

        async def commit(consumer: AIOKafkaConsumer) -> None:
            await consumer.commit(offsets)

        if offsets and offsets != self._committed:
            with suppress(KafkaError, TimeoutError):
                async with asyncio.timeout(COMMIT_S):
                    await self._app.with_consumer(commit)
                self._committed = offsets


class Batches:
    """A one-partition stream, read a batch ahead.

    Faust's `stream.take` gives no offsets, has no limit in bytes, and holds back a short batch.
    """

    def __init__(self, messages: AsyncIterator[tuple[Assignment, Message]]) -> None:
        self._messages = messages
        self._waiting: list[tuple[Assignment, Message]] = []
        self._bytes = 0
        self._filled, self._emptied = asyncio.Event(), asyncio.Event()

    async def __aenter__(self) -> Self:
        self._reading = asyncio.create_task(self._read())
        self._reading.add_done_callback(lambda _: self._filled.set())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._reading.cancel()
        await asyncio.wait([self._reading])

    async def take(self, assignment: Assignment) -> list[Message]:
        """Whatever has gathered, once something has. Nothing means that the stream is over."""
        while not assignment.closed:
            taken = [message for owner, message in self._waiting if owner is assignment]
            self._waiting, self._bytes = [], 0
            self._emptied.set()
            if taken:
                return taken
            if self._reading.done():
                self._reading.result()
                raise RuntimeError(f"the stream of {assignment.place} stopped by itself")
            self._filled.clear()
            await self._filled.wait()
        return []

    async def follow(
        self, assignment: Assignment, broker: Broker, offset: int
    ) -> AsyncGenerator[list[Message], None]:
        """Every message from where a stage's own state ends. A batch is done when the next is
        asked for. What lies before the stream is read directly, which is many times quicker.
        """
        read = partial(broker.read, assignment.place)
        async with aclosing(read(offset, assignment.start)) as earlier:
            async for messages in earlier:
                yield messages
        offset = max(offset, assignment.start)
        while taken := await self.take(assignment):
            end = taken[-1].offset + 1
            messages = [message for message in taken if message.offset >= offset]
            if len(messages) < end - offset:  # offsets are missing; the broker has the last word
                messages = [message async for some in read(offset, end) for message in some]
            if messages:
                yield messages
            assignment.done, offset = end, max(offset, end)

    async def _read(self) -> None:
        async for assignment, message in self._messages:
            self._waiting.append((assignment, message))
            self._bytes += len(message.value)
            self._filled.set()
            if len(self._waiting) >= BATCH or self._bytes >= FETCH_BYTES:
                self._emptied.clear()
                await self._emptied.wait()
