"""Spam flags. A flag follows the verdicts; clearing it forgives the copies made until then."""

from collections.abc import Collection, Sequence

from sameframe.schemas.history import OperatorAction
from sameframe.schemas.reports import MOST_COPIES, Channel, Flag, SpamCluster
from sameframe.schemas.video import Outcome, Video
from sameframe.store.database import Database, Transaction, among

_AMONG = "IN (SELECT value FROM json_each(?))"
_COPIES = "videos INDEXED BY copies_by_channel WHERE duplicate_of IS NOT NULL"


class Channels:
    """Reads which channels are flagged as spam, and for which clusters."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def flagged(self, after: str = "", count: int = -1) -> list[Channel]:
        """By id."""
        query = "SELECT DISTINCT channel_id FROM spam_flags WHERE channel_id > ? ORDER BY 1 LIMIT ?"
        return [await self._flagged(c) for (c,) in await self._database.read(query, after, count)]

    async def busiest(self, count: int) -> list[Channel]:
        """Those with most copies, of the channels that are not flagged."""
        query = f"""SELECT channel_id, count(*) FROM {_COPIES} AND channel_id IS NOT NULL
            GROUP BY 1 HAVING channel_id NOT IN (SELECT channel_id FROM spam_flags)
            ORDER BY 2 DESC, 1 LIMIT ?"""
        return [Channel(c, False, n, []) for c, n in await self._database.read(query, count)]

    async def flagged_among(self, channel_ids: Collection[str | None]) -> set[str]:
        query = f"SELECT channel_id FROM spam_flags WHERE channel_id {_AMONG}"
        return {c for (c,) in await self._database.read(query, among(channel_ids))}

    async def witness(self, channel_id: str) -> str | None:
        """One of the copies that a channel is flagged for."""
        query = """SELECT video_id FROM spam_flags f CROSS JOIN videos v
            ON v.channel_id = f.channel_id AND duplicate_of = cluster_id
            WHERE f.channel_id = ? LIMIT 1"""
        return next((v for (v,) in await self._database.read(query, channel_id)), None)

    async def flags_after(self, position: int, count: int) -> list[tuple[int, Flag]]:
        query = "SELECT * FROM flags WHERE position > ? ORDER BY position LIMIT ?"
        rows = await self._database.read(query, position, count)
        return [(place, Flag(channel, bool(flagged))) for place, channel, flagged in rows]

    async def _flagged(self, channel_id: str) -> Channel:
        query = f"""SELECT duplicate_of, count(*),
                duplicate_of IN (SELECT cluster_id FROM spam_flags WHERE channel_id = ?1)
            FROM {_COPIES} AND channel_id = ?1 GROUP BY 1 ORDER BY 2 DESC, 1"""
        rows = await self._database.read(query, channel_id)
        clusters = [SpamCluster(cluster, copies) for cluster, copies, flagged in rows if flagged]
        return Channel(channel_id, True, sum(copies for _, copies, _ in rows), clusters)


async def flag_channels(
    transaction: Transaction, outcomes: Sequence[Outcome], videos: Collection[Video]
) -> None:
    pairs = {(v.facts.channel_id, v.verdict.duplicate_of) for v in videos}
    pairs = {pair for pair in pairs if all(pair)}
    for step in (step for outcome in outcomes for step in outcome.steps):
        if isinstance(step, OperatorAction) and step.action == "clear":
            pairs |= await _clear(transaction, step)
    clusters = {c for v in videos for c in (v.verdict.video_id, v.verdict.duplicate_of) if c}
    query = f"SELECT channel_id, cluster_id FROM spam_flags WHERE cluster_id {_AMONG}"
    pairs |= {*await transaction.run(query, among(clusters))}
    if not pairs:
        return

    async def flagged() -> set[str]:
        query = f"SELECT channel_id FROM spam_flags WHERE channel_id {_AMONG}"
        return {c for (c,) in await transaction.run(query, among({c for c, _ in pairs}))}

    before = await flagged()
    if before:
        await transaction.insert(
            """DELETE FROM spam_flags
            WHERE (channel_id, cluster_id) IN (SELECT column1, column2 FROM (VALUES {}))""",
            [*pairs],
        )
    await transaction.insert(
        f"""INSERT OR IGNORE INTO spam_flags SELECT column1, column2 FROM (VALUES {{}}) WHERE (
            SELECT 1 FROM {_COPIES} AND channel_id = column1 AND duplicate_of = column2
            AND since > coalesce((SELECT seq FROM clearances WHERE channel_id = column1), 0)
            LIMIT 1 OFFSET {MOST_COPIES}
        )""",
        [*pairs],
    )
    after = await flagged()
    await transaction.insert(
        "INSERT INTO flags (channel_id, flagged) VALUES {}",
        [(channel, channel in after) for channel in sorted(before ^ after)],
    )


async def _clear(transaction: Transaction, step: OperatorAction) -> set[tuple[str, str]]:
    """Gives the spam flags to look at again. In format 2, only the video named the channel."""
    channel = """SELECT coalesce(?2, (SELECT channel_id FROM videos WHERE video_id = ?1)) AS name
        WHERE name IS NOT NULL"""
    named = step.video_id, step.channel_id
    await transaction.run(
        f"REPLACE INTO clearances SELECT name, ?3 FROM ({channel})", *named, step.seq
    )
    query = f"SELECT channel_id, cluster_id FROM spam_flags WHERE channel_id IN ({channel})"
    return {*await transaction.run(query, *named)}
