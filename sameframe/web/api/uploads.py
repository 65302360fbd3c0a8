"""Adding videos, and looking one up without adding it."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated

from litestar import Response, post
from litestar.params import QueryParameter
from msgspec import Struct

from sameframe.media.files import temporary_file
from sameframe.schemas.chart import chart_from
from sameframe.schemas.errors import InputError
from sameframe.schemas.upload import Upload, parse_json, upload_from
from sameframe.schemas.verdict import Match, Verdict
from sameframe.web.site import AnyRequest, Site, TheSite, Tolerance, VideoId

MOST_UPLOADS = 1000
MOST_FILE_BYTES = 512 << 20  # a larger video is better given by its address
WAIT_S = 50  # within the minute after which proxies commonly give up
SILENCE_S = 30  # a client that sends nothing for this long must not keep its slot

Text = Annotated[str | None, QueryParameter(max_length=1000)]


class Receipt(Struct, frozen=True):
    """How many uploads were accepted, and any verdicts that the client waited for."""

    accepted: int
    verdicts: list[Verdict] | None = None  # in the order given


class Matches(Struct, frozen=True):
    """The stored videos that a file matches."""

    matches: list[Match]


@post("/uploads", status_code=200, summary="Submit uploads by address")
async def submit(
    site: TheSite,
    request: AnyRequest,
    wait: Annotated[bool, QueryParameter(description=f"For verdicts, up to {WAIT_S} s")] = False,
) -> Response[Receipt]:
    """One upload, or an array. All are on disk before the answer, or none is accepted."""
    with site.batches.taken():
        uploads = _uploads(b"".join([chunk async for chunk in _chunks(request)]))
        verdicts = await site.service.inbox.accept(uploads)
    if wait:
        _, late = await asyncio.wait(verdicts, timeout=WAIT_S)
        if not late:
            return Response(Receipt(len(uploads), [verdict.result() for verdict in verdicts]))
    return Response(Receipt(len(uploads)), status_code=202)


@post("/charts", status_code=204, summary="Say what a region's whole chart is now")
async def set_chart(site: TheSite, request: AnyRequest) -> None:
    """The videos that it leaves out leave the region's feed."""
    with site.batches.taken():
        body = b"".join([chunk async for chunk in _chunks(request)])
        await site.library.set_chart(chart_from(parse_json(body, "UTF-8 JSON")))


@post("/files", status_code=200, request_max_body_size=MOST_FILE_BYTES, summary="Submit a file")
async def submit_file(
    site: TheSite,
    request: AnyRequest,
    video_id: VideoId,
    title: Text = None,
    channel_id: Text = None,
    region: Text = None,
    language: Text = None,
    duration_s: Text = None,
    aspect_ratio: Text = None,
    published_at: Text = None,
    seen_at: Text = None,
    rank: Text = None,
    view_count: Text = None,
) -> Verdict:
    """The body is a picture or a video. The file is not kept, so the answer is its verdict."""
    given = locals()
    fields = {name: given[name] for name in Upload.__struct_fields__ if name in given}
    async with received(site, request) as file:
        return await site.service.add_file(file, fields)


@post("/lookup", status_code=200, request_max_body_size=MOST_FILE_BYTES, summary="Look up")
async def look_up(
    site: TheSite,
    request: AnyRequest,
    url: Annotated[str | None, QueryParameter(description="In place of a body")] = None,
    tolerance: Tolerance = None,
    thorough: Annotated[bool, QueryParameter(description="Verify every candidate")] = False,
) -> Matches:
    """The stored videos that a picture or a video matches, best first. Nothing is added."""
    if url is None:
        async with received(site, request) as file:
            return Matches(await site.service.look_up(file, tolerance, thorough=thorough))
    _check_remote("url", url)
    with site.files.taken():
        return Matches(await site.service.look_up(url, tolerance, thorough=thorough))


@asynccontextmanager
async def received(site: Site, request: AnyRequest) -> AsyncIterator[Path]:
    """The body, in a temporary file."""
    with site.files.taken(), temporary_file() as (file, out):
        async for chunk in _chunks(request):
            out.write(chunk)
        out.flush()
        if not file.stat().st_size:
            raise InputError("the body is empty; send the file's own bytes, not a form")
        yield file


async def _chunks(request: AnyRequest) -> AsyncIterator[bytes]:
    stream = request.stream()
    try:
        while (chunk := await asyncio.wait_for(anext(stream, None), SILENCE_S)) is not None:
            yield chunk
    except TimeoutError:
        raise InputError(f"the body stopped for {SILENCE_S} s") from None


def _uploads(body: bytes) -> list[Upload]:
    given = parse_json(body, "UTF-8 JSON")
    if not isinstance(given, list):
        return [_upload(given)]
    if not 1 <= len(given) <= MOST_UPLOADS:
        raise InputError(f"a batch has 1 to {MOST_UPLOADS:,} uploads, not {len(given):,}")
    uploads = []
    for number, fields in enumerate(given, 1):
        try:
            uploads.append(_upload(fields))
        except InputError as error:
            raise InputError(f"upload {number}: {error}; none was accepted") from None
    return uploads


def _upload(fields: object) -> Upload:
    upload = upload_from(fields)
    for name in ("thumbnail_url", "video_url"):
        if address := getattr(upload, name):
            _check_remote(name, address)
    return upload


def _check_remote(name: str, address: str) -> None:
    """The library would read anything else as one of the server's own files."""
    if not re.match("https?://", address, re.IGNORECASE | re.ASCII):
        raise InputError(f"`{name}` must start with http:// or https://; send a file as the body")


ROUTES = [submit, set_chart, submit_file, look_up]
