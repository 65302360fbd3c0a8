"""The backend with no broker: the ledger, the stages and the store share one folder."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, aclosing
from typing import Any

from sameframe.replay.dry_run import HistorySource, stored_history
from sameframe.schemas.ledger import Charted, Event
from sameframe.schemas.reports import StageStatus
from sameframe.schemas.verdict import Verdict
from sameframe.store.folder import Folder
from sameframe.streams.backend import Arrivals, LibraryOptions, check_embedded
from sameframe.streams.batches import between_charts
from sameframe.streams.embedded.intake import intake
from sameframe.streams.local_library import LocalLibrary
from sameframe.streams.topology import FINGERPRINTER, RENDERER, STAGES, WRITER, Stage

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
        if serving:
            try:
                await check_embedded(folder)
            except BaseException:
                await self.aclose()
                raise

    async def watch(self) -> None:
        """A failure here is raised by whichever call waits for a verdict."""
        await asyncio.Future()

    async def aclose(self) -> None:
        await self._local.aclose()

    async def ingest(self, arrivals: Arrivals, live: bool) -> AsyncGenerator[Verdict, None]:
        """The stages are chained in the topology's order, each on the stream of the one before.

        Those between the ledger and the writer run in whichever process owns the folder.
        """
        local = self._local
        await local.warm_up()
        runtime, fingerprinter = local.runtime(), await local.fingerprinter()
        agents: dict[Stage, Callable[[Any], AsyncGenerator[Any, None]]] = {
            FINGERPRINTER: lambda arrivals: between_charts(
                arrivals,
                lambda uploads: intake(uploads, fingerprinter, local.folder.ledger, live),
                lambda chart: runtime.submit([Charted(chart)]),
            ),
            WRITER: runtime.verdicts_for,
            RENDERER: lambda verdicts: local.renderer.beside(verdicts, live),
        }
        stream: Any = arrivals
        for agent in filter(None, map(agents.get, STAGES)):
            stream = agent(stream)
        async with aclosing(stream) as verdicts:
            async for verdict in verdicts:
                yield verdict

    async def submit(self, events: Sequence[Event]) -> list[Verdict]:
        verdicts = await self._local.runtime().submit(events)
        await self._local.renderer.catch_up()
        return verdicts

    async def local(self) -> LocalLibrary:
        return self._local

    def history(self) -> AbstractAsyncContextManager[HistorySource]:
        return stored_history(self._local.folder)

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
