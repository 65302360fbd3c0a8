"""Changing what the library holds: corrections, removals, spam flags and the tolerance."""

from typing import Annotated, Literal

from litestar import post
from msgspec import Meta, Struct

from sameframe.api.corrections import Corrected, Correction, corrected
from sameframe.schemas.ledger import MOST_IDS
from sameframe.schemas.reports import ReplayReport
from sameframe.schemas.upload import Id
from sameframe.schemas.verdict import Verdict
from sameframe.web.responses import no_video
from sameframe.web.site import Site, TheSite


class Removal(Struct, frozen=True, forbid_unknown_fields=True):
    """Videos to erase, to take down, or to restore after a takedown."""

    video_ids: Annotated[list[Id], Meta(min_length=1, max_length=MOST_IDS)]
    action: Literal["remove", "block", "lift"] = "remove"


class Clearance(Struct, frozen=True, forbid_unknown_fields=True):
    """The channel whose spam flag is to be cleared."""

    channel_id: str


class Dial(Struct, frozen=True, forbid_unknown_fields=True):
    """A tolerance to try, or to put in force."""

    tolerance: Annotated[float, Meta(ge=0, le=50)]


class Revisions(Struct, frozen=True):
    """The verdicts that a change revised."""

    verdicts: list[Verdict]


class Applied(Struct, frozen=True):
    """How many verdicts a new tolerance revised."""

    revised: int


@post("/corrections", status_code=200, summary="Overrule a verdict, for good")
async def correct(site: TheSite, data: Correction) -> Corrected:
    """`same` hides the video behind `other`. `different` keeps it from `other`, or from its
    present original. `original` puts it at the head of its cluster, or of the one that `other`
    is in. `forget` drops its corrections."""
    named = [video_id for video_id in (data.video_id, data.other) if video_id]
    found = await site.service.videos.get(named)
    if missing := [video_id for video_id in named if video_id not in found]:
        raise no_video(missing[0])
    return await corrected(site.service, data, found)


@post("/removals", status_code=200, summary="Erase videos, or take their clusters down")
async def remove(site: TheSite, data: Removal) -> Revisions:
    library = site.library
    change = {"remove": library.remove, "block": library.block, "lift": library.lift}[data.action]
    return Revisions(await change(*data.video_ids))


@post("/channels/clear", status_code=204, summary="Clear a channel's spam flag")
async def clear(site: TheSite, data: Clearance) -> None:
    await site.library.clear_flag(data.channel_id)


@post("/replay", status_code=200, summary="What another tolerance would change")
async def replay(site: TheSite, data: Dial) -> ReplayReport:
    return await previewed(site, data.tolerance)


@post("/policy", status_code=200, summary="Put a tolerance in force")
async def apply(site: TheSite, data: Dial) -> Applied:
    """For all history, and from now on. The revisions come by /api/verdicts and /api/events."""
    return Applied(len(await site.library.apply(data.tolerance)))


async def previewed(site: Site, tolerance: float) -> ReplayReport:
    with site.replays.taken():
        [report] = await site.library.replay(tolerance)
    return report


ROUTES = [correct, remove, clear, replay, apply]
