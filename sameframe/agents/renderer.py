"""Recorded verdicts in; each region's feed files out."""

import asyncio
import logging
import shutil
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from filelock import AsyncFileLock

from sameframe.schemas.feed import Card
from sameframe.store.atomic import replace_file
from sameframe.store.cards import Catalogue
from sameframe.store.database import Database
from sameframe.store.folder import Folder

CARDS = 100  # in a feed file
PAUSE_S = 1.0
REST = 20  # times as long as the last rendering took, so that judging keeps its core

log = logging.getLogger(__name__)


class Renderer:
    """Any process may render. They take turns, and each reads the library once its turn comes."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self.path = folder, folder.path / "feeds"
        self._turn = asyncio.Lock()
        self._rendered: int | None = None  # the last ledger entry that the files are known to show

    async def catch_up(self, *, afresh: bool = False) -> None:
        """A folder that cannot be written is logged: feeds must not stop verdicts."""
        async with self._turn:
            resolved = await self._folder.videos.resolved()
            if resolved == self._rendered and not afresh:
                return
            try:
                if self.path.exists() or await Catalogue(self._folder.database).regions():
                    async with (
                        AsyncFileLock(self._folder.path / "feeds.lock", run_in_executor=False),
                        Database.frozen(self._folder.database.file) as database,
                    ):
                        await self._render(Catalogue(database))
                self._rendered = resolved
            except OSError as error:
                log.warning("the feeds in %s are out of date: %s", self.path, error)

    async def follow(self) -> None:
        took_s = 0.0
        while True:
            await asyncio.sleep(max(PAUSE_S, took_s * REST))
            started = time.monotonic()
            await self.catch_up()
            took_s = time.monotonic() - started

    @asynccontextmanager
    async def following(self) -> AsyncIterator[None]:
        """The feeds are kept current during the block, and are so when it ends well."""
        task = asyncio.create_task(self.follow())
        try:
            yield
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
        await self.catch_up()

    async def _render(self, catalogue: Catalogue) -> None:
        from sameframe.feeds import formats  # Jinja is slow to import, and seldom needed

        regions = await catalogue.regions()
        for region in regions:
            cards = (await catalogue.feed(region, None, CARDS)).cards
            sketches = await _sketches(catalogue, cards)
            files = formats.region_files(region, regions, cards, sketches)
            await _write(self.path / formats.folder_name(region), files)
        await _write(self.path, {"index.html": formats.index_page(regions)})
        kept = {*map(formats.folder_name, regions)}
        for file in [*self.path.glob("*/feed.json")]:
            if file.parent.name not in kept:
                shutil.rmtree(file.parent)


async def _sketches(catalogue: Catalogue, cards: list[Card]) -> dict[str, bytes]:
    sketches = {}
    for card in cards:
        if not card.thumbnail_url:
            media, _ = await catalogue.media(card.video_id)
            if cover := media.cover:
                sketches[card.video_id] = cover.sketch
    return sketches


async def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    """An unchanged file keeps its time, so that caches keep it too."""

    def write(file: Path, content: bytes) -> None:
        with suppress(FileNotFoundError):
            if file.read_bytes() == content:
                return
        folder.mkdir(parents=True, exist_ok=True)
        replace_file(file, lambda out: out.write(content))

    def write_all() -> None:
        for name, content in files.items():
            write(folder / name, content)

    writing = asyncio.ensure_future(asyncio.to_thread(write_all))
    try:
        await asyncio.shield(writing)
    finally:
        await asyncio.wait([writing])  # a cancelled rendering keeps its turn until the thread ends
