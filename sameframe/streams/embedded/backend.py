"""The backend with no broker: the ledger, the stages and the store share one folder."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager

from sameframe.replay.dry_run import HistorySource, StoredHistory
from sameframe.schemas.errors import LibraryError
from sameframe.schemas.ledger import Charted, Event
from sameframe.schemas.reports import StageStatus
from sameframe.schemas.verdict import Verdict
from sameframe.store.database import Database
from sameframe.store.folder import Folder
from sameframe.store.videos import Videos
from sameframe.streams.backend import Arrivals, LibraryOptions
from sameframe.streams.batches import between_charts
from sameframe.streams.local_library import LocalLibrary

PAGE = 1000
FOLLOW_S = 0.2


class EmbeddedBackend:
    """A `Backend` whose stages run in this process, or in another that owns the folder."""

    def __init__(self, options: LibraryOptions) -> None:
        self._options = options

    async def open(self, *, serving: bool = False) -> None:
        options = self._options
        folder = await Folder.open(
            options.data, create=options.create, policy=options.policy, model=options.model
        )
        self._local = LocalLibrary(folder, options.allow_hosts)
        if serving and await folder.database.setting("writer"):
            await self.aclose()
            raise LibraryError(f"{options.data} is a copy of a library on Kafka; use --broker")

    async def watch(self) -> None:
        """A failure here is raised by whichever call waits for a verdict."""
        await asyncio.Future()

    async def aclose(self) -> None:
        await self._local.aclose()

    async def ingest(self, arrivals: Arrivals, live: bool) -> AsyncGenerator[Verdict, None]:
        await self._local.warm_up()
        runtime, fingerprinter = self._local.runtime(), await self._local.fingerprinter()
        judged = between_charts(
            arrivals,
            lambda uploads: runtime.ingest(uploads, fingerprinter, live),
            lambda chart: runtime.submit([Charted(chart)]),
        )
        async with aclosing(self._local.renderer.beside(judged, live)) as verdicts:
            async for verdict in verdicts:
                yield verdict

    async def submit(self, events: Sequence[Event]) -> list[Verdict]:
        verdicts = await self._local.runtime().submit(events)
        await self._local.renderer.catch_up()
        return verdicts

    async def local(self) -> LocalLibrary:
        return self._local

    @asynccontextmanager
    async def history(self) -> AsyncIterator[HistorySource]:
        async with Database.frozen(self._local.folder.database.file) as database:
            yield StoredHistory(Videos(database))

    async def verdicts(self, follow: bool) -> AsyncGenerator[Verdict, None]:
        videos, position = self._local.folder.videos, 0
        while (page := await videos.verdicts_after(position, PAGE)) or follow:
            for _, verdict in page:
                yield verdict
            if page:
                position = page[-1][0]
            else:
                await asyncio.sleep(FOLLOW_S)

    async def stages(self) -> list[StageStatus]:
        return []

    async def rebuild(self) -> None:
        await self._local.folder.usable_model()  # fails before anything is changed
        await self._local.runtime().rebuild()
        await self._local.renderer.catch_up(afresh=True)
