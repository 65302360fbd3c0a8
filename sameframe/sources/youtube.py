"""A region's chart, page by page, from the YouTube Data API's `videos.list`.

The key travels in the query, where the discovery document puts it. aiohttp's errors quote the
address, so none of them is shown or chained, and what a server says is searched for the key.
"""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self
from urllib.parse import quote

import aiohttp
import msgspec
from msgspec import Struct
from yarl import URL

from sameframe.media.addresses import is_loopback
from sameframe.media.fetch import TRANSIENT, retry_after_s
from sameframe.media.limits import MAX_HEADER_BYTES, FetchLimits
from sameframe.schemas.chart import MOST_PLACES, Chart, chart_from
from sameframe.schemas.errors import FetchError, InputError, SameframeError
from sameframe.schemas.upload import Upload
from sameframe.sources.youtube_items import upload_from_item

PAGE = 50  # the most that the API gives; a page costs one unit, whatever its size
DAILY_UNITS = 10_000
MOST_PAGE_BYTES = 16 << 20  # fifty descriptions in every language come to a few
QUERY = {
    "part": "snippet,contentDetails,statistics",
    "chart": "mostPopular",
    "maxResults": f"{PAGE}",
}
THROTTLED = {"rateLimitExceeded", "userRateLimitExceeded"}  # a 403 that passes


class KeyRefusedError(FetchError):
    """No region will work until the key is mended."""


class Polled(NamedTuple):
    """What one poll of a region's chart gave, and the quota that it used."""

    uploads: list[Upload]
    chart: Chart | None  # only if every page came
    faults: list[SameframeError]
    units: int  # of the quota


class _Page(Struct, rename="camel"):
    items: list[dict[str, Any]]
    next_page_token: str | None = None


class _Reason(Struct):
    reason: str = ""


class _Error(Struct):
    message: str = ""
    errors: list[_Reason] = []


class _Refusal(Struct):
    error: _Error


class YouTube:
    """Use it as `async with YouTube(key, root) as youtube`."""

    def __init__(self, key: str, root: str, limits: FetchLimits | None = None) -> None:
        self._key, self._url = key, _checked_root(root) / "youtube/v3/videos"
        self._limits, self._units = limits or FetchLimits(), 0

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(self._limits.attempt_s),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": "sameframe", "Accept": "application/json"},
            max_field_size=MAX_HEADER_BYTES,
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def poll(self, region: str) -> Polled:
        """What came before a failure is given too, but not as the chart."""
        now, spent = datetime.now(UTC), self._units
        items: dict[str, dict[str, Any]] = {}
        uploads, chart, faults = [], None, list[SameframeError]()
        try:
            await self._gather(region, items)
            chart = chart_from({"region": region, "chart": [*items], "seen_at": now})
        except (FetchError, InputError) as error:
            faults.append(error)
        for rank, item in enumerate(items.values(), 1):
            try:
                if upload := upload_from_item(item, region=region, rank=rank, seen_at=now):
                    uploads.append(upload)
            except InputError as error:  # it keeps its place in the chart
                faults.append(InputError(f"place {rank}: {self._hidden(str(error))}"))
        return Polled(uploads, chart, faults, self._units - spent)

    async def _gather(self, region: str, items: dict[str, dict[str, Any]]) -> None:
        query, tokens = {"regionCode": region}, set[str]()
        while True:
            page = await self._page(query)
            for item in page.items:
                if not isinstance(video_id := item.get("id"), str):
                    raise FetchError("the answer has an item without a video's id")
                items.setdefault(video_id, item)  # a chart can shift between two pages
            if not (token := page.next_page_token):
                break
            if token in tokens or len(tokens) >= MOST_PLACES // PAGE:
                raise FetchError("the chart's pages do not end")
            tokens.add(token)
            query["pageToken"] = token
        if not items:  # far likelier a fault than the truth, and it would empty the feed
            raise FetchError("the chart is empty")

    async def _page(self, query: dict[str, str]) -> _Page:
        limits, attempt = self._limits, 1
        while True:
            answer, asked_s = await self._attempt(query)
            if isinstance(answer, _Page):
                return answer
            if not answer.transient or attempt == limits.attempts:
                raise answer
            if asked_s > limits.longest_wait_s:
                raise answer
            await asyncio.sleep(max(asked_s, limits.back_off_s * 2 ** (attempt - 1)))
            attempt += 1

    async def _attempt(self, query: dict[str, str]) -> tuple[_Page | FetchError, float]:
        """With the wait that the server asks for. An error is returned, so that it has no cause."""
        host, body = self._url.host, bytearray()
        try:
            url = self._url.with_query({**QUERY, **query, "key": self._key})
            # A redirect could carry the key to another host.
            async with self._session.get(url, allow_redirects=False) as response:
                self._units += 1
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > MOST_PAGE_BYTES:
                        return FetchError(f"the answer from {host} is far too long"), 0
        except TimeoutError:
            return FetchError(f"the request to {host} timed out", transient=True), 0
        except aiohttp.ClientSSLError as error:
            return FetchError(f"no trusted connection to {host}: {error.os_error}"), 0
        except aiohttp.ClientConnectorError as error:
            return FetchError(f"cannot connect to {host}: {error.strerror}", transient=True), 0
        except (aiohttp.ClientError, ValueError):
            return FetchError(f"the answer from {host} was cut short or garbled", transient=True), 0
        asked_s = retry_after_s(response.headers.get("Retry-After", "")) or 0
        if response.status != 200:
            return self._refusal(response.status, body), asked_s
        try:
            return msgspec.json.decode(body, type=_Page), 0
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return FetchError(f"{host} did not answer with a list of videos", transient=True), 0

    def _refusal(self, status: int, body: bytearray) -> FetchError:
        error = _Error()
        with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            error = msgspec.json.decode(body, type=_Refusal).error
        reasons = {each.reason for each in error.errors}
        if reasons & {"quotaExceeded", "dailyLimitExceeded"}:
            return FetchError("the key's quota for the day is spent")
        if reasons & {"videoChartNotFound", "invalidRegionCode"}:
            return FetchError("YouTube has no chart for this region")
        words = self._hidden(" ".join([*(f"({r})" for r in sorted(reasons)), error.message]))
        said = f"HTTP {status} {words:.300}".strip().removesuffix(".")
        if status in TRANSIENT or reasons & THROTTLED:
            return FetchError(f"{self._url.host} answered {said}", transient=True)
        if status in (401, 403) or reasons & {"badRequest", "keyInvalid", "keyExpired"}:
            return KeyRefusedError(f"the key was refused: {said}")
        return FetchError(f"{self._url.host} answered {said}")

    def _hidden(self, text: str) -> str:
        for spelling in (self._key, quote(self._key, safe="")):
            text = text.replace(spelling, "[key]")
        return text


def _checked_root(root: str) -> URL:
    with suppress(ValueError):
        url = URL(root)
        secure = url.scheme == "https" or (url.scheme == "http" and is_loopback(url.host))
        if url.host and secure and not url.query:
            return url
    raise InputError(
        "--api-url carries the key: it must be https, or http on loopback, with no query"
    )
