"""An open library folder, and the processes and indexes that work on it.

Each part starts when it is first needed: reading verdicts needs no FAISS, and a correction needs
no model.
"""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from sameframe.agents.fingerprinter import Fingerprinter
from sameframe.agents.renderer import Renderer
from sameframe.pool import jobs
from sameframe.pool.workers import Workers
from sameframe.store.fetch_cache import FetchCache
from sameframe.store.folder import Folder

if TYPE_CHECKING:
    from sameframe.streams.embedded.runtime import Embedded


class LocalLibrary:
    """The embedded library itself, or this machine's copy of one on Kafka."""

    def __init__(self, folder: Folder, allow_hosts: Sequence[str]) -> None:
        self.folder, self.allow_hosts, self.renderer = folder, allow_hosts, Renderer(folder)
        self._workers: Workers | None = None
        self._runtime: Embedded | None = None
        self._fingerprinter: Fingerprinter | None = None
        self._closers = AsyncExitStack()
        self._closers.push_async_callback(folder.database.aclose)

    async def warm_up(self) -> None:
        """Starts a worker, which then loads its libraries while this process loads its own."""
        if not self._workers:
            await self._pool().start(jobs.prepare, await self.folder.usable_model())

    def runtime(self) -> "Embedded":
        from sameframe.streams.embedded.runtime import Embedded

        if not self._runtime:
            self._runtime = Embedded(self.folder, self._pool())
            self._closers.push_async_callback(self._runtime.aclose)
        return self._runtime

    async def fingerprinter(self) -> Fingerprinter:
        if not self._fingerprinter:
            model_file, cache = await self.folder.usable_model(), FetchCache(self.folder.database)
            self._fingerprinter = Fingerprinter(
                self._pool(), model_file, allow_hosts=self.allow_hosts, cache=cache
            )
            self._closers.push_async_callback(self._fingerprinter.aclose)
        return self._fingerprinter

    async def aclose(self) -> None:
        await self._closers.aclose()

    def _pool(self) -> Workers:
        if not self._workers:
            self._workers = Workers()
            self._closers.push_async_callback(self._workers.aclose)
        return self._workers
