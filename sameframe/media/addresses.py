"""Addresses: which ones the fetcher may connect to, and how one is sent.

Uploads come from strangers. A signature covers an address's exact spelling, so nothing is quoted
anew.
"""

import hashlib
import os
import re
import string
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address
from pathlib import Path
from urllib.parse import quote

import msgspec
from msgspec.structs import replace
from yarl import URL

from sameframe.schemas.credentials import masked_address
from sameframe.schemas.errors import FetchError, InputError
from sameframe.schemas.ledger import Failed
from sameframe.schemas.upload import Upload

NAT64 = IPv6Network("64:ff9b::/96")
SCHEME = re.compile(r"[a-z][a-z0-9+.-]+://|(data|javascript|blob):", re.IGNORECASE)
STRAY_PERCENT = re.compile(r"%(?![0-9a-fA-F]{2})")
# Stored in place of a refused path, so that nothing that reads the library opens it later.
REFUSED = "refused://local-file"


def local_path(address: str) -> Path | None:
    """The file that an address names, if it is a path or a `file:` URL."""
    if address[:7].lower() == "file://":
        from urllib.request import url2pathname  # slow to import, and seldom needed

        return Path(url2pathname(address[7:].removeprefix("localhost")))
    return None if SCHEME.match(address) else Path(address)


def local_files(upload: Upload) -> dict[str, Path]:
    """Those that an upload names, by field."""
    addresses = {"thumbnail_url": upload.thumbnail_url, "video_url": upload.video_url}
    return {name: file for name, each in addresses.items() if each and (file := local_path(each))}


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


class MediaRoot:
    """Anyone who can write to a topic can name a file, so only one folder's files may be read."""

    def __init__(self, folder: Path | None) -> None:
        if folder and not folder.is_dir():
            raise InputError(f"the media root {folder} is not a folder")
        self._folder = folder.resolve() if folder else None

    def confine(self, upload: Upload) -> Upload | Failed:
        """The upload with its paths resolved, or its failure if one lies outside."""
        files = {name: self._inside(file) for name, file in local_files(upload).items()}
        confined = replace(upload, **{name: file or REFUSED for name, file in files.items()})
        if not (refused := [getattr(upload, name) for name, file in files.items() if not file]):
            return confined
        why = "outside the worker's" if self._folder else "and the worker has no"
        key = hashlib.blake2b(msgspec.json.encode(upload, order="sorted"), digest_size=16)
        cause = f"{masked_address(str(refused[0])):.200} is a local file, {why} --media-root"
        return Failed(key.digest(), confined, cause, code="refused_address")

    def _inside(self, file: Path) -> str | None:
        if self._folder:
            with suppress(OSError, ValueError):
                real = os.path.realpath(self._folder / file)
                # At a loop of links, `realpath` gives up and leaves later links unresolved.
                if Path(real).is_relative_to(self._folder) and real == os.path.realpath(real):
                    return real
        return None
