"""The runtime with no broker: one process owns the folder, and judges what anyone appends."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Sequence
from contextlib import aclosing, suppress

from sameframe.agents.matcher import SEARCHED_AT_ONCE, Matcher
from sameframe.matching.index.shortlists import combine
from sameframe.pool.workers import Runner
from sameframe.replay.rebuild import rebuild
from sameframe.schemas.errors import LibraryError
from sameframe.schemas.evidence import Evidence, ShardAnswer
from sameframe.schemas.fingerprint import Media
from sameframe.schemas.ledger import Entry, Event, new_act
from sameframe.schemas.paging import pages
from sameframe.schemas.verdict import Verdict
from sameframe.store.errors import damaged_record
from sameframe.store.folder import Folder
from sameframe.store.snapshots import Snapshot
from sameframe.streams.backend import check_embedded
from sameframe.streams.batches import batches
from sameframe.streams.embedded.intake import BATCH, WINDOW
from sameframe.streams.judge import judge, rechecking

POLL_S = 0.1  # how soon another process's entries, or its exit, are noticed
REBUILD_BATCH = 2000
JUDGED_AT_ONCE = 4 * BATCH  # when behind, so that one part is searched while another is verified


class Embedded:
    """Runs the topology's stages on a library folder, and holds the shards that they search."""

    def __init__(
        self, folder: Folder, runner: Runner, shards: int = 1, batch: int = JUDGED_AT_ONCE
    ) -> None:
        self._folder, self._runner, self._shards, self._batch = folder, runner, shards, batch
        self._matchers: list[Matcher] = []
        self._snapshots: list[Snapshot] = []
        self._using_shards = asyncio.Lock()
        self._appended = asyncio.Event()
        self._resolved = 0
        self._progress = asyncio.Event()  # replaced each time that it is set
        self._judging: asyncio.Task[None] | None = None

    async def verdicts_for(
        self, accepted: AsyncIterable[tuple[str, int]]
    ) -> AsyncGenerator[Verdict, None]:
        """Each video's verdict as of a ledger entry, once the writer has recorded that entry."""
        await check_embedded(self._folder)
        self._start_judging()
        async with (
            rechecking(self._folder.videos, self.submit),
            aclosing(batches(accepted, ahead=WINDOW, most=BATCH)) as waiting,
        ):
            async for batch in waiting:
                await self.wait_for(batch[-1][1])
                for verdict in await self._folder.videos.verdicts_as_of(batch):
                    yield verdict
        await self.wait_for(await self._folder.ledger.last())  # whatever a killed run left

    async def submit(self, events: Sequence[Event]) -> list[Verdict]:
        """Appends corrections or a policy, and gives the verdicts that they revised."""
        await check_embedded(self._folder)
        added = await self._folder.ledger.append(events)
        await self.wait_for(added.stop - 1)
        return await self._folder.videos.given_by(added.start - 1, added.stop - 1)

    async def recheck(self) -> None:
        """Completes the evidence, which a rebuild takes as it finds it."""
        folder = self._folder
        if await folder.videos.history.incomplete() and not await folder.database.setting("writer"):
            await self.submit([new_act("recheck")])

    async def rebuild(self) -> None:
        folder = self._folder
        if not folder.take_ownership():
            raise LibraryError(f"another process owns {folder.path}; stop it first")
        await self.recheck()
        async with self._using_shards:
            await rebuild(folder)
            for snapshot in await self._find_snapshots():
                snapshot.file.unlink(missing_ok=True)
            self._matchers = []
            await self._catch_up()

    async def wait_for(self, seq: int) -> None:
        """Until that ledger entry is judged, here or by the owner."""
        judging = self._start_judging()
        self._appended.set()
        while self._resolved < seq:
            if judging.done():
                judging.result()
            await self._progress.wait()

    async def look_up(self, media: Media, quickly: Runner | None = None) -> Evidence:
        async with self._using_shards:
            await self._catch_up()
            answers = [await matcher.look_up(media, quickly) for matcher in self._matchers]
        return combine(answers, None, every=True)

    async def answer(self, entries: Sequence[Entry]) -> Sequence[Sequence[ShardAnswer]]:
        """The indexes are not loaded until there is something to search for."""
        if not (self._matchers or any(entry.media for entry in entries)):
            return [()] * len(entries)
        await self._catch_up()
        answers = await asyncio.gather(*(matcher.handle(entries) for matcher in self._matchers))
        return [*zip(*answers, strict=True)]

    async def search_again(
        self, entry: Entry, earlier: Sequence[int]
    ) -> AsyncIterator[Sequence[ShardAnswer]]:
        for page in pages(earlier, SEARCHED_AT_ONCE):
            await self._catch_up()
            entries = await self._folder.ledger.entries(page)
            each = (matcher.search_again(entry, entries) for matcher in self._matchers)
            for answers in zip(*await asyncio.gather(*each), strict=True):
                yield answers

    async def aclose(self) -> None:
        if self._judging:
            self._judging.cancel()
            await asyncio.gather(self._judging, return_exceptions=True)
        if self._folder.owner.is_locked:
            self._save_snapshots(leaving=True)
            self._folder.owner.release(force=True)

    def _start_judging(self) -> asyncio.Task[None]:
        if not self._judging or self._judging.done():
            self._judging = asyncio.create_task(self._keep_judging())
            self._judging.add_done_callback(self._stopped)
        return self._judging

    def _stopped(self, judging: asyncio.Task[None]) -> None:
        if not judging.cancelled():
            judging.exception()  # whoever waits raises it; with nobody, it needs no traceback
        self._announce(self._resolved)

    async def _keep_judging(self) -> None:
        folder = self._folder
        while True:
            self._appended.clear()
            folder.take_ownership()
            self._announce(await folder.videos.resolved())
            while folder.owner.is_locked and (
                entries := await folder.ledger.after(self._resolved, self._batch)
            ):
                async with self._using_shards:
                    try:
                        await judge(entries, self, folder.videos, folder.videos.record)
                    except BaseException:
                        self._matchers = []  # they are ahead of what was recorded
                        raise
                    self._announce(entries[-1].seq)
                    self._save_snapshots()
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_S):
                    await self._appended.wait()

    def _announce(self, resolved: int) -> None:
        self._resolved = resolved
        self._progress.set()
        self._progress = asyncio.Event()

    async def _catch_up(self) -> None:
        """Brings the shards to the last judged entry: from snapshots, then from the ledger."""
        folder = self._folder
        resolved = await folder.videos.resolved()
        if not self._matchers:
            self._snapshots, model_file = await self._find_snapshots(), await folder.checked_model()
            self._matchers = [
                Matcher(snapshot.load(resolved, model_file), folder.ledger, self._runner)
                for snapshot in self._snapshots
            ]
        for shard in (matcher.shard for matcher in self._matchers):
            while shard.seq < resolved:
                count = min(REBUILD_BATCH, resolved - shard.seq)
                if not (entries := await folder.ledger.after(shard.seq, count)):
                    raise damaged_record(f"ledger entry {shard.seq + 1} is gone")
                shard.apply(entries)

    async def _find_snapshots(self) -> list[Snapshot]:
        ledger_id, count = await self._folder.database.setting("id"), self._shards
        return [Snapshot(self._folder.path, ledger_id, n, count) for n in range(count)]

    def _save_snapshots(self, leaving: bool = False) -> None:
        for snapshot, matcher in zip(self._snapshots, self._matchers, strict=False):
            snapshot.save_if_due(matcher.shard, leaving=leaving)
