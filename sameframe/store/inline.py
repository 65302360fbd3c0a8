"""A database that is used on the event loop's own thread.

It suits a file that one task owns and never waits to flush. A live batch makes some twenty small
calls, and handing each to another thread costs several times what the call does.
"""

import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import aiosqlite

from sameframe.store.database import Database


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
