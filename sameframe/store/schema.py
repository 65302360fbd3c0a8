"""The SQLite schema. Each file in `migrations/` is frozen SQL that leads to one format."""

from pathlib import Path

import aiosqlite

from sameframe.schemas.errors import LibraryError

APPLICATION_ID = 0x53414D45  # "SAME"
FORMATS = range(2, 4)  # that have been released, and the present one
FORMAT = FORMATS[-1]


async def pending_migrations(db: aiosqlite.Connection, name: str) -> range:
    """The formats that the file has yet to reach. Refuses one that is not ours, or is too new."""
    [(application, version, tables)] = await db.execute_fetchall(
        """SELECT *, (SELECT count(*) FROM sqlite_master)
        FROM pragma_application_id, pragma_user_version"""
    )
    if not tables:
        return FORMATS
    if application != APPLICATION_ID or version < FORMATS[0]:
        raise LibraryError(f"{name} is not a sameframe library; choose another folder with --data")
    if version > FORMAT:
        raise LibraryError(
            f"{name} has format {version}, and this release reads up to {FORMAT}; upgrade sameframe"
        )
    return range(version + 1, FORMATS.stop)


async def migrate(db: aiosqlite.Connection, formats: range) -> None:
    """Call inside a write transaction, which `executescript` would end."""
    for number in formats:
        script = (Path(__file__).with_name("migrations") / f"{number}.sql").read_text("utf-8")
        for statement in script.split(";\n\n"):
            await db.execute(statement)
    await db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    await db.execute(f"PRAGMA user_version = {FORMAT}")
