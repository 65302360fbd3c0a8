"""Uploads that are acknowledged, and not yet judged."""

from collections.abc import Sequence

from sameframe.store.database import Database, among


class InboxTable:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, uploads: Sequence[tuple[bytes, int]]) -> range:
        """Each with when it was received. All of them or none, durably. Gives their numbers."""
        async with self._database.transaction() as transaction:
            [(last,)] = await transaction.run("SELECT coalesce(max(id), 0) FROM inbox")
            numbers = range(last + 1, last + 1 + len(uploads))
            rows = [(number, *upload) for number, upload in zip(numbers, uploads, strict=True)]
            await transaction.insert("INSERT INTO inbox VALUES {}", rows)
        return numbers

    async def all(self) -> list[tuple[int, bytes, int | None]]:
        """Format 2 did not record when they were received."""
        return await self._database.read("SELECT * FROM inbox ORDER BY id")

    async def drop(self, numbers: Sequence[int]) -> None:
        async with self._database.transaction() as transaction:
            query = "DELETE FROM inbox WHERE id IN (SELECT value FROM json_each(?))"
            await transaction.run(query, among(numbers))
