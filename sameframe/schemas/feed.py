"""What feeds, searches and clusters are made of."""

from datetime import datetime
from urllib.parse import urlsplit

from msgspec import Struct

from sameframe.schemas.credentials import masked_address
from sameframe.schemas.verdict import Status, Verdict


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
