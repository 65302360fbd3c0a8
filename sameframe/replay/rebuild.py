"""Make a library's store again from its ledger and its recorded evidence."""

import shutil
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from sameframe.matching.decide.state import numbered
from sameframe.replay.outcomes import redecide
from sameframe.schemas.ledger import Entry
from sameframe.schemas.video import Outcome, Video
from sameframe.store.database import Database
from sameframe.store.errors import keeping
from sameframe.store.folder import Folder
from sameframe.store.videos import PROJECTIONS, Videos

BATCH = 2000
DERIVED = (
    *("videos", "verdicts", "revisions", "sightings", "mentions", "ties", "policies"),
    *PROJECTIONS,
)


async def redecided(
    source: Folder, target: Videos
) -> AsyncIterator[tuple[list[Entry], list[Outcome]]]:
    """Resolves all that a library has resolved into another store, a batch at a time."""
    last = await source.videos.resolved()
    while (done := await target.resolved()) < last:
        entries = await source.ledger.after(done, min(BATCH, last - done))
        steps = await source.videos.history.between(done, entries[-1].seq)
        outcomes = await redecide(target, entries, steps)
        if entries[-1].seq == last and (raised := await _raised(source.videos, target)):
            await target.record([_also(Outcome(last), raised)])
            outcomes[-1] = _also(outcomes[-1], raised)
        yield entries, outcomes


async def _raised(source: Videos, target: Videos) -> list[Video]:
    """The videos whose revisions have fallen, with ones that consumers will not pass over.

    Removed videos are gone from the history, and with them the revisions that they caused.
    """
    raised, position = [], 0
    while page := await target.verdicts_after(position, BATCH):
        position, ids = page[-1][0], [verdict.video_id for _, verdict in page]
        given, stored = await source.revisions(ids), await source.get(ids)
        for video_id, video in (await target.get(ids)).items():
            was, least = stored.get(video_id), given.get(video_id, 1)
            least = numbered(video, was).verdict.revision if was else least
            if video.verdict.revision < least:
                raised.append(replace(video, verdict=replace(video.verdict, revision=least)))
    return raised


def _also(outcome: Outcome, revised: list[Video]) -> Outcome:
    ids = {video.verdict.video_id for video in revised}
    videos = (video for video in outcome.videos if video.verdict.video_id not in ids)
    verdicts = (verdict for verdict in outcome.verdicts if verdict.video_id not in ids)
    return replace(
        outcome,
        videos=(*videos, *revised),
        verdicts=(*verdicts, *(video.verdict for video in revised)),
    )


@asynccontextmanager
async def scratch_store(folder: Path) -> AsyncIterator[tuple[Videos, Path]]:
    """An empty store and its file, which last as long as the block."""
    with keeping(folder), TemporaryDirectory(prefix="rebuild-", dir=folder) as scratch:
        async with aclosing(await Database.open(file := Path(scratch) / "rebuilt.db")) as database:
            await database.read("PRAGMA synchronous = OFF")
            yield Videos(database), file


async def rebuild(folder: Folder) -> None:
    """Built aside and swapped in by one transaction, so readers and a crash see all or nothing."""
    for left in folder.path.glob("rebuild-*/rebuilt.db"):  # by one that was killed
        shutil.rmtree(left.parent, ignore_errors=True)
    async with scratch_store(folder.path) as (videos, file):
        async for _ in redecided(folder, videos):
            pass
        await folder.database.read("ATTACH ? AS rebuilt", str(file))
        try:
            async with folder.database.transaction() as transaction:
                for table in DERIVED:
                    await transaction.run(f"DELETE FROM main.{table}")
                    await transaction.run(f"INSERT INTO main.{table} SELECT * FROM rebuilt.{table}")
        finally:
            await folder.database.read("DETACH rebuilt")
