"""Bring feeds, search, review and spam flags up to date, in the transaction that records."""

from collections.abc import Collection, Sequence

from sameframe.schemas.video import Outcome, Video
from sameframe.store.channels import flag_channels
from sameframe.store.charts import record_charts
from sameframe.store.database import Transaction
from sameframe.store.doubts import note_doubts
from sameframe.store.placings import place
from sameframe.store.titles import index_titles

# What a rebuild replaces. It leaves the log of flags, in which followers keep their places.
PROJECTIONS = (
    *("listings", "placings", "titles", "doubts", "floods", "clearances"),
    *("charts", "charted"),
)


async def project(
    transaction: Transaction, outcomes: Sequence[Outcome], videos: Collection[Video]
) -> None:
    """`videos` are those that the outcomes changed, and are already recorded."""
    moved = await record_charts(transaction, [o.chart for o in outcomes if o.chart])
    moved |= {o.sighting.video_id for o in outcomes if o.sighting and o.sighting.region}
    if videos or moved:
        await place(transaction, [*(video.verdict.video_id for video in videos), *moved])
    if videos:
        await index_titles(transaction, videos)
        await note_doubts(transaction, videos)
    await flag_channels(transaction, outcomes, videos)
