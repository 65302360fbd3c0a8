"""A library's counts, how busy it has been, and where its streams of events have got to."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise

from sameframe.schemas.reports import LibraryStatus
from sameframe.store.database import Database, among
from sameframe.store.folder import Folder


async def status_of(folder: Folder) -> LibraryStatus:
    counts, resolved = await folder.videos.counts(), await folder.videos.resolved()
    last = await folder.ledger.last()
    return LibraryStatus(
        videos=sum(counts.values()) - counts.get("removed", 0),
        unique=counts.get("unique", 0),
        related=counts.get("related", 0),
        duplicate=counts.get("duplicate", 0),
        failed=counts.get("failed", 0),
        blocked=counts.get("blocked", 0),
        failures=await folder.videos.failures(),
        ledger=last,
        waiting=last - resolved,
        tolerance=(await folder.videos.policy()).tolerance,
        model=await folder.database.setting("model"),
    )


class Activity:
    """Reads how busy a library has been lately, for its status page."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def per_minute(self, minutes: int) -> list[int]:
        """Ledger entries in each of the last minutes, oldest first."""
        now = datetime.now(UTC)
        times = [(now - timedelta(minutes=ago)).isoformat() for ago in range(minutes, -1, -1)]
        # Times rise with the numbers, so bisection needs no index on them.
        query = """WITH RECURSIVE span (time, low, high) AS (
            SELECT value, 0, (SELECT coalesce(max(seq), 0) + 1 FROM ledger) FROM json_each(?)
            UNION ALL SELECT time, iif(at <= time, (low + high) / 2, low),
                iif(at <= time, high, (low + high) / 2)
            FROM span JOIN ledger ON seq = (
                SELECT max(seq) FROM ledger WHERE seq <= (low + high) / 2  -- it may be erased
            ) WHERE high - low > 1
        ) SELECT max(low) FROM span GROUP BY time ORDER BY time"""
        reached = [seq for (seq,) in await self._database.read(query, among(times))]
        return [max(0, later - earlier) for earlier, later in pairwise(reached)]

    async def waited_s(self) -> float:
        """How long the oldest entry that is not judged has been in the ledger."""
        query = """SELECT at FROM ledger
            WHERE seq = (SELECT value + 1 FROM settings WHERE name = 'resolved')"""
        now = datetime.now(UTC)
        waits = (now - datetime.fromisoformat(at) for (at,) in await self._database.read(query))
        return max(0, next(waits, timedelta()).total_seconds())

    async def latest_failures(self, count: int) -> list[str]:
        query = "SELECT video_id FROM videos WHERE status = 'failed' ORDER BY rowid DESC LIMIT ?"
        return [video_id for (video_id,) in await self._database.read(query, count)]

    async def positions(self) -> tuple[int, int]:
        """Of the last verdict, and of the last spam flag."""
        query = "SELECT (SELECT max(position) FROM verdicts), (SELECT max(position) FROM flags)"
        [(verdict, flag)] = await self._database.read(query)
        return verdict or 0, flag or 0
