"""Videos as pages show them: in a feed, a search or a cluster. A cursor is a page's last key."""

from collections.abc import Collection, Sequence
from typing import Any

import msgspec

from sameframe.schemas.errors import InputError
from sameframe.schemas.feed import Card, Cards, web_address
from sameframe.schemas.fingerprint import Media
from sameframe.store.aliases import stored_ids
from sameframe.store.database import Database
from sameframe.store.ledger import Ledger
from sameframe.store.titles import match_expression

MOST_REGIONS = 500  # twice the world's; uploads may name anything as a region

_FIELDS = Card.__struct_fields__
_CLUSTER = "coalesce(v.duplicate_of, v.video_id)"
_ADDRESS = "iif(v.{0}_withheld IS NULL OR v.{0}_withheld IN public_hosts, v.{0}_url, NULL)"
# Of the video `v`, in no region. The `feeds` view has the same columns.
_CARD = f"""v.video_id, {_CLUSTER}, v.status, v.title, v.channel_id, v.language,
    v.duration_s, v.published_at, {_ADDRESS.format("thumbnail")}, {_ADDRESS.format("video")},
    (SELECT copies FROM videos WHERE video_id = {_CLUSTER}),
    (SELECT json_group_array(language) FROM (
        SELECT language FROM videos WHERE video_id = {_CLUSTER}
        UNION SELECT DISTINCT language FROM videos WHERE duplicate_of = {_CLUSTER}
    ) WHERE language IS NOT NULL AND language IS NOT v.language),
    (SELECT json_group_array(region) FROM feed_entries WHERE cluster_id = {_CLUSTER}),
    v.seen_at, NULL"""


class Catalogue:
    """Reads videos as pages show them: in feeds, searches and clusters."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def regions(self) -> list[str]:
        query = """WITH RECURSIVE each (name) AS (
            SELECT min(region) FROM feed_entries
            UNION ALL SELECT (SELECT min(region) FROM feed_entries WHERE region > name)
            FROM each WHERE name IS NOT NULL LIMIT ?
        ) SELECT name FROM each WHERE name IS NOT NULL"""
        return [name for (name,) in await self._database.read(query, MOST_REGIONS)]

    async def public_hosts(self) -> set[str]:
        return {host for (host,) in await self._database.read("SELECT host FROM public_hosts")}

    async def feed(self, region: str, cursor: str | None, count: int) -> Cards:
        query = f"""SELECT place, {", ".join(_FIELDS)} FROM feeds
            WHERE region = ? AND place > ? ORDER BY place LIMIT ?"""
        return await self._page(query, count, region.upper(), cursor or "")

    async def latest(self, cursor: str | None, count: int) -> Cards:
        """Every visible video, from any region or none, last seen first."""
        query = f"""SELECT v.seen_at || ' ' || v.video_id, {_CARD}
            FROM videos v INDEXED BY videos_by_time
            WHERE (v.seen_at, v.video_id) < (?, ?) AND status IN ('unique', 'related', 'failed')
            ORDER BY v.seen_at DESC, v.video_id DESC LIMIT ?"""
        seen_at, _, video_id = (cursor or "z").partition(" ")
        return await self._page(query, count, seen_at, video_id)

    async def search(self, text: str, cursor: str | None, count: int) -> Cards:
        """By title, newest first. Hidden copies are found too, and takedowns are not."""
        if not (expression := match_expression(text)):
            return Cards([], None)
        query = f"""SELECT t.id, {_CARD} FROM title_index
            CROSS JOIN titles t ON t.id = title_index.rowid CROSS JOIN videos v USING (video_id)
            WHERE title_index MATCH ? AND title_index.rowid < ? AND v.status != 'blocked'
            ORDER BY title_index.rowid DESC LIMIT ?"""
        return await self._page(query, count, expression, number_in(cursor, 2**62))

    async def copies(self, cluster_id: str, cursor: str | None, count: int) -> Cards:
        """Oldest first."""
        query = f"""SELECT v.since, {_CARD} FROM videos v WHERE v.rowid IN (
            SELECT rowid FROM videos WHERE duplicate_of = ? AND since > ? ORDER BY since LIMIT ?
        ) ORDER BY v.since"""
        return await self._page(query, count, cluster_id, number_in(cursor, 0))

    async def cards(self, video_ids: Collection[str]) -> dict[str, Card]:
        query = f"SELECT {_CARD} FROM videos v WHERE status != 'removed' AND video_id IN ({{}})"
        stored = {v: v for v in video_ids} | await stored_ids(self._database, video_ids)
        cards = map(_card, await self._database.read_among(query, [*stored.values()]))
        found = {card.video_id: card for card in cards}
        return {given: found[v] for given, v in stored.items() if v in found}

    async def media(self, video_id: str) -> Media:
        """The fingerprints that a video is judged on."""
        query = """SELECT digest, footage, (SELECT max(seq) FROM ledger)
            FROM videos WHERE video_id = ?"""
        if not (found := await self._database.read(query, video_id)):
            return Media()
        [(digest, footage, last)], ledger = found, Ledger(self._database)
        held = (await ledger.contents([video_id], last or 0))[video_id][::-1]
        with_picture = next((c.seq for c in held if digest and c.picture == digest), 0)
        with_footage = next((c.seq for c in held if footage and c.footage == footage), 0)
        stored = await ledger.media({with_picture, with_footage})
        first, second = (stored.get(seq, ("", Media()))[1] for seq in (with_picture, with_footage))
        return Media(first.picture, second.footage)

    async def _page(self, query: str, count: int, *parameters: object) -> Cards:
        rows = await self._database.read(query, *parameters, count + 1)
        cursor = str(rows[count - 1][0]) if len(rows) > count else None
        return Cards([_card(row[1:]) for row in rows[:count]], cursor)


def number_in(cursor: str | None, default: int) -> int:
    if not cursor:
        return default
    if not (cursor.isascii() and cursor.isdecimal() and len(cursor) < 19):
        raise InputError(f"{cursor!r:.60} is not a cursor; pass back the last page's `next`")
    return int(cursor)


def _card(row: Sequence[Any]) -> Card:
    fields = dict(zip(_FIELDS, row, strict=True))
    for name in ("also_languages", "also_regions"):
        fields[name] = sorted(msgspec.json.decode(fields[name]))
    for name in ("thumbnail_url", "video_url"):
        fields[name] = web_address(fields[name])
    return msgspec.convert(fields, Card)
