"""A library that stays open for a server: it takes uploads at any time, and has readers."""

import asyncio
import uuid
from collections.abc import AsyncGenerator, AsyncIterable, Coroutine, Mapping
from contextlib import aclosing
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout
from msgspec.structs import replace

from sameframe.agents.fingerprinter import Fingerprinter
from sameframe.api.library import AsyncLibrary
from sameframe.pool.workers import Workers
from sameframe.schemas.errors import LibraryError
from sameframe.schemas.fingerprint import Media
from sameframe.schemas.ledger import Fingerprinted
from sameframe.schemas.received import Received, now_ns
from sameframe.schemas.reports import StageStatus
from sameframe.schemas.upload import upload_from
from sameframe.schemas.verdict import Match, Verdict
from sameframe.sources.given import Checked
from sameframe.store.cards import Catalogue
from sameframe.store.database import Database
from sameframe.store.review_queue import ReviewQueue
from sameframe.store.status import Activity
from sameframe.store.videos import Videos
from sameframe.streams.inbox import Inbox, InboxTable

LEAVE_S = 10  # a client can wait for ever for a broker that is down


class Served(AsyncLibrary):
    async def __aenter__(self) -> Self:
        self._duties: list[asyncio.Task[None]] = []
        try:
            await self._open()
            self._claim()
            # Pages have a connection of their own, so that they wait for no transaction.
            reader = await Database.open(self._folder.database.file)
            await self._closers.enter_async_context(aclosing(reader))
            self.videos, self.catalogue = Videos(reader), Catalogue(reader)
            self.review_queue, self.activity = ReviewQueue(reader), Activity(reader)
            runtime, _ = await self._start()
            await runtime.look_up(Media())  # loads the indexes before anyone waits for them
            # Lookups have workers of their own, so that they wait behind no upload's video.
            self._workers, model = Workers(depth=1), await self._folder.checked_model()
            self._reader = Fingerprinter(self._workers, model, allow_hosts=self._allow_hosts)
            for part in (self._workers, self._reader):
                self._closers.push_async_callback(part.aclose)
            self.inbox = Inbox(InboxTable(self._folder.database), self._judge)
            await self.inbox.load()
            self._keep(self.inbox.run())
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        for duty in reversed(self._duties):
            duty.cancel()
            await asyncio.wait([duty], timeout=LEAVE_S)
        await super().__aexit__()

    async def watch(self) -> None:
        """Raises whatever stops the library's own work."""
        [ended, *_], _ = await asyncio.wait(self._duties, return_when=asyncio.FIRST_COMPLETED)
        ended.result()

    async def add_file(self, file: Path, fields: Mapping[str, object]) -> Verdict:
        """Judges a picture or a video that is not kept. Its digest stands for its address."""
        upload_from({**fields, "thumbnail_url": file})  # bad fields are refused before the work
        _, fingerprinter = await self._start()
        media = await fingerprinter.read(str(file))
        parts = {"thumbnail_url": media.picture, "video_url": media.footage}
        named = {name: f"upload://{part.digest.hex()}" for name, part in parts.items() if part}
        upload = upload_from({**fields, **named})
        key = uuid.uuid4().bytes  # a file that is sent again is another sighting
        event = Fingerprinted(key, upload, media.picture, media.footage, received=now_ns())
        await self._submit([event])
        return (await self.videos.get([upload.video_id]))[upload.video_id].verdict

    async def look_up(
        self, file: Path | str, tolerance: float | None, *, thorough: bool = False
    ) -> list[Match]:
        """As `find`; but unless `thorough`, it gives up on a list of candidates that fails."""
        runtime, _ = await self._start()
        media, policy = await asyncio.gather(self._reader.read(str(file)), self.videos.policy())
        policy = policy if tolerance is None else replace(policy, tolerance=tolerance)
        evidence = await runtime.look_up(media, None if thorough else self._workers)
        return await self._lookups.matches(media, evidence, policy)

    async def stages(self) -> list[StageStatus]:
        """The stages that run elsewhere."""
        return []

    async def _open(self) -> None:
        await super().__aenter__()
        if await self._folder.database.setting("writer"):
            raise LibraryError(f"{self._path} is a copy of a library on Kafka; use --broker")

    def _judge(self, uploads: AsyncIterable[Received]) -> AsyncGenerator[Verdict, None]:
        return self.ingest(Checked(uploads), live=True)

    def _awaits(self, video_id: str) -> bool:
        return video_id in self.inbox

    def _keep(self, duty: Coroutine[None, None, None]) -> None:
        self._duties.append(asyncio.create_task(duty))

    def _claim(self) -> None:
        """The inbox has one reader."""
        try:
            self._closers.enter_context(FileLock(self._folder.path / "server.lock", blocking=False))
        except Timeout:
            raise LibraryError(f"another server has {self._path}; stop it first") from None
