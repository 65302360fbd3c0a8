"""One region's cards as JSON Feed, Atom and HTML. The same cards always give the same bytes."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from urllib.parse import quote

import msgspec

from sameframe.feeds.templating import environment, inline_jpeg
from sameframe.schemas.feed import Card

FORMAT = 1
NEVER = datetime(1970, 1, 1, tzinfo=UTC)


def folder_name(region: str) -> str:
    """A region is anyone's text, so only a plain one is its own name."""
    if re.fullmatch(r"[A-Z0-9][A-Z0-9_-]{0,31}", region):
        return region
    return "_" + hashlib.sha256(region.encode()).hexdigest()[:16]


def region_files(
    region: str, regions: Sequence[str], cards: Sequence[Card], sketches: Mapping[str, bytes]
) -> dict[str, bytes]:
    """`sketches` stand in for the thumbnails that have no public address."""
    pictures = {card.video_id: card.thumbnail_url for card in cards} | {
        video_id: inline_jpeg(jpeg) for video_id, jpeg in sketches.items()
    }
    about = {
        "region": region,
        "cards": cards,
        "pictures": pictures,
        "updated": max((card.seen_at or NEVER for card in cards), default=NEVER),
        "urn": _urn,
        "summary": _summary,
    }
    return {
        "index.html": _page(regions, "../", **about),
        "feed.atom": environment().get_template("feed.xml").render(about).encode(),
        "feed.json": _json_feed(region, cards, pictures),
    }


def index_page(regions: Sequence[str]) -> bytes:
    return _page(regions, "", region=None)


def _page(regions: Sequence[str], top: str, **about: object) -> bytes:
    links = {region: f"{top}{folder_name(region)}/index.html" for region in regions}
    return environment().get_template("static.html").render(about, links=links).encode()


def _json_feed(region: str, cards: Sequence[Card], pictures: Mapping[str, str | None]) -> bytes:
    def item(card: Card) -> dict[str, object]:
        fields = {
            "id": card.video_id,
            "title": card.title,
            "content_text": _summary(card),
            "url": card.video_url,
            "image": pictures[card.video_id],
            "language": card.language,
            "date_published": card.published_at,
            "authors": card.channel_id and [{"name": card.channel_id}],
            "_sameframe": card,
        }
        return {name: value for name, value in fields.items() if value}

    return msgspec.json.encode(
        {
            "version": "https://jsonfeed.org/version/1.1",
            "title": f"Videos in {region}",
            "_sameframe": {"format": FORMAT, "region": region},
            "items": [*map(item, cards)],
        }
    )


def _summary(card: Card) -> str:
    also = ", ".join([*card.also_languages, *card.also_regions])
    return f"Also available in {also}" if also else card.title or card.video_id


def _urn(kind: str, name: str) -> str:
    return f"urn:sameframe:{kind}:{quote(name, safe='')}"
