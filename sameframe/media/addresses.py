"""Addresses: which ones the fetcher may connect to, and how one is sent.

Uploads come from strangers. A signature covers an address's exact spelling, so nothing is quoted
anew.
"""

import re
import string
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address
from pathlib import Path
from urllib.parse import quote

from yarl import URL

from sameframe.schemas.errors import FetchError, InputError

NAT64 = IPv6Network("64:ff9b::/96")
SCHEME = re.compile(r"[a-z][a-z0-9+.-]+://|(data|javascript|blob):", re.IGNORECASE)
STRAY_PERCENT = re.compile(r"%(?![0-9a-fA-F]{2})")


def local_path(address: str) -> Path | None:
    """The file that an address names, if it is a path or a `file:` URL."""
    if address[:7].lower() == "file://":
        from urllib.request import url2pathname  # slow to import, and seldom needed

        return Path(url2pathname(address[7:].removeprefix("localhost")))
    return None if SCHEME.match(address) else Path(address)


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def is_public(address: str) -> bool:
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        # These forms carry an IPv4 address, and reach it.
        inner = IPv4Address(int(ip) & 0xFFFFFFFF) if ip in NAT64 else ip.ipv4_mapped or ip.sixtofour
        if inner:
            return is_public(str(inner))
        if ip.is_site_local:
            return False
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)


class AllowedHosts:
    """Hosts that the operator admits, each a name or an address, with or without a port."""

    def __init__(self, hosts: Iterable[str]) -> None:
        self._places = set(map(_place, hosts))

    def admit(self, host: str | None, port: int | None) -> bool:
        return (host, None) in self._places or (host, port) in self._places


def _place(host: str) -> tuple[str, int | None]:
    bare_ipv6 = host.count(":") > 1 and "[" not in host and "/" not in host
    try:
        url = URL(host if "://" in host else f"//[{host}]" if bare_ipv6 else f"//{host}")
        if url.host and url.path in ("", "/"):
            return url.host, url.explicit_port
    except ValueError:
        pass
    raise InputError(f"{host!r} is not a host; write it like cdn.internal or 10.0.0.5:8080")


def web_url(address: str, base: URL | None = None) -> URL:
    """With `base`, it is where that one redirects to, and may be relative."""
    with suppress(ValueError):
        url = _joined(base, _parsed(address)) if base else _parsed(address)
        if url.scheme in ("http", "https") and url.host:
            return url
    what = "a redirect leads to something that" if base else "the address"
    raise FetchError(f"{what} is not a valid http or https URL", code="invalid_address")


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
