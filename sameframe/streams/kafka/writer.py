"""The writer and the renderer: the topics into an ordinary library folder, and that into feeds."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Self

from faust import Stream

from sameframe.agents.renderer import Renderer
from sameframe.schemas.errors import LibraryError
from sameframe.store.database import Database
from sameframe.store.folder import DATABASE, Folder
from sameframe.store.replica import Replica
from sameframe.streams.batches import in_background
from sameframe.streams.kafka.broker import Broker
from sameframe.streams.kafka.consumer import Assignment, Batches, Consumer
from sameframe.streams.kafka.copy import copy_entries, copy_outcomes, start_copy, until_written
from sameframe.streams.kafka.local import LocalState
from sameframe.streams.kafka.monitor import Metrics
from sameframe.streams.kafka.reader import BATCH, Reader
from sameframe.streams.kafka.wire import Message
from sameframe.streams.topology import LEDGER, WRITER

LINGER_S = 0.2  # no verdict waits for the writer, so it gathers larger transactions
LOCK_POLL_S = 0.2
IDLE_S = 0.2  # with no outcomes, before the ledger is read by itself


class WriterStage:
    """Keeps one folder's copy of the library."""

    def __init__(self, broker: Broker, metrics: Metrics, folder: Folder, name: str) -> None:
        self._broker, self._metrics, self._folder = broker, metrics, folder
        # A group for each folder: every folder is kept whole, by one of the workers that share it.
        self.group = f"{WRITER.name}-{name}"

    @classmethod
    @asynccontextmanager
    async def open(
        cls, broker: Broker, metrics: Metrics, local: LocalState, model: Path
    ) -> AsyncIterator[Self]:
        opening = local.opening
        async with aclosing(await Database.open(local.data / DATABASE)) as database:
            folder = Folder(local.data, database)
            await start_copy(folder, opening, model)
            name = await database.setting("writer")
            if not name or await database.setting("id") != opening.library:
                raise LibraryError(
                    f"{local.data} holds another library; give the worker its own with --data"
                )
            yield cls(broker, metrics, folder, name)

    async def agent(self, stream: Stream, consumer: Consumer) -> None:
        async with Batches(consumer.messages(stream)) as outcomes:
            await consumer.for_each_partition(partial(self._own_folder, outcomes))

    async def _own_folder(self, stream: Batches, assignment: Assignment) -> None:
        while not self._folder.take_ownership():  # the last writer has yet to let go
            await asyncio.sleep(LOCK_POLL_S)
        try:
            replica = await Replica.open(self._folder.database, lambda _: True)
            await self._write(stream, assignment, replica)
        finally:
            self._folder.owner.release()

    async def _write(self, stream: Batches, assignment: Assignment, replica: Replica) -> None:
        broker = self._broker
        async with (
            Reader(broker.settings, {broker.partition(LEDGER.name): replica.offset}) as ledger,
            aclosing(stream.follow(assignment, broker, replica.outcomes_offset)) as batches,
        ):
            while messages := await _next_outcomes(batches, replica, ledger):
                before = replica.resolved
                await broker.reject_foreign(messages)
                count = await copy_outcomes(replica, ledger, messages)
                self._metrics.events.labels(WRITER.name).inc(replica.resolved - before)
                if count < BATCH and messages[-1].offset >= assignment.start:
                    await asyncio.sleep(LINGER_S)


async def _next_outcomes(
    batches: AsyncGenerator[list[Message], None], replica: Replica, ledger: Reader
) -> list[Message] | None:
    """While none come, it follows the ledger alone: a repeated event gets no outcome, and whoever
    sent it waits for the copy to have read that far.
    """

    async def take() -> list[Message] | None:
        return await anext(batches, None)

    async with in_background(take()) as taking:
        while not (await asyncio.wait([taking], timeout=IDLE_S))[0]:
            while not taking.done() and (events := await ledger.poll()):
                await copy_entries(replica, events)
        return taking.result()


async def render(data: Path) -> None:
    """Until it is cancelled, and then once more, for what the writer recorded as it drained."""
    await until_written(data)
    async with aclosing(await Database.open(data / DATABASE)) as database:
        renderer = Renderer(Folder(data, database))
        try:
            await renderer.follow()
        finally:
            await renderer.catch_up()
