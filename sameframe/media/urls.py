"""An address as it is sent. A signature covers its exact spelling, so nothing is quoted anew."""

import re
import string
from contextlib import suppress
from urllib.parse import quote

from yarl import URL

from sameframe.schemas.errors import FetchError

STRAY_PERCENT = re.compile(r"%(?![0-9a-fA-F]{2})")


def web_url(address: str, base: URL | None = None) -> URL:
    """With `base`, it is where that one redirects to, and may be relative."""
    with suppress(ValueError):
        url = _joined(base, _parsed(address)) if base else _parsed(address)
        if url.scheme in ("http", "https") and url.host:
            return url
    what = "a redirect leads to something that" if base else "the address"
    raise FetchError(f"{what} is not a valid http or https URL")


def _parsed(address: str) -> URL:
    """The host is put in lower case and in IDNA, as DNS and the list of admitted hosts need."""
    given = URL(address.strip(), encoded=True)
    return URL.build(
        scheme=given.scheme,
        authority=URL(f"//{given.raw_authority}").raw_authority,
        path=_sendable(given.raw_path),
        query_string=_sendable(given.raw_query_string),
        encoded=True,
    )


def _sendable(text: str) -> str:
    """Quotes only what a request cannot hold. A header's bytes that are not UTF-8 stay the same."""
    return quote(STRAY_PERCENT.sub("%25", text), string.punctuation, errors="surrogateescape")


def _joined(base: URL, target: URL) -> URL:
    """The user and password go along only to the same scheme, host and port."""
    if not target.raw_authority and target.raw_path[:1] not in ("", "/"):
        # yarl would unquote the base's folders.
        path = f"{base.raw_path.rpartition('/')[0]}/{target.raw_path}"
        target = target.with_path(path, encoded=True, keep_query=True)
    url = base.join(target)
    same_origin = (url.scheme, url.host, url.port) == (base.scheme, base.host, base.port)
    if same_origin and "@" not in url.raw_authority:
        return url.with_user(base.user).with_password(base.password)
    return url
