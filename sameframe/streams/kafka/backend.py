"""The backend on Kafka: it writes to the topics, and reads a copy of them on this machine."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from datetime import UTC, datetime

from sameframe.fingerprint.model_file import BUILT_IN_MODEL, model_name
from sameframe.replay.dry_run import HistorySource, stored_history
from sameframe.schemas.errors import BrokerError, InputError
from sameframe.schemas.ledger import Event
from sameframe.schemas.messages import Appended
from sameframe.schemas.reports import StageStatus
from sameframe.schemas.verdict import Verdict
from sameframe.store.atomic import replace_file
from sameframe.store.database import Database
from sameframe.store.folder import DATABASE, Folder
from sameframe.streams.backend import LEAVE_S, Arrivals, LibraryOptions
from sameframe.streams.kafka import copy
from sameframe.streams.kafka.broker import Broker
from sameframe.streams.kafka.client import publish, read_verdicts
from sameframe.streams.kafka.lag import kafka_status
from sameframe.streams.kafka.local import state_folder
from sameframe.streams.kafka.scan import ScannedHistory
from sameframe.streams.kafka.settings import Settings
from sameframe.streams.local_library import LocalLibrary
from sameframe.streams.topology import LEDGER, OUTCOMES, RENDERER, WRITER

SERVER_ROLES = (WRITER.role, RENDERER.role)
CHANGE_S = 50  # a server answers within the minute after which proxies commonly give up
STATUS_S = 10
NEARLY = 0.85  # copying an outcome costs at least seven times what scanning it does


class KafkaBackend:
    """A `Backend` whose stages run in `sameframe worker` processes. It moves no group's offset.

    The copy is a writer's, if one keeps it in `data`; otherwise it lies under `data/kafka`.
    A server runs a writer of its own, and so goes on answering while the broker is down.
    """

    def __init__(self, options: LibraryOptions, settings: Settings) -> None:
        self._options, self._settings = options, settings
        self._local: LocalLibrary | None = None
        self._writer: asyncio.Task[None] | None = None
        self._turn = asyncio.Lock()  # to open the copy, or add to it

    async def open(self, *, serving: bool = False) -> None:
        if serving:
            await self._start_writer()
            return
        options = self._options
        name = model_name(options.model or BUILT_IN_MODEL)
        async with self._connected(sends=options.create) as broker:
            await (broker.topics.prepare() if options.create else broker.opening())
            self._opening = await broker.open_library(name, options.policy)
        if options.model and name != self._opening.model:
            raise BrokerError(f"the library uses model {self._opening.model}, not {name}")

    async def watch(self) -> None:
        await (asyncio.shield(self._writer) if self._writer else asyncio.Future())

    async def aclose(self) -> None:
        local, writer = self._local, self._writer
        self._local = self._writer = None
        if writer:
            writer.cancel()
            await asyncio.wait([writer], timeout=LEAVE_S)
        if local:
            await local.aclose()

    async def ingest(self, arrivals: Arrivals, live: bool) -> AsyncGenerator[Verdict, None]:
        """Always in input order."""
        async with (
            self._connected(sends=True) as broker,
            aclosing(publish(broker, arrivals)) as verdicts,
        ):
            async for verdict in verdicts:
                while self._writer and not await self._is_copied(verdict):
                    await asyncio.sleep(copy.POLL_S)
                yield verdict

    async def submit(self, events: Sequence[Event]) -> list[Verdict]:
        if not events:
            return []
        local = await self._opened_copy()
        folder, now = local.folder, datetime.now(UTC)
        before = await folder.ledger.last()
        late = "the workers have not judged it; it may yet take effect"
        async with self._in_time(CHANGE_S, late), self._connected(sends=True) as broker:
            sent = await broker.send(broker.internal(LEDGER.name, Appended(now, e)) for e in events)
            await self._until_copied(folder, broker, offset=max(sent) + 1)
        verdicts = list[Verdict]()
        for seq in await copy.entries_at(folder, sent, before):
            verdicts += await folder.videos.given_by(seq - 1, seq)
        if folder.path == self._options.data.absolute():
            await local.renderer.catch_up()
        return verdicts

    async def local(self) -> LocalLibrary:
        local = await self._opened_copy()
        if not self._writer:
            async with self._connected() as broker:
                await self._until_copied(local.folder, broker, seq=await broker.resolved())
        return local

    @asynccontextmanager
    async def history(self) -> AsyncIterator[HistorySource]:
        """Straight from the topic, until the copy is far enough along to be the quicker way."""
        folder = (await self._opened_copy()).folder
        if not self._writer:
            copied = await folder.database.setting("outcomes_offset")
            async with self._connected() as broker:
                end = (await broker.span(broker.partition(OUTCOMES.name))).stop
                if (copied or 0) < end * NEARLY:
                    yield ScannedHistory(broker, end)
                    return
                await self._until_copied(folder, broker, seq=await broker.resolved())
        async with stored_history(folder) as history:
            yield history

    async def verdicts(self, follow: bool) -> AsyncGenerator[Verdict, None]:
        """From the verdict topic, so they are in order only within each of its partitions."""
        async with self._connected() as broker, aclosing(read_verdicts(broker, follow)) as verdicts:
            async for verdict in verdicts:
                yield verdict

    async def stages(self) -> list[StageStatus]:
        async with self._in_time(STATUS_S, "Kafka does not answer"), self._connected() as broker:
            return (await kafka_status(broker)).stages

    async def rebuild(self) -> None:
        raise InputError(
            "a library on Kafka is rebuilt into a new folder: give --into too. "
            "A worker rebuilds its own state when it starts with an empty --data"
        )

    async def _start_writer(self) -> None:
        from sameframe.streams.kafka.worker import WorkerOptions, run_worker  # it imports Faust

        options = self._options
        own = WorkerOptions(
            data=options.data, roles=SERVER_ROLES, policy=options.policy, model=options.model
        )
        self._writer = asyncio.create_task(run_worker(self._settings, own, asyncio.Event()))
        written = asyncio.create_task(copy.until_written(options.data))
        try:
            await asyncio.wait([written, self._writer], return_when=asyncio.FIRST_COMPLETED)
            await (written if written.done() else self._writer)
            folder = await Folder.open(options.data, create=False)
        except BaseException:
            written.cancel()
            await self.aclose()
            raise
        self._local = LocalLibrary(folder, options.allow_hosts)

    async def _opened_copy(self) -> LocalLibrary:
        """Not before it is needed: `ingest` and `verdicts` write nothing on this machine."""
        if self._local:
            return self._local
        async with self._turn:
            if not self._local:
                path, model = self._options.data.absolute(), self._options.model
                if not await copy.is_copy(path, self._opening):
                    path = state_folder(path, self._opening) / "copy"
                    path.mkdir(exist_ok=True)
                folder = Folder(path, await Database.open(path / DATABASE))
                self._local = LocalLibrary(folder, self._options.allow_hosts)
                await copy.start_copy(folder, self._opening, None)
                if model and not folder.model_file.exists():
                    replace_file(folder.model_file, lambda out: out.write(model.read_bytes()))
            return self._local

    async def _until_copied(
        self, folder: Folder, broker: Broker, seq: int = 0, offset: int = 0
    ) -> None:
        if self._writer:
            while not await copy.holds(folder, seq, offset):
                await asyncio.sleep(copy.POLL_S)
        else:
            async with self._turn:
                await copy.until_copied(folder, broker, seq, offset)

    async def _is_copied(self, verdict: Verdict) -> bool:
        videos = (await self._opened_copy()).folder.videos
        video = (await videos.get([verdict.video_id])).get(verdict.video_id)
        return bool(video and video.verdict.revision >= verdict.revision)

    def _connected(self, *, sends: bool = False) -> AbstractAsyncContextManager[Broker]:
        """A connection for each use, so that none is left broken by an outage."""
        return Broker.connect(self._settings, sends=sends)

    @asynccontextmanager
    async def _in_time(self, most_s: float, late: str) -> AsyncIterator[None]:
        """Only a server gives up. A command waits, and says for what."""
        try:
            async with asyncio.timeout(most_s if self._writer else None):
                yield
        except TimeoutError:
            raise BrokerError(f"after {most_s} s, {late}") from None
