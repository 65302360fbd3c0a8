"""Where and when videos were seen, and which have not been seen for long."""

from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec

from sameframe.schemas.video import Outcome, Sighting
from sameframe.store.database import Database, Transaction

# Each figure is that of the latest sighting that gave one, in whatever order they arrive.
_LATEST = "coalesce(excluded.{time} >= coalesce({time}, ''), FALSE)"
_SIGHTED = f"""INSERT INTO sightings VALUES {{}} ON CONFLICT (video_id, region) DO UPDATE SET
    seen_at = max(seen_at, excluded.seen_at),
    rank = iif({_LATEST.format(time="ranked_at")}, excluded.rank, rank),
    ranked_at = iif({_LATEST.format(time="ranked_at")}, excluded.ranked_at, ranked_at),
    view_count = iif({_LATEST.format(time="counted_at")}, excluded.view_count, view_count),
    counted_at = iif({_LATEST.format(time="counted_at")}, excluded.counted_at, counted_at)"""
_MENTIONED = """INSERT INTO mentions SELECT column1, column2 FROM (VALUES {})
    CROSS JOIN videos ON video_id = column1 WHERE status != 'removed'
    ON CONFLICT (video_id) DO UPDATE SET at = max(at, excluded.at)"""


def stored_time(time: datetime) -> str:
    """In UTC, so that times sort as text."""
    return time.astimezone(UTC).isoformat()


async def unseen_since(database: Database, time: datetime) -> list[str]:
    """Newest first, so that no copy is promoted only to go. A takedown must outlast this."""
    query = """SELECT video_id FROM videos v WHERE seen_at < ?1 AND status != 'blocked'
        AND NOT EXISTS (SELECT 1 FROM mentions WHERE video_id = v.video_id AND at >= ?1)
        AND NOT EXISTS (
            SELECT 1 FROM charted CROSS JOIN charts c USING (region)
            WHERE video_id = v.video_id AND c.seen_at >= ?1
        ) ORDER BY duplicate_of IS NULL, since DESC"""
    return [video_id for (video_id,) in await database.read(query, stored_time(time))]


async def record_sightings(transaction: Transaction, outcomes: Sequence[Outcome]) -> None:
    """Call once the outcomes' videos are recorded."""
    sightings = [outcome.sighting for outcome in outcomes if outcome.sighting]
    await transaction.insert(_SIGHTED, [_row(each) for each in sightings if each.region])

    alone: dict[str, tuple[str, str]] = {}  # what has changed since each video's last record
    for outcome in outcomes:
        if each := outcome.sighting:
            seen_at = max(stored_time(each.seen_at), alone.get(each.video_id, ("",))[0])
            alone[each.video_id] = seen_at, msgspec.json.encode(each.latest).decode()
        for video in outcome.videos:
            alone.pop(video.verdict.video_id, None)
    await transaction.insert(
        """UPDATE videos SET seen_at = max(seen_at, column2), latest = column3
        FROM (VALUES {}) WHERE video_id = column1""",
        [(video_id, *changed) for video_id, changed in alone.items()],
    )

    mentions = [
        (each.video_id, stored_time(each.resent_at)) for each in sightings if each.resent_at
    ]
    for chart in (outcome.chart for outcome in outcomes):
        if chart and chart.seen_at:
            mentions += [(video_id, stored_time(chart.seen_at)) for video_id in chart.chart]
    await transaction.insert(_MENTIONED, mentions)


def _row(sighting: Sighting) -> tuple[object, ...]:
    time, figures = stored_time(sighting.seen_at), (sighting.rank, sighting.view_count)
    times = (None if figure is None else time for figure in figures)
    return sighting.video_id, sighting.region, time, *figures, *times
