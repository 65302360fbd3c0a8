"""Pages for running the library: the review queue, channels, status and tuning."""

from typing import Annotated

from litestar import get
from litestar.params import QueryParameter

from sameframe.schemas.policy import PRESETS
from sameframe.schemas.reports import MOST_COPIES
from sameframe.tuning.plots import plots_of
from sameframe.web.api.corrections import previewed
from sameframe.web.api.reading import channels_of, status_of
from sameframe.web.responses import Page, page
from sameframe.web.site import Cursor, TheSite

CHANNELS = 20
CLUSTERS = 4  # shown for each channel
FAILURES = 10
KINDS = {
    "hidden": "Would be hidden",
    "restored": "Would be visible again",
    "moved": "Would go behind another original",
    "relinked": "Would gain or lose a link",
}


@get("/review")
async def review(site: TheSite, place: Annotated[int, QueryParameter(ge=0, le=10**9)] = 0) -> Page:
    pair = None
    count = await site.service.review_queue.count()
    place = max(0, min(place, count - 1))
    if uncertain := await site.service.review_queue.at(place):
        own_id, other_id = uncertain
        verdict = (await site.service.videos.get([own_id]))[own_id].verdict
        pair = await site.previews.pair(verdict, other_id)
    channels = [pair.own.card.channel_id, pair.other.card.channel_id] if pair else []
    flagged = await site.service.videos.channels.flagged_among(channels)
    return page("review.html", pair=pair, place=place, count=count, flagged=flagged)


@get("/channels")
async def channels(site: TheSite, cursor: Cursor = None) -> Page:
    found = await channels_of(site, cursor, CHANNELS)
    clusters = [spam.cluster_id for each in found.channels for spam in each.floods[:CLUSTERS]]
    return page(
        "channels.html",
        flagged=found.channels,
        cursor=cursor,
        next=found.next,
        cards=await site.service.catalogue.cards(clusters),
        busiest=await site.service.videos.channels.busiest(CHANNELS),
        most=MOST_COPIES,
    )


@get("/status")
async def status(site: TheSite) -> Page:
    failed = await site.service.activity.latest_failures(FAILURES)
    videos = await site.service.videos.get(failed)
    return page("status.html", server=await status_of(site), failed=[videos[v] for v in failed])


@get("/tuning")
async def tuning(site: TheSite) -> Page:
    """Its plots and its preview each take a replay, so they load after it."""
    policies = await site.service.videos.policies()
    policy = await site.service.videos.policy()
    return page("tuning.html", tolerance=policy.tolerance, policies=policies, presets=PRESETS)


@get("/tuning/plots")
async def plots(site: TheSite) -> Page:
    with site.replays.taken():
        found = await site.library.tune(pick=1)  # with none, it would not look at unlabelled pairs
    return page("plots.html", tuning=found, plots=plots_of(found))


@get("/tuning/preview")
async def preview(site: TheSite, tolerance: Annotated[float, QueryParameter(ge=0, le=50)]) -> Page:
    report = await previewed(site, tolerance)
    kinds = {kind: (heading, getattr(report, kind)) for kind, heading in KINDS.items()}
    ids = [verdict.video_id for _, changes in kinds.values() for verdict in changes.examples]
    cards = await site.service.catalogue.cards(ids)
    return page("preview.html", report=report, kinds=kinds, cards=cards)


ROUTES = [review, channels, status, tuning, plots, preview]
