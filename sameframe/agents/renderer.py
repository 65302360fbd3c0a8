"""Recorded verdicts in; each region's feed files out."""

import asyncio
import logging
import shutil
import time
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress
from pathlib import Path

from filelock import AsyncFileLock
from msgspec.structs import replace

from sameframe.schemas.errors import LibraryError
from sameframe.schemas.feed import Card, feed_id
from sameframe.schemas.verdict import Verdict
from sameframe.store.atomic import replace_file
from sameframe.store.cards import Catalogue
from sameframe.store.database import Database
from sameframe.store.folder import Folder

CARDS = 100  # in a feed file
PAUSE_S = 1.0
# A pause is this many times as long as the last rendering took, so that judging keeps its core.
LIVE_REST, BULK_REST = 20, 100

log = logging.getLogger(__name__)


class Renderer:
    """Any process may render. They take turns, and each reads the library once its turn comes."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self.path = folder, folder.path / "feeds"
        self._turn = asyncio.Lock()
        self._rendered: int | None = None  # the last ledger entry that the files are known to show

    async def catch_up(self, *, afresh: bool = False) -> None:
        """A failure is logged, and tried again next time: feeds must not stop verdicts."""
        async with self._turn:
            try:
                resolved = await self._folder.videos.resolved()
                if resolved == self._rendered and not afresh:
                    return
                if self.path.exists() or await Catalogue(self._folder.database).regions():
                    async with (
                        AsyncFileLock(self._folder.path / "feeds.lock", run_in_executor=False),
                        Database.frozen(self._folder.database.file) as database,
                    ):
                        await self._render(Catalogue(database))
                self._rendered = resolved
            except Exception as error:
                unforeseen = not isinstance(error, OSError | LibraryError)
                log.warning("%s is out of date: %s", self.path, error, exc_info=unforeseen)

    async def follow(self, rest: float = LIVE_REST) -> None:
        took_s = 0.0
        while True:
            await asyncio.sleep(max(PAUSE_S, took_s * rest))
            started = time.monotonic()
            await self.catch_up()
            took_s = time.monotonic() - started

    async def beside(
        self, verdicts: AsyncGenerator[Verdict, None], live: bool
    ) -> AsyncGenerator[Verdict, None]:
        """Passes verdicts on. The feeds follow meanwhile, and are current when they end."""
        following = asyncio.create_task(self.follow(LIVE_REST if live else BULK_REST))
        try:
            async with aclosing(verdicts):
                async for verdict in verdicts:
                    yield verdict
        finally:
            async with self._turn:  # so that it is not stopped with the library open
                following.cancel()
            await asyncio.wait([following])
            await self.catch_up()

    async def _render(self, catalogue: Catalogue) -> None:
        from sameframe.feeds import formats  # Jinja is slow to import, and seldom needed

        regions, hosts = await catalogue.regions(), await catalogue.public_hosts()
        for region in regions:
            cards = (await catalogue.feed(region, None, CARDS)).cards
            jpegs = await _own_copies(catalogue, cards)
            cards = [_with_feed_ids(card, hosts) for card in cards]
            jpegs = {feed_id(video_id, hosts): jpeg for video_id, jpeg in jpegs.items()}
            files = formats.region_files(region, regions, cards, jpegs)
            await _write(self.path / formats.folder_name(region), files)
        await _write(self.path, {"index.html": formats.index_page(regions)})
        kept = {*map(formats.folder_name, regions)}
        for file in [*self.path.glob("*/feed.json")]:
            if file.parent.name not in kept:
                shutil.rmtree(file.parent)


def _with_feed_ids(card: Card, hosts: set[str]) -> Card:
    return replace(
        card,
        video_id=feed_id(card.video_id, hosts),
        cluster_id=feed_id(card.cluster_id, hosts),
        channel_id=card.channel_id and feed_id(card.channel_id, hosts),
    )


async def _own_copies(catalogue: Catalogue, cards: list[Card]) -> dict[str, bytes]:
    jpegs = {}
    for card in cards:
        if not card.thumbnail_url:
            media = await catalogue.media(card.video_id)
            if cover := media.cover:
                jpegs[card.video_id] = cover.jpeg
    return jpegs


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
