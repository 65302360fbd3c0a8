"""Copy a library's history into a new folder: from a Kafka writer's copy, or for a new model."""

import asyncio
from contextlib import aclosing
from pathlib import Path

from sameframe.pool import jobs
from sameframe.pool.workers import Runner, Workers
from sameframe.schemas.fingerprint import Media
from sameframe.store.backup import new_folder
from sameframe.store.database import Database
from sameframe.store.folder import Folder
from sameframe.store.ledger_rows import FOOTAGE, PICTURE, encode
from sameframe.streams.embedded.runtime import Embedded

# All that a rebuild reads. What is not yet judged goes too, and is judged there.
TABLES = (
    "ledger",
    "details",
    "contents",
    "fingerprints",
    "fetches",
    "removals",
    "aliases",
    "inbox",
    "history",
    "ties",
    "near_misses",
    "crowds",
    "incomplete",
    "policies",
    "videos",
    "verdicts",
    "revisions",
    "settings",
)
RENEWED_AT_ONCE = 256


async def copy_library(source: Folder, into: Path, model_file: Path | None) -> None:
    """The folder appears only when it is whole. Under another model, the codes are renewed."""
    model_file = model_file or await source.usable_model()
    with new_folder(into) as folder:
        target = await Folder.open(folder, create=True, model=model_file)
        async with aclosing(target.database) as database, aclosing(Workers()) as workers:
            own = {name: await database.setting(name) for name in ("id", "model")}
            async with aclosing(await Database.open_to_read(source.database.file)) as reading:
                await reading.copy_tables(database.file, TABLES)
            renews = await database.setting("model") != own["model"]
            async with database.transaction() as transaction:
                await transaction.run("DELETE FROM settings WHERE name != 'resolved'")
                await transaction.set(**own)
            if renews:
                await _renew(database, target.model_file, workers)
            async with aclosing(Embedded(target, workers)) as runtime:
                await runtime.rebuild()


async def _renew(database: Database, model_file: Path, runner: Runner) -> None:
    videos = {key for (key,) in await database.read("SELECT DISTINCT footage FROM contents")}
    query = "SELECT id, key, body FROM fingerprints WHERE id > ? ORDER BY id LIMIT ?"

    async def renewed(row: int, key: bytes, body: bytes) -> tuple[int, bytes]:
        old = Media(footage=FOOTAGE.decode(body)) if key in videos else Media(PICTURE.decode(body))
        new = await runner.run(jobs.renewed, old, model_file)
        return row, encode(new.footage or new.picture)

    last = 0
    while rows := await database.read(query, last, RENEWED_AT_ONCE):
        last, bodies = rows[-1][0], await asyncio.gather(*(renewed(*row) for row in rows))
        async with database.transaction() as transaction:
            await transaction.insert(
                "UPDATE fingerprints SET body = column2 FROM (VALUES {}) WHERE id = column1", bodies
            )
