"""A library on Kafka, for a server: it writes to the topics, and reads a writer's copy.

Whatever it answers is in that copy by then, so a client's next read sees its own change.
"""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from datetime import UTC, datetime

from sameframe.api.library import AsyncLibrary
from sameframe.api.served import Served
from sameframe.schemas.errors import BrokerError
from sameframe.schemas.ledger import Event
from sameframe.schemas.messages import Appended
from sameframe.schemas.received import Received
from sameframe.schemas.reports import StageStatus
from sameframe.schemas.verdict import Verdict
from sameframe.streams.kafka.broker import Broker
from sameframe.streams.kafka.client import Publisher
from sameframe.streams.kafka.lag import kafka_status
from sameframe.streams.kafka.rendering import until_written
from sameframe.streams.kafka.settings import Settings
from sameframe.streams.kafka.worker import WorkerOptions, run_worker

ROLES = ("writer", "renderer")
POLL_S = 0.03
CHANGE_S = 50  # within the minute after which proxies commonly give up
STATUS_S = 10


class KafkaServed(Served):
    def __init__(self, settings: Settings, options: WorkerOptions) -> None:
        super().__init__(options.data, allow_hosts=options.allow_hosts, create=False)
        self._settings, self._options = settings, options

    async def stages(self) -> list[StageStatus]:
        async with self._connected(STATUS_S, "Kafka does not answer") as broker:
            return (await kafka_status(broker)).stages

    async def _open(self) -> None:
        self._keep(run_worker(self._settings, self._options, asyncio.Event()))
        written = asyncio.create_task(until_written(self._path))
        await asyncio.wait([written, *self._duties], return_when=asyncio.FIRST_COMPLETED)
        if written.cancel():
            await self.watch()
        written.result()
        await AsyncLibrary.__aenter__(self)

    async def _judge(self, uploads: AsyncIterable[Received]) -> AsyncGenerator[Verdict, None]:
        async with (
            Publisher(self._settings) as publisher,
            aclosing(publisher.ingest(uploads)) as verdicts,
        ):
            async for verdict in verdicts:
                while not await self._has(verdict):
                    await asyncio.sleep(POLL_S)
                yield verdict

    async def _submit(self, events: Sequence[Event]) -> list[Verdict]:
        ledger, videos, verdicts = self._folder.ledger, self._folder.videos, []
        late = "the workers have not judged it; it may yet take effect"
        async with self._connected(CHANGE_S, late) as broker:
            for event in events:
                before, record = await ledger.last(), Appended(datetime.now(UTC), event)
                [offset] = await broker.send([broker.internal("ledger", record)])
                while not (seq := await ledger.at_offset(offset, before)):
                    await asyncio.sleep(POLL_S)
                while await videos.resolved() < seq:
                    await asyncio.sleep(POLL_S)
                verdicts += await videos.given_by(seq - 1, seq)
        await self._renderer.catch_up()
        return verdicts

    async def _has(self, verdict: Verdict) -> bool:
        copied = await self.verdict(verdict.video_id)
        return bool(copied and copied.revision >= verdict.revision)

    @asynccontextmanager
    async def _connected(self, most_s: float, late: str) -> AsyncIterator[Broker]:
        """A connection for each use, so that none is left broken by an outage."""
        try:
            async with asyncio.timeout(most_s), Broker.connect(self._settings) as broker:
                yield broker
        except TimeoutError:
            raise BrokerError(f"after {most_s} s, {late}") from None
