"""What feeds, searches and clusters are made of."""

import re
from collections.abc import Container
from datetime import datetime
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from sameframe.schemas.credentials import MASK, YOUTUBE, masked_address, numbered_id, public_id
from sameframe.schemas.random_names import random_names
from sameframe.schemas.verdict import Status, Verdict

ALWAYS = ""  # withheld, whichever hosts are public

_ADDRESS = re.compile(r"https?://[^\s\"<>]+", re.IGNORECASE)


class Card(Struct, frozen=True, kw_only=True):
    """A video, as a feed shows it. Its addresses are safe to publish, or absent."""

    video_id: str
    cluster_id: str  # the id of its cluster's original
    status: Status
    title: str | None
    channel_id: str | None
    language: str | None
    duration_s: float | None
    published_at: datetime | None
    thumbnail_url: str | None
    video_url: str | None
    copies: int  # in its cluster, beside the original
    also_languages: list[str]
    also_regions: list[str]
    seen_at: datetime | None
    rank: int | None = None


class Cards(Struct, frozen=True):
    """One page of a feed or a search, with the cursor of the next."""

    cards: list[Card]
    next: str | None  # the cursor of the next page, if there is one


class Member(Struct, frozen=True):
    """One video of a cluster, with its verdict."""

    card: Card
    verdict: Verdict


class Cluster(Struct, frozen=True):
    """An original, and one page of the copies that are hidden behind it."""

    original: Member
    copies: list[Member]
    next: str | None


def web_address(address: str | None) -> str | None:
    """The address, if a page may link to it: not a script, a local file or a credential."""
    if not address or not address.lower().startswith(("http://", "https://")):
        return None
    try:
        parts = urlsplit(address)
    except ValueError:
        return None
    return address if parts.hostname and masked_address(address) == address else None


def withheld(thumbnail_url: str | None, video_url: str | None) -> tuple[str | None, str | None]:
    """For each address: None to publish it, `ALWAYS`, or its host, which must be named public.

    A thumbnail's own random name opens only the picture that its card shows anyway, unless the
    video's address has the same name.
    """
    video = unquote(video_url or "")
    return _withheld(thumbnail_url, video), _withheld(video_url, video)


def feed_id(video_id: str, public_hosts: Container[str]) -> str:
    """An id as feed files show it. It may be the very address that its card leaves out."""

    def mask(found: re.Match[str]) -> str:
        host = _withheld(address := found[0], unquote(address))
        if not host or host in public_hosts:
            return address
        return f"{address.partition('/')[0]}//{host}/{MASK}"

    masked = _ADDRESS.sub(mask, shown := public_id(video_id))
    return shown if masked == shown else numbered_id(masked, shown)


def _withheld(address: str | None, video: str) -> str | None:
    if address is None:
        return None
    if masked_address(address) != address:
        return ALWAYS
    if not web_address(address):
        return None
    parts = urlsplit(address)
    if YOUTUBE.fullmatch(host := parts.hostname or ""):
        return None
    folders, file = random_names(parts.path)
    return host if folders or (file and file in video) else None
