"""Changing what the library holds: corrections, removals, spam flags and the tolerance."""

from typing import Annotated, Literal

from litestar import post
from msgspec import Meta, Struct

from sameframe.matching.decide.clusters import root
from sameframe.schemas.errors import InputError
from sameframe.schemas.ledger import MOST_IDS
from sameframe.schemas.reports import ReplayReport
from sameframe.schemas.upload import Id
from sameframe.schemas.verdict import Verdict
from sameframe.schemas.video import Video
from sameframe.web.problems import no_video
from sameframe.web.site import Site, TheSite


class Correction(Struct, frozen=True, forbid_unknown_fields=True):
    action: Literal["same", "different", "original", "forget"]
    video_id: Id
    other: Id | None = None


class Removal(Struct, frozen=True, forbid_unknown_fields=True):
    video_ids: Annotated[list[Id], Meta(min_length=1, max_length=MOST_IDS)]
    action: Literal["remove", "block", "lift"] = "remove"


class Clearance(Struct, frozen=True, forbid_unknown_fields=True):
    channel_id: str


class Dial(Struct, frozen=True, forbid_unknown_fields=True):
    tolerance: Annotated[float, Meta(ge=0, le=50)]


class Revisions(Struct, frozen=True):
    verdicts: list[Verdict]


class Corrected(Struct, frozen=True):
    verdicts: list[Verdict]
    undo: list[Correction]  # to send in turn


class Applied(Struct, frozen=True):
    revised: int


@post("/corrections", status_code=200, summary="Overrule a verdict, for good")
async def correct(site: TheSite, data: Correction) -> Corrected:
    """`same` hides the video behind `other`. `different` keeps it from `other`, or from its
    present original. `original` puts it at the head of its cluster, or of the one that `other`
    is in. `forget` drops its corrections."""
    library, own_id = site.library, data.video_id
    named = [video_id for video_id in (own_id, data.other) if video_id]
    found = await library.videos.get(named)
    if missing := [video_id for video_id in named if video_id not in found]:
        raise no_video(missing[0])
    own, other = found[own_id], found[named[-1]]
    if data.action == "original":
        return await _promote(site, own, other)
    if data.action == "same":
        if not data.other:
            raise InputError("`same` needs `other`: the video that it copies")
        verdicts = await library.duplicate(own_id, data.other)
    elif data.action == "different":
        verdicts = await library.not_duplicate(own_id, data.other)
    else:
        verdicts = await library.forget_corrections(own_id)
    return Corrected(verdicts, _restoring(own, other))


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


async def _promote(site: Site, own: Video, other: Video) -> Corrected:
    library, own_id, former_id = site.library, own.verdict.video_id, root(other)
    if former_id == own_id:
        return Corrected([], [])
    first = (await library.catalogue.copies(former_id, None, 1)).cards
    videos = await library.videos.get([former_id, *(card.video_id for card in first)])
    former = videos[former_id]
    if root(own) == former_id:
        verdicts = await library.make_original(own_id)
    else:
        verdicts = await library.duplicate(former_id, own_id)
        if own.verdict.duplicate_of:
            verdicts += await library.make_original(own_id)
    # An original with an older copy was itself chosen, and the evidence would not bring it back.
    if any((video.since or 0) < (former.since or 0) for video in videos.values()):
        return Corrected(verdicts, [Correction("original", former_id), *_restoring(own, own)])
    return Corrected(verdicts, _restoring(former, own))


def _restoring(changed: Video, other: Video) -> list[Correction]:
    """Forgets one video's corrections, and says again what people had said before."""
    own_id = changed.verdict.video_id
    pins = {video.verdict.video_id: video.pinned for video in (changed, other) if video.pinned}
    return [
        Correction("forget", own_id),
        *(Correction("different", own_id, apart) for apart in changed.apart),
        *(Correction("same", video_id, pinned) for video_id, pinned in pins.items()),
    ]


ROUTES = [correct, remove, clear, replay, apply]
