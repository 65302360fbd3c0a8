"""One connection to a library's SQLite file."""

import asyncio
import logging
import os
import sqlite3
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, closing, suppress
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, cast

import aiosqlite
import msgspec

from sameframe.schemas.errors import LibraryError
from sameframe.schemas.paging import pages
from sameframe.store.atomic import create_private
from sameframe.store.errors import UNWRITABLE, explained, kind_of
from sameframe.store.schema import migrate, pending_migrations

IN_MEMORY = Path(":memory:")
BUSY_S = 60  # another process holds the write lock for one batch at a time
RETRY_S = 0.02
PAGE_BYTES = 4096  # pages of 16 kB would waste 2 kB more beside each fingerprint
MOST_PARAMETERS = 32_000  # SQLite's limit is 32,766

log = logging.getLogger(__name__)


def among(values: Iterable[object]) -> str:
    """Any number of texts or numbers as one parameter, for `json_each`."""
    return msgspec.json.encode([*values]).decode()


class Database:
    """A connection to a library's SQLite file, which tasks use in turn."""

    def __init__(self, connection: aiosqlite.Connection, file: Path) -> None:
        self._connection, self.file = connection, file
        # Tasks share the connection, and must not see into each other's transactions.
        self._turn = asyncio.Lock()
        self._unlocked_at = 0  # the file's time, if it is read with no locks
        self._closers = AsyncExitStack()

    @classmethod
    async def open_to_read(cls, file: Path) -> Self:
        """Also in a read-only folder or on a full disk, where SQLite cannot make its lock file.

        It is then read with no locks, which is sound while it has no log and does not change.
        """
        try:
            return await cls.open(file)
        except LibraryError as error:
            wal = Path(f"{file}-wal")
            if kind_of(error.__cause__) not in UNWRITABLE or (wal.exists() and wal.stat().st_size):
                raise
        return await cls.open(file, unlocked=True)

    @classmethod
    async def _migrated_copy(cls, old: Self) -> Self:
        """An earlier format that cannot be written to is read through a temporary copy."""
        async with aclosing(old), AsyncExitStack() as stack:
            folder = stack.enter_context(TemporaryDirectory(prefix="sameframe-"))
            await old.copy_to(file := Path(folder) / old.file.name)
            copy = await cls.open(file)
            await copy.read("PRAGMA query_only = ON")
            copy._closers = stack.pop_all()
        return copy

    @classmethod
    async def open(cls, file: Path, *, unlocked: bool = False) -> Self:
        database = cls(connection := await _connect(file, unlocked), file)
        database._unlocked_at = _changed_at(file) if unlocked else 0
        try:
            async with database._alone():
                pending = await pending_migrations(connection, str(file))
                # FULL: a verdict that was printed survives a power cut. Secure: what is deleted is
                # overwritten, and so is the space that a row leaves when it moves.
                await connection.executescript(
                    "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON"
                )
                if pending and not unlocked:
                    await _start_log(connection)
            if pending and unlocked:
                return await cls._migrated_copy(database)
            if pending:
                await database._migrate()
        except BaseException:
            await connection.close()
            raise
        return database

    async def aclose(self) -> None:
        await self._connection.close()
        await self._closers.aclose()

    async def read(self, query: str, *parameters: object) -> list[Any]:
        async with self._alone():
            return list(await self._connection.execute_fetchall(query, parameters))

    async def read_among(self, query: str, values: Sequence[object]) -> list[Any]:
        """`query` has `IN ({})` where the values go."""
        async with self._alone():
            return await Transaction(self._connection).run_among(query, values)

    async def setting(self, name: str) -> Any:
        rows = await self.read("SELECT value FROM settings WHERE name = ?", name)
        return rows[0][0] if rows else None

    @classmethod
    @asynccontextmanager
    async def frozen(cls, file: Path) -> AsyncIterator[Self]:
        """A connection that sees the file as it is now, whatever is written meanwhile."""
        database = await cls.open_to_read(file)
        try:
            await database.read("BEGIN")
            await database.setting("id")
            yield database
        finally:
            await database.aclose()

    async def copy_to(self, file: Path) -> None:
        create_private(file)
        async with self._alone():
            with closing(sqlite3.connect(file, check_same_thread=False)) as copy:
                try:
                    await self._connection.backup(copy)
                except sqlite3.Error as error:
                    raise explained(
                        file if kind_of(error) in UNWRITABLE else self.file, error
                    ) from None
                finally:
                    await self._connection.execute("SELECT 1")  # a cancelled copy runs on till here

    async def copy_tables(self, file: Path, tables: Iterable[str]) -> None:
        """Replaces those of another library with these, as they are at one moment."""
        await self.read("ATTACH ? AS copy", str(file))
        await self.read("BEGIN")  # IMMEDIATE would lock this file too
        for table in tables:
            await self.read(f"DELETE FROM copy.{table}")
            await self.read(f"INSERT INTO copy.{table} SELECT * FROM main.{table}")
        await self.read("COMMIT")
        await self.read("DETACH copy")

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

    async def _migrate(self) -> None:
        async with self.transaction() as transaction:
            # Again, since another process may have been quicker.
            formats = await pending_migrations(self._connection, str(self.file))
            await migrate(self._connection, formats)
            if 3 in formats:
                from sameframe.store.format_2 import import_format_2  # it needs this module

                await import_format_2(transaction)
        mostly_free = (
            "SELECT freelist_count * 2 > page_count FROM pragma_freelist_count, pragma_page_count"
        )
        with suppress(LibraryError):  # it needs room and no readers, and only gives space back
            if await self.read(mostly_free) == [(1,)]:
                await self.read("VACUUM")

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        async with self._turn:
            try:
                yield
            except (sqlite3.Error, UnicodeDecodeError) as error:
                raise explained(self.file, error) from error
            finally:
                if self._unlocked_at and self._unlocked_at != _changed_at(self.file):
                    raise LibraryError(
                        f"{self.file} changed while it was read without write access; try again"
                    )


async def _start_log(connection: aiosqlite.Connection) -> None:
    """SQLite does not wait here for another process that is making the same file."""
    deadline = time.monotonic() + BUSY_S
    while True:
        try:
            await connection.executescript(
                f"PRAGMA page_size = {PAGE_BYTES}; PRAGMA journal_mode = WAL"
            )
            return
        except sqlite3.Error as error:
            if kind_of(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
        await asyncio.sleep(RETRY_S)


def _changed_at(file: Path) -> int:
    return file.stat().st_mtime_ns


async def _connect(file: Path, unlocked: bool) -> aiosqlite.Connection:
    """If aiosqlite fails or is cancelled here, its thread outlives the loop and complains."""
    address = "file::memory:" if file == IN_MEMORY else file.absolute().as_uri()
    if unlocked:
        address += "?mode=ro&immutable=1"
    if file != IN_MEMORY:
        # It holds signed addresses. SQLite gives the -wal and -shm files the same mode.
        with suppress(OSError):  # SQLite fails likewise, and its error is explained below
            create_private(file)
    try:
        opened = sqlite3.connect(
            address, timeout=BUSY_S, isolation_level=None, check_same_thread=False, uri=True
        )
    except sqlite3.Error as error:
        if os.path.isfile(file) and not os.access(file, os.R_OK):
            raise LibraryError(
                f"cannot use {file}: this user may not read it; run the command as its owner"
            ) from None
        raise explained(file, error) from error
    starting = asyncio.ensure_future(aiosqlite.Connection(lambda: opened, iter_chunk_size=64))
    try:
        return await asyncio.shield(starting)
    except asyncio.CancelledError:
        await (await starting).close()
        raise


class Transaction:
    """Statements that are written together or not at all."""

    def __init__(self, connection: aiosqlite.Connection) -> None:
        self._connection = connection

    async def run(self, query: str, *parameters: object) -> list[Any]:
        return list(await self._connection.execute_fetchall(query, parameters))

    async def run_among(self, query: str, values: Sequence[object]) -> list[Any]:
        """`query` has `IN ({})` where the values go."""
        rows = []
        for some in pages(values, MOST_PARAMETERS):
            rows += await self.run(query.format(",".join("?" * len(some))), *some)
        return rows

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


class _Connection:
    """As much of aiosqlite's as an open `Database` uses."""

    def __init__(self, file: Path) -> None:
        self._connection = sqlite3.connect(file, isolation_level=None)

    async def execute(self, query: str) -> None:
        self._connection.execute(query)

    async def execute_fetchall(self, query: str, parameters: Sequence[object]) -> list[Any]:
        return self._connection.execute(query, parameters).fetchall()

    async def commit(self) -> None:
        self._connection.commit()

    async def rollback(self) -> None:
        self._connection.rollback()

    async def close(self) -> None:
        self._connection.close()


async def open_inline(file: Path) -> Database:
    await (await Database.open(file)).aclose()  # checks it, and brings its schema up to date
    return Database(cast(aiosqlite.Connection, _Connection(file)), file)
