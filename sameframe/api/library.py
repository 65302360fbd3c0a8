"""A library of videos, for async code."""

import asyncio
import os
from collections.abc import (
    AsyncGenerator,
    AsyncIterator,
    Iterable,
    Mapping,
    Sequence,
)
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakSet

from sameframe.agents.fingerprinter import Fingerprinter
from sameframe.agents.renderer import Renderer
from sameframe.api.compare import File, media_of
from sameframe.api.desk import Desk
from sameframe.api.lookups import Lookups
from sameframe.fingerprint.model_file import chosen_model
from sameframe.pool import jobs
from sameframe.pool.workers import Workers
from sameframe.schemas.chart import Chart, chart_from
from sameframe.schemas.errors import InputError, LibraryError
from sameframe.schemas.ledger import Charted, Event
from sameframe.schemas.policy import policy_for
from sameframe.schemas.reports import LibraryStatus
from sameframe.schemas.verdict import Match, Verdict
from sameframe.sources.given import Checked, Given, checked, fields_of
from sameframe.store.backup import back_up
from sameframe.store.database import Database
from sameframe.store.fetch_cache import FetchCache
from sameframe.store.folder import Folder
from sameframe.store.status import status_of
from sameframe.store.videos import Videos
from sameframe.streams.batches import between_charts
from sameframe.tuning.records import Labels, Tuning

if TYPE_CHECKING:
    from sameframe.streams.embedded.runtime import Embedded

PAGE = 1000
FOLLOW_S = 0.2


class AsyncLibrary(Desk):
    """Use it as `async with AsyncLibrary("data") as library`.

    `tolerance` and `model` are those of a new library. Given for an existing one, they must be
    what it already has.
    """

    def __init__(
        self,
        data: str | os.PathLike[str],
        *,
        tolerance: float | str | None = None,
        model: str | os.PathLike[str] | None = None,
        allow_hosts: Iterable[str] = (),
        create: bool = True,
    ) -> None:
        self._path, self._create = Path(data), create
        self._policy = None if tolerance is None else policy_for(tolerance)
        self._model = chosen_model(model)
        self._allow_hosts = list(allow_hosts)
        self._opened: Folder | None = None
        self._pool: Workers | None = None
        self._running: tuple[Embedded, Workers] | None = None
        self._fingerprinter: Fingerprinter | None = None
        self._closers = AsyncExitStack()
        self._streams = WeakSet[AsyncGenerator[Verdict, None]]()

    async def __aenter__(self) -> Self:
        self._opened = await Folder.open(
            self._path, create=self._create, policy=self._policy, model=self._model
        )
        self._closers.push_async_callback(self._opened.database.aclose)
        self._renderer, self._lookups = Renderer(self._opened), Lookups(self._opened.videos)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._opened = self._pool = self._running = self._fingerprinter = None
        for stream in [*self._streams]:  # those that a caller left early
            with suppress(RuntimeError):  # it is being closed already
                await stream.aclose()
        await self._closers.aclose()

    async def ingest(
        self, uploads: Given | Checked, *, live: bool = False
    ) -> AsyncGenerator[Verdict, None]:
        """Yields a verdict for each upload, in input order, once it is safely on disk.

        With `live`, each is judged when it is ready, so that a long video holds nothing up.
        A chart among them has no verdict, and takes effect after the uploads before it.
        """
        if not self._pool:  # a worker loads its libraries while this process loads its own
            await self._workers_at_hand().start(jobs.prepare, await self._folder.usable_model())
        runtime, fingerprinter = await self._start()
        judged = between_charts(
            checked(uploads),
            lambda some: runtime.ingest(some, fingerprinter, live),
            lambda chart: runtime.submit([Charted(chart)]),
        )
        async with aclosing(self._renderer.beside(judged, live)) as verdicts:
            self._streams.add(verdicts)
            async for verdict in verdicts:
                yield verdict

    async def set_chart(self, chart: Chart | Mapping[str, Any]) -> None:
        """Says which videos a region lists now. The rest leave its feed."""
        await self._submit([Charted(chart_from(fields_of(chart)))])

    async def find(self, file: File, *, tolerance: float | str | None = None) -> list[Match]:
        """The stored videos that a file matches, best first. Nothing is added."""
        policy = await self.policy(tolerance)
        runtime, fingerprinter = await self._start()
        evidence = await runtime.look_up(media := await media_of(file, fingerprinter))
        return await self._lookups.matches(media, evidence, policy)

    async def verdict(self, video_id: str) -> Verdict | None:
        video = (await self._folder.videos.get([video_id])).get(video_id)
        return video.verdict if video else None

    async def verdicts(self, *, follow: bool = False) -> AsyncGenerator[Verdict, None]:
        """Every video's current verdict, oldest first; with `follow`, new ones for ever after."""
        position = 0
        while (page := await self._folder.videos.verdicts_after(position, PAGE)) or follow:
            for _, verdict in page:
                yield verdict
            if page:
                position = page[-1][0]
            else:
                await asyncio.sleep(FOLLOW_S)

    async def status(self) -> LibraryStatus:
        return await status_of(self._folder)

    async def tune(
        self,
        *labels: Labels,
        precision: float | str = 0.95,
        corrections: bool = True,
        pick: int | None = None,
        report: str | os.PathLike[str] | None = None,
        to_label: str | os.PathLike[str] | None = None,
    ) -> Tuning:
        """Recommends a tolerance from labelled pairs. It writes only the files that are named."""
        from sameframe.tuning.run import tune

        file = self._folder.database.file
        return await tune(file, labels, precision, corrections, pick, report, to_label)

    async def rebuild(
        self,
        *,
        into: str | os.PathLike[str] | None = None,
        model: str | os.PathLike[str] | None = None,
    ) -> None:
        """Makes the store and the indexes again from the ledger, here or in a new folder.

        With `model`, the new folder's fingerprints are renewed from the stored sketches.
        """
        if into is not None:
            from sameframe.streams.embedded.copying import copy_library

            return await copy_library(self._folder, Path(into), chosen_model(model))
        if model:
            raise InputError("another model needs a new folder: give --into too")
        runtime, _ = await self._start()
        await runtime.rebuild()
        return await self._renderer.catch_up(afresh=True)

    async def backup(self, into: str | os.PathLike[str]) -> None:
        """Copies all that is acknowledged into a new folder, which is itself a library."""
        await back_up(self._folder, Path(into))

    @asynccontextmanager
    async def _history(self) -> AsyncIterator[Videos]:
        async with Database.frozen(self._folder.database.file) as database:
            yield Videos(database)

    async def _submit(self, events: Sequence[Event]) -> list[Verdict]:
        runtime, _ = self._runtime()
        verdicts = await runtime.submit(events)
        await self._renderer.catch_up()
        return verdicts

    @property
    def _folder(self) -> Folder:
        if not self._opened:
            raise LibraryError("the library is not open; use it in a `with` block")
        return self._opened

    def _runtime(self) -> "tuple[Embedded, Workers]":
        """Only when there is something to judge: reading verdicts needs no FAISS."""
        from sameframe.streams.embedded.runtime import Embedded

        if not self._running:
            self._running = Embedded(self._folder, workers := self._workers_at_hand()), workers
            self._closers.push_async_callback(self._running[0].aclose)
        return self._running

    def _workers_at_hand(self) -> Workers:
        if not self._pool:
            self._pool = Workers()
            self._closers.push_async_callback(self._pool.aclose)
        return self._pool

    async def _start(self) -> "tuple[Embedded, Fingerprinter]":
        """Only when there are pictures to handle: a correction needs no model."""
        runtime, workers = self._runtime()
        if not self._fingerprinter:
            model_file, cache = await self._folder.usable_model(), FetchCache(self._folder.database)
            self._fingerprinter = Fingerprinter(
                workers, model_file, allow_hosts=self._allow_hosts, cache=cache
            )
            self._closers.push_async_callback(self._fingerprinter.aclose)
        return runtime, self._fingerprinter
