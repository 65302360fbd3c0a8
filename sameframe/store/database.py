"""One connection to a library's SQLite file."""

import asyncio
import logging
import sqlite3
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from itertools import chain
from pathlib import Path
from typing import Any, Self

import aiosqlite
import msgspec

from sameframe.schemas.errors import LibraryError
from sameframe.store.migrations import migrate, pending_migrations

BUSY_S = 60  # another process holds the write lock for one batch at a time
PAGE_BYTES = 16384  # four ledger entries; the default page would hold one and waste the rest
MOST_PARAMETERS = 32_000  # SQLite's limit is 32,766

log = logging.getLogger(__name__)


def among(values: Iterable[object]) -> str:
    """Any number of texts or numbers as one parameter, for `json_each`."""
    return msgspec.json.encode([*values]).decode()


class Database:
    def __init__(self, connection: aiosqlite.Connection, file: Path) -> None:
        self._connection, self.file = connection, file
        # Tasks share the connection, and must not see into each other's transactions.
        self._turn = asyncio.Lock()

    @classmethod
    async def open(cls, file: Path) -> Self:
        try:
            connection = await aiosqlite.connect(file, timeout=BUSY_S, isolation_level=None)
        except sqlite3.Error as error:
            raise LibraryError(f"cannot open {file}: {error}") from None
        database = cls(connection, file)
        try:
            async with database._alone():
                pending = await pending_migrations(connection, str(file))
                # FULL: a verdict that was printed survives a power cut. Secure: what is deleted is
                # overwritten, and so is the space that a row leaves when it moves.
                await connection.executescript(
                    "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON"
                )
                if pending:
                    await connection.executescript(
                        f"PRAGMA page_size = {PAGE_BYTES}; PRAGMA journal_mode = WAL"
                    )
            if pending:
                async with database.transaction():
                    await migrate(connection, str(file))
        except BaseException:
            await connection.close()
            raise
        return database

    async def aclose(self) -> None:
        await self._connection.close()

    async def read(self, query: str, *parameters: object) -> list[Any]:
        async with self._alone():
            return list(await self._connection.execute_fetchall(query, parameters))

    async def read_among(self, query: str, values: Sequence[object]) -> list[Any]:
        """`query` has `IN ({})` where the values go."""
        rows = []
        for start in range(0, len(values), MOST_PARAMETERS):
            some = values[start : start + MOST_PARAMETERS]
            rows += await self.read(query.format(",".join("?" * len(some))), *some)
        return rows

    async def setting(self, name: str) -> Any:
        rows = await self.read("SELECT value FROM settings WHERE name = ?", name)
        return rows[0][0] if rows else None

    @classmethod
    @asynccontextmanager
    async def frozen(cls, file: Path) -> AsyncIterator[Self]:
        """A connection that sees the file as it is now, whatever is written meanwhile."""
        database = await cls.open(file)
        try:
            await database.read("BEGIN")
            await database.setting("id")
            yield database
        finally:
            await database.aclose()

    async def scrub(self) -> None:
        """Empties the write-ahead log, which keeps old pages. Waits for readers of those."""
        [(busy, *_)] = await self.read("PRAGMA wal_checkpoint(TRUNCATE)")
        if busy:
            log.warning("a reader holds erased content in %s-wal until it ends", self.file)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator["Transaction"]:
        async with self._alone():
            try:
                await self._connection.execute("BEGIN IMMEDIATE")
                yield Transaction(self._connection)
                await self._connection.commit()
            except BaseException:
                await self._connection.rollback()
                raise

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        async with self._turn:
            try:
                yield
            except sqlite3.Error as error:
                raise LibraryError(f"cannot use {self.file}: {error}") from error


class Transaction:
    def __init__(self, connection: aiosqlite.Connection) -> None:
        self._connection = connection

    async def run(self, query: str, *parameters: object) -> list[Any]:
        return list(await self._connection.execute_fetchall(query, parameters))

    async def insert(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        """`statement` has `VALUES {}`. One statement takes Python's lock once, not once a row."""
        if not rows:
            return
        slots, step = f"({','.join('?' * len(rows[0]))})", MOST_PARAMETERS // len(rows[0])
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            await self.run(statement.format(",".join([slots] * len(some))), *chain(*some))

    async def set(self, **settings: object) -> None:
        await self.insert("REPLACE INTO settings VALUES {}", list(settings.items()))
