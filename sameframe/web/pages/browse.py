"""Pages for finding videos (the feed, search and a cluster), and the pictures that pages load."""

from litestar import Response, get, post
from litestar.params import FromQuery

from sameframe.feeds.templating import environment
from sameframe.web.api.reading import Region, Words, cluster_of, feed_of
from sameframe.web.api.uploads import MOST_FILE_BYTES, received
from sameframe.web.responses import Page, page
from sameframe.web.site import AnyRequest, Cursor, TheSite, Tolerance, VideoId

CARDS = 40
COPIES = 12
RELATED = 4
BRIEFLY = {"cache-control": "private, max-age=60"}
NOTICE = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 320 180"><text x="160" y="95"
fill="#80838c" font-family="system-ui, sans-serif" font-size="14" text-anchor="middle">{}</text>
</svg>"""


@get("/")
async def feed(site: TheSite, region: Region = None, cursor: Cursor = None) -> Page:
    pulse = await site.service.videos.resolved()
    return page(
        "feed.html",
        pulse=pulse,
        regions=await site.service.catalogue.regions(),
        region=region.upper() if region else None,
        cursor=cursor,
        found=await feed_of(site, region, cursor, CARDS),
    )


@get("/pulse")
async def pulse(site: TheSite) -> str:
    """Changes whenever the library does. Pages ask, since a browser has few connections to hold."""
    return str(await site.service.videos.resolved())


@get("/search")
async def search(site: TheSite, q: Words = "", cursor: Cursor = None) -> Page:
    found = await site.service.catalogue.search(q, cursor, CARDS)
    return page("search.html", q=q, cursor=cursor, found=found)


@get("/cluster")
async def cluster(site: TheSite, id: VideoId, cursor: Cursor = None) -> Page:
    found = await cluster_of(site, id, cursor, COPIES)
    original = found.original.verdict
    members = [copy.verdict for copy in found.copies]
    if not cursor:  # the video that was asked for leads, wherever it stands
        asked = (await site.service.videos.get([id]))[id].verdict
        members = [v for v in members if v.video_id != id]
        if asked.duplicate_of:
            members.insert(0, asked)
    copies = [await site.previews.pair(verdict, original.video_id) for verdict in members]
    related = [await site.previews.pair(original, m.video_id) for m in original.matches[:RELATED]]
    channels = [member.card.channel_id for member in (found.original, *found.copies)]
    return page(
        "cluster.html",
        cluster=found,
        cursor=cursor,
        copies=[*filter(None, copies)],
        related=[p for p in related if p and p.other.card.cluster_id != original.video_id],
        flagged=await site.service.videos.channels.flagged_among(channels),
    )


@get("/find")
async def find(site: TheSite) -> Page:
    return page("find.html", tolerance=(await site.service.videos.policy()).tolerance)


@post("/find", request_max_body_size=MOST_FILE_BYTES)
async def found(site: TheSite, request: AnyRequest, tolerance: Tolerance = None) -> Page:
    async with received(site, request) as file:
        matches = await site.service.look_up(file, tolerance)
    cards = await site.service.catalogue.cards([match.video_id for match in matches])
    return page(
        "found.html", found=[(cards[m.video_id], m) for m in matches if m.video_id in cards]
    )


@get("/picture")
async def picture(
    site: TheSite, id: VideoId, at: FromQuery[float | None] = None
) -> Response[bytes]:
    return _picture(await site.previews.picture(id, at), "No picture")


@get("/overlay")
async def overlay(
    site: TheSite,
    id: VideoId,
    other: VideoId,
    at: FromQuery[float | None] = None,
    other_at: FromQuery[float | None] = None,
) -> Response[bytes]:
    jpeg = await site.previews.overlay(id, at, other, other_at)
    return _picture(jpeg, "These two cannot be aligned")


@get("/static/shared.css")
async def shared_styles() -> Response[str]:
    """Those of the feed files and of the tuning report, so that cards and plots look the same."""
    jinja = environment("sameframe.tuning")
    styles = "\n".join(jinja.get_template(name).render() for name in ("feed.css", "plots.css"))
    return Response(styles, media_type="text/css", headers=BRIEFLY)


def _picture(jpeg: bytes | None, otherwise: str) -> Response[bytes]:
    if jpeg:
        return Response(jpeg, media_type="image/jpeg", headers=BRIEFLY)
    return Response(NOTICE.format(otherwise).encode(), media_type="image/svg+xml")


ROUTES = [feed, pulse, search, cluster, find, found, picture, overlay, shared_styles]
