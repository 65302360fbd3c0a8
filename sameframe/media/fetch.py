"""Download pictures, politely and within limits."""

import asyncio
import errno
import hashlib
import random
import re
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from pathlib import Path
from weakref import WeakValueDictionary

import aiohttp
from aiohttp import AddrInfoType
from aiohttp.http_exceptions import LineTooLong
from yarl import URL

from sameframe.media import open_files
from sameframe.media.addresses import AllowedHosts, is_public, web_url
from sameframe.media.connections import FILES_FOR_A_DOWNLOAD, BoundedConnector, IdleConnections
from sameframe.media.files import delete_abandoned, temporary_file
from sameframe.media.limits import MAX_HEADER_BYTES, MAX_UNPACKING, FetchLimits, too_large
from sameframe.schemas.causes import FailureCause
from sameframe.schemas.errors import FetchError, UnchangedError
from sameframe.schemas.ledger import Validators

REDIRECTS = (301, 302, 303, 307, 308)
TRANSIENT = (408, 425, 429, 500, 502, 503, 504)
STATUS_CAUSES: dict[int, FailureCause] = {
    **dict.fromkeys((404, 410), "not_found"),
    **dict.fromkeys((401, 403, 451), "access_denied"),
}
MAX_REDIRECTS = 5
IN_MEMORY_BYTES = 1024 * 1024  # a larger body waits on disk
VALIDATOR = re.compile(r"[ -~]{1,256}")  # anything else could not be sent back as a header

Fetched = tuple[bytes | Path, Validators | None]


@dataclass
class _Host:
    slots: asyncio.Semaphore
    paused_until: float = 0
    unanswered: int = 0


class _TryAgainError(FetchError):
    def __init__(
        self, message: str, after_s: float | None = None, *, code: FailureCause = "unavailable"
    ) -> None:
        super().__init__(message, transient=True, code=code)
        self.after_s = after_s


class Fetcher:
    """Downloads files from admitted addresses, with retries and a limit for each host."""

    def __init__(self, allowed: AllowedHosts, limits: FetchLimits) -> None:
        self._allowed, self._limits = allowed, _within_open_files(limits)
        self._slots = asyncio.Semaphore(self._limits.overall)
        self._idle = IdleConnections(self._limits.overall)
        # A host is remembered only while something is queued for it.
        self._hosts = WeakValueDictionary[tuple[str | None, int | None], _Host]()
        self._sessions: dict[bool, aiohttp.ClientSession] = {}
        delete_abandoned()

    async def aclose(self) -> None:
        for session in self._sessions.values():
            await session.close()

    @asynccontextmanager
    async def fetch(self, address: str) -> AsyncIterator[bytes | Path]:
        """The body, or a temporary file. Its slot is held until the block ends, to bound memory."""
        async with self.refetch(address, None) as (body, _):
            yield body

    @asynccontextmanager
    async def refetch(self, address: str, known: Validators | None) -> AsyncIterator[Fetched]:
        """As `fetch`, with the body's validators. Raises `UnchangedError` if `known` still hold."""
        url, limits = web_url(address), self._limits
        fresh = _Host(asyncio.Semaphore(limits.per_host))
        host = self._hosts.setdefault((url.host, url.port), fresh)
        for attempt in range(1, limits.attempts + 1):
            async with AsyncExitStack() as held:
                try:
                    fetched = await self._in_turn(url, known, host, held)
                except _TryAgainError as error:
                    asked_s = error.after_s or 0
                    if attempt == limits.attempts or asked_s > limits.longest_wait_s:
                        raise FetchError(str(error), transient=True, code=error.code) from None
                    host.paused_until = max(host.paused_until, time.monotonic() + asked_s)
                else:
                    yield fetched
                    return
            await asyncio.sleep(limits.back_off_s * 2 ** (attempt - 1) * random.uniform(0.5, 1))

    async def _in_turn(
        self, url: URL, known: Validators | None, host: _Host, held: AsyncExitStack
    ) -> Fetched:
        """The host's slot comes first, so that its queue takes none of the shared ones."""
        async with host.slots:
            while (pause_s := host.paused_until - time.monotonic()) > 0:
                await asyncio.sleep(pause_s)
            if host.unanswered >= self._limits.unanswered:
                raise FetchError(
                    f"{url.host} has stopped answering", transient=True, code="unavailable"
                )
            await held.enter_async_context(self._slots)
            return await self._attempt(url, known, host, held)

    async def _attempt(
        self, url: URL, known: Validators | None, host: _Host, held: AsyncExitStack
    ) -> Fetched:
        limits, now = self._limits, asyncio.get_running_loop().time
        end = now() + limits.attempt_s

        def extend() -> None:
            deadline.reschedule(min(end, now() + limits.megabyte_s))

        try:
            async with asyncio.timeout(min(limits.attempt_s, limits.megabyte_s)) as deadline:
                for _ in range(MAX_REDIRECTS + 1):
                    session, asked = self._session(url), _conditions(url, known)
                    async with session.get(url, headers=asked, allow_redirects=False) as response:
                        host.unanswered = 0
                        if asked and response.status == 304:
                            raise UnchangedError
                        if response.status not in REDIRECTS or "Location" not in response.headers:
                            body = await _body(response, held, limits.most_bytes, extend)
                            return body, _validators(url, response.headers)
                        url = web_url(response.headers["Location"], url)
        except TimeoutError:
            host.unanswered += 1
            raise _TryAgainError(f"the request to {url.host} timed out", code="timeout") from None
        except aiohttp.ClientSSLError as error:
            why = f"no trusted connection to {url.host}: {error.os_error}"
            raise FetchError(why, code="bad_response") from None
        except aiohttp.ClientConnectorError as error:
            if error.errno == errno.EACCES:
                why = f"{url.host} is a private or local address; admit it with --allow-host"
                raise FetchError(why, code="refused_address") from None
            if open_files.is_out_of_files(error):  # which is no fault of the host's
                raise _TryAgainError(open_files.OUT_OF_FILES, code="internal_error") from None
            host.unanswered += 1
            raise _TryAgainError(f"cannot connect to {url.host}: {error.strerror}") from None
        except ValueError:
            raise FetchError(f"{url.host} is not a valid host", code="invalid_address") from None
        except aiohttp.ClientError as error:
            if excess := _excess_of_headers(error):
                why = f"the answer from {url.host} has {excess}"
                raise FetchError(why, code="bad_response") from None
            raise _TryAgainError(f"the answer from {url.host} was cut short or garbled") from None
        except OSError as error:
            why = f"cannot keep the download: {open_files.cause_of(error)}"
            raise FetchError(why, transient=True, code="internal_error") from None
        raise FetchError(
            f"{url.host} redirected more than {MAX_REDIRECTS} times", code="bad_response"
        )

    def _session(self, url: URL) -> aiohttp.ClientSession:
        """Admitted names get a pool of their own. In the other, every new socket is checked."""
        admitted = self._allowed.admit(url.host, url.port)
        if admitted not in self._sessions:
            check = None if admitted else self._check
            silence_s = self._limits.silence_s
            self._sessions[admitted] = aiohttp.ClientSession(
                connector=BoundedConnector(self._idle, check),
                timeout=aiohttp.ClientTimeout(sock_connect=silence_s, sock_read=silence_s),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"User-Agent": "sameframe", "Accept": "image/*,*/*;q=0.8"},
                max_line_size=MAX_HEADER_BYTES,
                max_field_size=MAX_HEADER_BYTES,
            )
        return self._sessions[admitted]

    def _check(self, target: AddrInfoType) -> None:
        """Judges the very address about to be dialled, so no DNS answer can slip past."""
        address, port, *_ = target[4]
        if not (is_public(address) or self._allowed.admit(address, port)):
            raise OSError(errno.EACCES, "not a public address")


def _within_open_files(limits: FetchLimits) -> FetchLimits:
    """Fewer downloads at once, if need be. One host still cannot take them all."""
    most = max(2, open_files.for_downloads() // FILES_FOR_A_DOWNLOAD)
    if most >= limits.overall:
        return limits
    return replace(limits, overall=most, per_host=min(limits.per_host, most // 2))


def _excess_of_headers(error: BaseException) -> str | None:
    """The parser's own message quotes the header, which may hold a signed address."""
    while error.__cause__:
        error = error.__cause__
    if isinstance(error, LineTooLong):
        return f"a header of more than {MAX_HEADER_BYTES >> 10} kB"
    return "too many headers" if "Too many headers" in str(error) else None


def _conditions(url: URL, known: Validators | None) -> dict[str, str] | None:
    """Only for the address that gave them: another file's date would pass for this one's."""
    if not known or known.place != _place(url):
        return None
    headers = {"If-None-Match": known.etag, "If-Modified-Since": known.modified}
    return {name: value for name, value in headers.items() if value}


def _validators(url: URL, headers: Mapping[str, str]) -> Validators | None:
    given = (headers.get(name, "") for name in ("ETag", "Last-Modified"))
    etag, modified = (value if VALIDATOR.fullmatch(value) else None for value in given)
    return Validators(_place(url), etag, modified) if etag or modified else None


def _place(url: URL) -> bytes:
    return hashlib.blake2b(str(url).encode(errors="replace"), digest_size=8).digest()


async def _body(
    response: aiohttp.ClientResponse,
    held: AsyncExitStack,
    most_bytes: int,
    extend: Callable[[], None],
) -> bytes | Path:
    """Calls `extend` after each megabyte."""
    # An error's body is never read: YouTube's 404 carries a valid placeholder picture.
    if response.status != 200:
        why = f"{response.url.host} answered HTTP {response.status}"
        if response.status in TRANSIENT:
            raise _TryAgainError(why, retry_after_s(response.headers.get("Retry-After", "")))
        raise FetchError(why, code=STATUS_CAUSES.get(response.status, "bad_response"))
    if (response.content_length or 0) > most_bytes:
        raise FetchError(too_large(most_bytes), code="too_large")
    body = bytearray()
    while len(body) <= IN_MEMORY_BYTES:
        if not (chunk := await response.content.readany()):
            return bytes(body)
        body += chunk
        if len(body) > most_bytes:
            raise FetchError(too_large(most_bytes), code="too_large")
    file, out = held.enter_context(temporary_file())
    out.write(body)
    extend()
    async for chunk in response.content.iter_any():
        if out.tell() + len(chunk) > most_bytes:
            raise FetchError(too_large(most_bytes), code="too_large")
        if out.tell() > MAX_UNPACKING * response.content.total_raw_bytes:
            why = f"the answer unpacks to over {MAX_UNPACKING} times its size"
            raise FetchError(why, code="too_large")
        if (out.tell() + len(chunk)) >> 20 > out.tell() >> 20:
            extend()
        out.write(chunk)
    out.flush()
    return file


def retry_after_s(header: str) -> float | None:
    """Retry-After is a count of seconds or a date."""
    try:
        if header.isdecimal():
            return float(header)
        return max(0, parsedate_to_datetime(header).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
