"""Pages for running the library: the review queue, channels and status."""

from typing import Annotated

from litestar import get
from litestar.params import QueryParameter

from sameframe.schemas.reports import MOST_COPIES
from sameframe.web.api.described import Cursor
from sameframe.web.api.reading import status_of
from sameframe.web.html import Page, page
from sameframe.web.pairs import pair_of
from sameframe.web.site import TheSite

CHANNELS = 20
CLUSTERS = 4  # shown for each channel
FAILURES = 10


@get("/review")
async def review(site: TheSite, place: Annotated[int, QueryParameter(ge=0, le=10**9)] = 0) -> Page:
    pair = None
    count = await site.service.review_queue.count()
    place = max(0, min(place, count - 1))
    if uncertain := await site.service.review_queue.at(place):
        own_id, other_id = uncertain
        pair = await pair_of(
            site, (await site.service.videos.get([own_id]))[own_id].verdict, other_id
        )
    channels = [pair.own.card.channel_id, pair.other.card.channel_id] if pair else []
    flagged = await site.service.videos.channels.flagged_among(channels)
    return page("review.html", pair=pair, place=place, count=count, flagged=flagged)


@get("/channels")
async def channels(site: TheSite, cursor: Cursor = None) -> Page:
    store = site.service.videos.channels
    found = await store.flagged(cursor or "", CHANNELS + 1)
    clusters = [spam.cluster_id for channel in found for spam in channel.floods[:CLUSTERS]]
    return page(
        "channels.html",
        flagged=found[:CHANNELS],
        cursor=cursor,
        next=found[CHANNELS - 1].channel_id if len(found) > CHANNELS else None,
        cards=await site.service.catalogue.cards(clusters),
        busiest=await store.busiest(CHANNELS),
        most=MOST_COPIES,
    )


@get("/status")
async def status(site: TheSite) -> Page:
    failed = await site.service.activity.latest_failures(FAILURES)
    videos = await site.service.videos.get(failed)
    return page("status.html", server=await status_of(site), failed=[videos[v] for v in failed])


ROUTES = [review, channels, status]
