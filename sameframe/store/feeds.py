"""Each region's feed: its newest chart, where each cluster stands, and which member is shown."""

from collections.abc import Iterable
from datetime import UTC

from sameframe.schemas.chart import Chart
from sameframe.store.database import Transaction, among

# As in the `feeds` view. A chart that is polled daily stays whole when one poll is missed.
LATELY = "'-48 hours'"
MOMENT = "'%Y-%m-%dT%H:%M:%S'"

_CHANGED = "video_id IN (SELECT value FROM json_each(?1))"
_HERE = "listings WHERE cluster_id = column1 AND region = column2"

# Where the videos stand: by a region's chart, unless they were seen there since. It depends on the
# times alone, and so not on whether a chart or its uploads reached the ledger first.
_STANDINGS = f"""(
    SELECT video_id, region,
        iif(s.ranked_at > coalesce(t.seen_at, ''), s.rank, c.rank) AS rank, s.seen_at
    FROM sightings s LEFT JOIN charts t USING (region) LEFT JOIN charted c USING (video_id, region)
    WHERE {_CHANGED} AND s.seen_at > coalesce(t.seen_at, '')
    UNION ALL SELECT video_id, region, c.rank, t.seen_at
    FROM charted c CROSS JOIN charts t USING (region) LEFT JOIN sightings s USING (video_id, region)
    WHERE {_CHANGED} AND t.seen_at >= coalesce(s.seen_at, '')
)"""

# The earliest published comes first. A person's word outranks dates, and an original without a
# date keeps its place, since nothing shows that a copy came before it.
_PRECEDENCE = """CASE
    WHEN pinned IS NOT NULL THEN 'z'
    WHEN duplicate_of IS NOT NULL THEN coalesce(published_at, 'y') || printf(' %019d', since)
    WHEN copies AND EXISTS (SELECT 1 FROM history WHERE video_id = v.video_id AND kind = 'original')
        THEN ''
    ELSE coalesce(published_at, '')
END"""

# One text that sorts by rank, the unranked last, and then by recency. It is also the cursor.
_PLACE = """printf('%s %015d ',
    CASE WHEN rank IS NULL THEN 'z' ELSE printf('%019d', rank) END,
    999999999999999 - CAST(julianday(seen_at) * 86400000 AS INTEGER)
) || column1"""


async def record_charts(transaction: Transaction, charts: Iterable[Chart]) -> set[str]:
    """Gives the videos whose places may have changed. An older chart than the last changes none."""
    moved: set[str] = set()
    for chart in charts:
        assert chart.seen_at, "the resolver dates every chart"
        region, time = chart.region.upper(), chart.seen_at.astimezone(UTC).isoformat()
        newer = "SELECT 1 FROM charts WHERE region = ? AND seen_at > ?"
        if await transaction.run(newer, region, time):
            continue
        await transaction.run("REPLACE INTO charts VALUES (?, ?)", region, time)
        await transaction.run("DELETE FROM charted WHERE region = ?", region)
        ranks = enumerate(dict.fromkeys(chart.chart), 1)
        await transaction.insert(
            "INSERT INTO charted VALUES {}", [(video_id, region, n) for n, video_id in ranks]
        )
        listed = await transaction.run(
            """SELECT l.video_id FROM feed_entries CROSS JOIN listings l USING (cluster_id, region)
            WHERE region = ?""",
            region,
        )
        moved.update(chart.chart, (video_id for (video_id,) in listed))
    return moved


async def place(transaction: Transaction, video_ids: list[str]) -> None:
    changed = among(video_ids)
    touched = await transaction.run(
        f"""SELECT cluster_id, region FROM listings WHERE {_CHANGED}
        UNION SELECT coalesce(duplicate_of, video_id), region
        FROM {_STANDINGS} CROSS JOIN videos USING (video_id)""",
        changed,
    )
    if not touched:
        return
    await transaction.run(f"DELETE FROM listings WHERE {_CHANGED}", changed)
    await transaction.run(
        f"""INSERT INTO listings
        SELECT video_id, region, coalesce(duplicate_of, video_id), {_PRECEDENCE}, rank, s.seen_at
        FROM {_STANDINGS} s CROSS JOIN videos v USING (video_id)
        WHERE status NOT IN ('blocked', 'removed')""",
        changed,
    )
    await transaction.insert(
        """DELETE FROM feed_entries
        WHERE (cluster_id, region) IN (SELECT column1, column2 FROM (VALUES {}))""",
        touched,
    )
    # A cluster has its latest sighting's time, and the best rank that a member held about then.
    await transaction.insert(
        f"""WITH timed AS MATERIALIZED (
            SELECT column1, column2, (SELECT max(seen_at) FROM {_HERE}) AS last FROM (VALUES {{}})
        ), ranked AS MATERIALIZED (
            SELECT column1, column2, last AS seen_at, (
                SELECT rank FROM {_HERE} AND rank IS NOT NULL
                AND +seen_at >= strftime({MOMENT}, last, {LATELY}) ORDER BY rank LIMIT 1
            ) AS rank FROM timed WHERE last IS NOT NULL
        ) INSERT INTO feed_entries
        SELECT column1, column2, (SELECT video_id FROM {_HERE} ORDER BY precedence LIMIT 1),
            rank, seen_at, {_PLACE}
        FROM ranked""",
        touched,
    )
