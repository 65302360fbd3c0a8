"""Reading verdicts, clusters, feeds and the library's state: lists by cursor, and live events."""

import asyncio
from collections.abc import AsyncGenerator
from functools import partial
from typing import Annotated

import msgspec
from litestar import get
from litestar.params import HeaderParameter, QueryParameter
from litestar.response import ServerSentEvent, ServerSentEventMessage
from msgspec import Struct

from sameframe.schemas.errors import BrokerError
from sameframe.schemas.feed import Cards, Cluster, Member
from sameframe.schemas.reports import Channel, LibraryStatus, StageStatus
from sameframe.schemas.verdict import Verdict
from sameframe.store.cards import number_in
from sameframe.web.responses import no_video
from sameframe.web.site import Cursor, Limit, Site, TheSite, VideoId

LIMIT = 100
MINUTES = 60

Words = Annotated[str, QueryParameter(max_length=200, description="Every word must be there")]
Region = Annotated[str | None, QueryParameter(description="Without it: all, last seen first")]
EVENTS_AT_ONCE = 500
POLL_S = 0.2
QUIET_POLLS = 75  # then a comment, so that proxies keep the connection

_message = partial(ServerSentEventMessage, sep="\n")  # as shell tools expect lines to end


class Verdicts(Struct, frozen=True):
    """A page of verdicts."""

    verdicts: list[Verdict]
    next: str  # never null: more may come


class Regions(Struct, frozen=True):
    """The regions that have a feed."""

    regions: list[str]


class Channels(Struct, frozen=True):
    """A page of channels."""

    channels: list[Channel]
    next: str | None


class ServerStatus(Struct, frozen=True, kw_only=True):
    """The library's counts, and how busy and how far behind the server is."""

    library: LibraryStatus
    per_minute: list[int]  # ledger entries in each minute of the last hour, oldest first
    inbox: int  # uploads acknowledged, and not yet judged
    lag_s: float  # for which the oldest ledger entry without a verdict has waited
    stages: list[StageStatus]  # on Kafka
    fault: str | None  # why uploads are not being judged


@get("/verdict", summary="One video's verdict")
async def verdict(site: TheSite, video_id: VideoId) -> Verdict:
    if not (video := (await site.service.videos.get([video_id])).get(video_id)):
        raise no_video(video_id)
    return video.verdict


@get("/verdicts", summary="All current verdicts")
async def verdicts(site: TheSite, cursor: Cursor = None, limit: Limit = LIMIT) -> Verdicts:
    """In the order that they were given. An empty page is the end, for now."""
    position = number_in(cursor, 0)
    page = await site.service.videos.verdicts_after(position, limit)
    return Verdicts([verdict for _, verdict in page], str(page[-1][0] if page else position))


@get("/cluster", summary="The cluster that a video is in")
async def cluster(
    site: TheSite, video_id: VideoId, cursor: Cursor = None, limit: Limit = LIMIT
) -> Cluster:
    return await cluster_of(site, video_id, cursor, limit)


@get("/regions", summary="The regions that have feeds")
async def regions(site: TheSite) -> Regions:
    return Regions(await site.service.catalogue.regions())


@get("/feed", summary="A region's feed")
async def feed(
    site: TheSite, region: Region = None, cursor: Cursor = None, limit: Limit = LIMIT
) -> Cards:
    return await feed_of(site, region, cursor, limit)


@get("/search", summary="Search titles")
async def search(site: TheSite, q: Words, cursor: Cursor = None, limit: Limit = LIMIT) -> Cards:
    return await site.service.catalogue.search(q, cursor, limit)


@get("/channels", summary="Channels flagged as spam")
async def channels(site: TheSite, cursor: Cursor = None, limit: Limit = LIMIT) -> Channels:
    return await channels_of(site, cursor, limit)


@get("/status", summary="Counts, throughput and lag")
async def status(site: TheSite) -> ServerStatus:
    return await status_of(site)


async def feed_of(site: Site, region: str | None, cursor: str | None, count: int) -> Cards:
    catalogue = site.service.catalogue
    return await (
        catalogue.feed(region, cursor, count) if region else catalogue.latest(cursor, count)
    )


async def cluster_of(site: Site, video_id: str, cursor: str | None, count: int) -> Cluster:
    catalogue = site.service.catalogue
    card = (await catalogue.cards([video_id])).get(video_id)
    if not (card and (original := (await catalogue.cards([card.cluster_id])).get(card.cluster_id))):
        raise no_video(video_id)
    copies = await catalogue.copies(original.video_id, cursor, count)
    cards = [original, *copies.cards]
    videos = await site.service.videos.get([each.video_id for each in cards])
    first, *rest = (Member(each, videos[each.video_id].verdict) for each in cards)
    return Cluster(first, rest, copies.next)


async def channels_of(site: Site, cursor: str | None, count: int) -> Channels:
    found = await site.service.videos.channels.flagged(cursor or "", count + 1)
    return Channels(found[:count], found[count - 1].channel_id if len(found) > count else None)


async def status_of(site: Site) -> ServerStatus:
    library, stages, fault = site.library, [], site.service.inbox.fault
    try:
        stages = await library.backend.stages()
    except BrokerError as error:  # the rest matters most when the broker is down
        fault = str(error)
    return ServerStatus(
        library=await library.status(),
        per_minute=await site.service.activity.per_minute(MINUTES),
        inbox=site.service.inbox.waiting,
        lag_s=await site.service.activity.waited_s(),
        stages=stages,
        fault=fault,
    )


@get("/events", media_type="text/event-stream", summary="Follow verdicts and spam flags")
async def events(
    site: TheSite,
    cursor: Annotated[
        str | None, QueryParameter(description="0 for all, or a `next` of /api/verdicts")
    ] = None,
    last: Annotated[str | None, HeaderParameter(name="Last-Event-ID")] = None,
) -> ServerSentEvent:
    """Events `verdict` and `flag`, from now on unless a cursor or Last-Event-ID is given."""
    # An event's id is the place reached in both.
    site.followers.check()
    if start := last or cursor:
        verdict, _, flag = start.partition("-")
        places = number_in(verdict, 0), number_in(flag, 0)
    else:
        places = await site.service.activity.positions()
    return ServerSentEvent(_follow(site, *places), headers={"Cache-Control": "no-store"})


async def _follow(
    site: Site, verdict_at: int, flag_at: int
) -> AsyncGenerator[ServerSentEventMessage, None]:
    videos, quiet = site.service.videos, 0
    with site.followers.taken():
        # A client that is cut off before its first event must still know where it began.
        yield _message(None, id=f"{verdict_at}-{flag_at}", retry=1000)
        while not site.closing.is_set():
            # Flags are read first and sent last, so that none comes before its verdicts.
            flags = await videos.channels.flags_after(flag_at, EVENTS_AT_ONCE)
            verdicts = await videos.verdicts_after(verdict_at, EVENTS_AT_ONCE)
            for verdict_at, verdict in verdicts:
                yield _message(msgspec.json.encode(verdict), "verdict", f"{verdict_at}-{flag_at}")
            for flag_at, flag in flags if len(verdicts) < EVENTS_AT_ONCE else ():
                yield _message(msgspec.json.encode(flag), "flag", f"{verdict_at}-{flag_at}")
            if not (verdicts or flags):
                if (quiet := quiet + 1) % QUIET_POLLS == 0:
                    yield _message(None, comment="")
                await asyncio.sleep(POLL_S)


ROUTES = [verdict, verdicts, cluster, regions, feed, search, channels, status, events]
