"""Verdicts and spam flags as server-sent events. An event's id is the place reached in both."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Annotated

import msgspec
from litestar import get
from litestar.params import HeaderParameter, QueryParameter
from litestar.response import Stream

from sameframe.store.cards import number_in
from sameframe.web.site import Site, TheSite

PAGE = 500
POLL_S = 0.2
QUIET_POLLS = 75  # then a comment, so that proxies keep the connection
EVENT_STREAM = "text/event-stream"


@get("/events", media_type=EVENT_STREAM, summary="Follow verdicts and spam flags")
async def events(
    site: TheSite,
    cursor: Annotated[
        str | None, QueryParameter(description="0 for all, or a `next` of /api/verdicts")
    ] = None,
    last: Annotated[str | None, HeaderParameter(name="Last-Event-ID")] = None,
) -> Stream:
    """Events `verdict` and `flag`, from now on unless a cursor or Last-Event-ID is given."""
    site.followers.check()
    if start := last or cursor:
        verdict, _, flag = start.partition("-")
        places = number_in(verdict, 0), number_in(flag, 0)
    else:
        places = await site.service.activity.positions()
    headers = {"cache-control": "no-store", "x-accel-buffering": "no"}
    return Stream(_follow(site, *places), media_type=EVENT_STREAM, headers=headers)


async def _follow(site: Site, verdict_at: int, flag_at: int) -> AsyncGenerator[bytes, None]:
    videos, quiet = site.service.videos, 0

    def event(name: bytes, value: object) -> bytes:
        data = msgspec.json.encode(value)
        return b"id: %d-%d\nevent: %b\ndata: %b\n\n" % (verdict_at, flag_at, name, data)

    with site.followers.taken():
        # A client that is cut off before its first event must still know where it began.
        yield b"id: %d-%d\nretry: 1000\n\n" % (verdict_at, flag_at)
        while not site.closing.is_set():
            # Flags are read first and sent last, so that none comes before its verdicts.
            flags = await videos.channels.flags_after(flag_at, PAGE)
            verdicts = await videos.verdicts_after(verdict_at, PAGE)
            sent = []
            for position, verdict in verdicts:
                verdict_at = position
                sent.append(event(b"verdict", verdict))
            for position, flag in flags if len(verdicts) < PAGE else ():
                flag_at = position
                sent.append(event(b"flag", flag))
            if sent or (quiet := quiet + 1) % QUIET_POLLS == 0:
                yield b"".join(sent) or b":\n\n"
            else:
                await asyncio.sleep(POLL_S)


ROUTES = [events]
