"""Make a library's store and indexes again from its ledger and its recorded evidence."""

from contextlib import aclosing
from pathlib import Path
from tempfile import TemporaryDirectory

from sameframe.agents.resolver import Resolver
from sameframe.store.database import Database
from sameframe.store.folder import Folder
from sameframe.store.projection_schema import PROJECTIONS
from sameframe.store.videos import Videos

BATCH = 2000
DERIVED = ("videos", "verdicts", "sightings", "ties", "policies", *PROJECTIONS)


async def redecide(source: Folder, target: Videos, last: int) -> None:
    """Resolves a ledger up to `last` into another store, on the evidence that was recorded."""
    while (done := await target.resolved()) < last:
        entries = await source.ledger.after(done, min(BATCH, last - done))
        seen = await source.videos.cases.seen_between(done, entries[-1].seq)
        await target.record(await Resolver(target).decide(entries, seen))


async def rebuild(folder: Folder) -> None:
    """Built aside and swapped in by one transaction, so readers and a crash see all or nothing."""
    with TemporaryDirectory(prefix="rebuild-", dir=folder.path) as scratch:
        file = Path(scratch) / "rebuilt.db"
        async with aclosing(await Database.open(file)) as aside:
            await aside.read("PRAGMA synchronous = OFF")
            await redecide(folder, Videos(aside), await folder.videos.resolved())
        await folder.database.read("ATTACH ? AS rebuilt", str(file))
        try:
            async with folder.database.transaction() as transaction:
                for table in DERIVED:
                    await transaction.run(f"DELETE FROM main.{table}")
                    await transaction.run(f"INSERT INTO main.{table} SELECT * FROM rebuilt.{table}")
        finally:
            await folder.database.read("DETACH rebuilt")
