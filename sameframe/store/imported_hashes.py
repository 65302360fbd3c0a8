"""The hashes that an imported table gave its videos."""

from sameframe.schemas.fingerprint import Hashes
from sameframe.store.database import Database

# Word for word as the index `videos_with_hashes_only` has it, or SQLite would not use that.
HASHES_ONLY = "digest IS NULL AND footage IS NULL AND (phash IS NOT NULL OR dhash IS NOT NULL)"


class StoredHashes:
    """Reads videos' pHashes and dHashes, for matching with an imported table."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def without_pictures(self) -> list[tuple[str, Hashes]]:
        """Oldest first."""
        return await self._where(HASHES_ONLY)

    async def stamp(self) -> tuple[int, int]:
        """It changes whenever `without_pictures` does: a video that joins them is the newest."""
        query = f"SELECT count(*), coalesce(max(since), 0) FROM videos WHERE {HASHES_ONLY}"
        [(count, newest)] = await self._database.read(query)
        return count, newest

    async def every(self) -> list[tuple[str, Hashes]]:
        return await self._where("phash IS NOT NULL OR dhash IS NOT NULL")

    async def _where(self, condition: str) -> list[tuple[str, Hashes]]:
        query = f"SELECT video_id, phash, dhash FROM videos WHERE {condition} ORDER BY since"
        return [(v, Hashes(phash, dhash)) for v, phash, dhash in await self._database.read(query)]
