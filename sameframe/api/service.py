"""A library that stays open for a server: it takes uploads at any time, and has readers."""

import asyncio
import uuid
from collections.abc import Mapping
from contextlib import AsyncExitStack, aclosing
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout
from msgspec.structs import replace

from sameframe.agents.fingerprinter import Fingerprinter
from sameframe.api.compare import Lookups
from sameframe.api.library import AsyncLibrary
from sameframe.pool.workers import Workers
from sameframe.schemas.errors import LibraryError
from sameframe.schemas.fingerprint import Media
from sameframe.schemas.ledger import Fingerprinted
from sameframe.schemas.received import now_ns
from sameframe.schemas.upload import upload_from
from sameframe.schemas.verdict import Match, Verdict
from sameframe.sources.files import Checked
from sameframe.store.cards import Catalogue
from sameframe.store.database import Database
from sameframe.store.review_queue import ReviewQueue
from sameframe.store.status import Activity
from sameframe.store.videos import Videos
from sameframe.streams.backend import LEAVE_S
from sameframe.streams.batches import in_background
from sameframe.streams.inbox import Inbox


class Service:
    """Opens a library, and adds what a server needs: an inbox, readers and quick lookups."""

    def __init__(self, library: AsyncLibrary) -> None:
        self.library = library

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            self.library.serving = True
            await stack.enter_async_context(self.library)
            self._local = local = await self.library.backend.local()
            folder = local.folder
            try:  # the inbox has one reader
                stack.enter_context(FileLock(folder.path / "server.lock", blocking=False))
            except Timeout:
                raise LibraryError(f"another server has {folder.path}; stop it first") from None

            # Pages have a connection of their own, so that they wait for no transaction.
            reader = await Database.open(folder.database.file)
            await stack.enter_async_context(aclosing(reader))
            self.videos, self.catalogue = Videos(reader), Catalogue(reader)
            self.review_queue, self.activity = ReviewQueue(reader), Activity(reader)

            model, self._lookups = await folder.usable_model(), Lookups(folder.videos)
            await local.runtime().look_up(Media())  # loads the indexes before anyone waits
            # Lookups have workers of their own, so that they wait behind no upload's video.
            self._workers = await stack.enter_async_context(aclosing(Workers(depth=1)))
            self._fingerprinter = Fingerprinter(self._workers, model, allow_hosts=local.allow_hosts)
            stack.push_async_callback(self._fingerprinter.aclose)

            self.inbox = self.library.pending = Inbox(
                folder.database,
                lambda uploads: self.library.ingest(Checked(uploads), live=True),
            )
            await self.inbox.load()
            self._tasks = [
                await stack.enter_async_context(in_background(work(), LEAVE_S))
                for work in (self.library.backend.watch, self.inbox.run)
            ]
            self._closers = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._closers.aclose()

    async def watch(self) -> None:
        """Raises whatever stops the library's own work."""
        [ended, *_], _ = await asyncio.wait(self._tasks, return_when=asyncio.FIRST_COMPLETED)
        ended.result()

    async def add_file(self, file: Path, fields: Mapping[str, object]) -> Verdict:
        """Judges a picture or a video that is not kept. Its digest stands for its address."""
        upload_from({**fields, "thumbnail_url": file})  # bad fields are refused before the work
        media = await (await self._local.fingerprinter()).read(str(file))
        parts = {"thumbnail_url": media.picture, "video_url": media.footage}
        named = {name: f"upload://{part.digest.hex()}" for name, part in parts.items() if part}
        upload = upload_from({**fields, **named})
        key = uuid.uuid4().bytes  # a file that is sent again is another sighting
        event = Fingerprinted(key, upload, media.picture, media.footage, received=now_ns())
        await self.library.backend.submit([event])
        return (await self.videos.get([upload.video_id]))[upload.video_id].verdict

    async def look_up(
        self, file: Path | str, tolerance: float | None, *, thorough: bool = False
    ) -> list[Match]:
        """As `find`; but unless `thorough`, it gives up on a list of candidates that fails."""
        reading = self._fingerprinter.read(str(file))
        media, policy = await asyncio.gather(reading, self.videos.policy())
        policy = policy if tolerance is None else replace(policy, tolerance=tolerance)
        evidence = await self._local.runtime().look_up(media, None if thorough else self._workers)
        return await self._lookups.matches(media, evidence, policy)
