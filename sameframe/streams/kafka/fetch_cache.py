"""A fingerprinter's cache of what was fetched: the copy that a writer keeps in the same folder."""

import asyncio
import logging
import time
from contextlib import AsyncExitStack

from aiokafka.errors import KafkaError

from sameframe.schemas.errors import LibraryError
from sameframe.schemas.fingerprint import Media
from sameframe.schemas.ledger import Content
from sameframe.schemas.upload import Upload
from sameframe.store.database import Database
from sameframe.store.fetch_cache import Cached, FetchCache
from sameframe.store.folder import DATABASE
from sameframe.streams.kafka.broker import Broker
from sameframe.streams.kafka.local import LocalState

LOOK_AGAIN_S = 5  # for a writer that starts later, or is far behind
CATCH_UP_S = 5  # a writer that is running is a few tenths of a second behind
POLL_S = 0.03

log = logging.getLogger(__name__)


class WriterFetchCache:
    """Reads the writer's fetch cache. Where there is none, or it is unreadable, all is fetched."""

    def __init__(self, broker: Broker, local: LocalState, closers: AsyncExitStack) -> None:
        self._broker, self._local, self._closers = broker, local, closers
        self._opened: tuple[Database, FetchCache] | None = None
        self._looking, self._next_look = asyncio.Lock(), 0.0
        self._catching_up: asyncio.Task[bool] | None = None

    async def get(self, upload: Upload, key: bytes) -> Cached | None:
        if time.monotonic() < self._next_look:
            return None
        try:
            if not self._opened:
                async with self._looking:
                    await self._look()
            if not (self._opened and await self._opened[1].get(upload, key)):
                return None
            # The video may have been removed, and this be the upload that brings it back.
            self._catching_up = self._catching_up or asyncio.create_task(self._catch_up())
            is_current = await asyncio.shield(self._catching_up)
            return await self._opened[1].get(upload, key) if is_current else None
        except LibraryError as error:
            log.warning("%s; files are fetched whole", error)
            return None

    async def media(self, content: Content) -> Media | None:
        return await self._opened[1].media(content) if self._opened else None

    async def _catch_up(self) -> bool:
        """Whether the copy gets every outcome that there is now. Later callers ask afresh."""
        self._catching_up = None
        assert self._opened
        try:
            async with asyncio.timeout(CATCH_UP_S):
                end = (await self._broker.span(self._broker.partition("outcomes"))).stop
                while (await self._opened[0].setting("outcomes_offset") or 0) < end:
                    await asyncio.sleep(POLL_S)
        except (TimeoutError, KafkaError):
            self._next_look = time.monotonic() + LOOK_AGAIN_S
            return False
        return True

    async def _look(self) -> None:
        file = self._local.data / DATABASE
        if self._opened or time.monotonic() < self._next_look or not file.exists():
            return
        async with AsyncExitStack() as stack:
            database = await Database.open(file)
            stack.push_async_callback(database.aclose)
            if await database.setting("id") == self._local.opening.library:
                self._opened = database, FetchCache(database)
                self._closers.push_async_exit(stack.pop_all())
            else:
                self._next_look = time.monotonic() + LOOK_AGAIN_S
