"""The ledger in SQLite. Any process may append; SQLite's write lock gives the order."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from sameframe.schemas.fingerprint import Fingerprint, Media
from sameframe.schemas.ledger import Content, Entry, Erased, Event
from sameframe.schemas.received import EPOCH
from sameframe.schemas.upload import video_key
from sameframe.store import ledger_rows as rows
from sameframe.store.admission import Sent, admit
from sameframe.store.database import Database, among
from sameframe.store.errors import damaged_record

BATCH_BYTES = 16 << 20

_FINGERPRINTS = """LEFT JOIN fingerprints p ON p.key = c.picture {0}
    LEFT JOIN fingerprints f ON f.key = c.footage {0}"""
_MEDIA = "c.picture, p.body, c.footage, f.body"
_ENTRIES = f"""SELECT l.seq, l.at, l.pictures, l.body, l.details, d.body, c.body,
        iif(c.seq = l.seq, c.picture, NULL), p.body, iif(c.seq = l.seq, c.footage, NULL), f.body
    FROM ledger l LEFT JOIN details d ON d.seq = l.details LEFT JOIN contents c ON c.seq = l.content
    {_FINGERPRINTS.format("AND c.seq = l.seq")}"""


class Ledger:
    """Appends to and reads the ordered log of a library's events."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def append(self, events: Sequence[Event]) -> range:
        """Durably adds those that have an effect, and gives their numbers."""
        if not events:
            return range(end := await self.last() + 1, end)
        async with self._database.transaction() as transaction:
            now = datetime.now(UTC)
            entries = await admit(transaction, [Sent(now, event) for event in events])
            [(last,)] = await transaction.run("SELECT max(seq) FROM ledger")
        return range(last + 1 - sum(map(bool, entries)), last + 1)

    async def last(self) -> int:
        [(last,)] = await self._database.read("SELECT max(seq) FROM ledger")
        return int(last or 0)

    async def known(self, keys: Sequence[bytes]) -> set[bytes]:
        """Those of the uploads' keys that already have a fingerprint."""
        found = await self._database.read_among("SELECT key FROM ledger WHERE key IN ({})", keys)
        return {key for (key,) in found}

    async def keys(self, seqs: Collection[int]) -> dict[int, bytes | None]:
        query = "SELECT seq, key FROM ledger WHERE seq IN ({})"
        return dict(await self._database.read_among(query, [*seqs]))

    async def offsets(self, seqs: Collection[int]) -> dict[int, int]:
        """In a copy of a library on Kafka: where those entries are in the ledger topic."""
        query = "SELECT seq, offset FROM ledger WHERE seq IN ({})"
        return dict(await self._database.read_among(query, [*seqs]))

    async def after(self, seq: int, count: int) -> list[Entry]:
        """Up to `count` entries; fewer where videos make them large."""
        query = """SELECT min(?2, (SELECT max(seq) FROM ledger), coalesce((
            SELECT seq FROM (
                SELECT seq, sum(length(f.body)) OVER (ORDER BY seq) AS size
                FROM contents c JOIN fingerprints f ON f.key = c.footage
                WHERE seq > ?1 AND seq <= ?2
            ) WHERE size > ?3 LIMIT 1
        ), ?2))"""
        [(last,)] = await self._database.read(query, seq, seq + count, BATCH_BYTES)
        return await self.entries(range(seq + 1, (last or 0) + 1))

    async def entries(self, seqs: Sequence[int]) -> list[Entry]:
        """A removed video's are blank."""
        query = f"{_ENTRIES} WHERE l.seq IN (SELECT value FROM json_each(?))"
        stored = await self._database.read(query, among(seqs)) if seqs else []
        found = {row[0]: _entry(*row) for row in stored}
        return [found.get(seq) or Entry(seq, EPOCH, Erased()) for seq in seqs]

    async def thumbnails(self, seqs: Collection[int]) -> dict[int, Fingerprint]:
        """By the entries that brought them."""
        query = """SELECT seq, p.body FROM contents c CROSS JOIN fingerprints p ON p.key = c.picture
            WHERE seq IN ({})"""
        found = await self._database.read_among(query, [*seqs])
        return {seq: rows.PICTURE.decode(body) for seq, body in found}

    async def media(self, seqs: Collection[int]) -> dict[int, tuple[str, Media]]:
        """Each of those entries' video id, and the content that it showed."""
        query = f"""SELECT l.seq, video_id, {_MEDIA} FROM ledger l
            CROSS JOIN contents c ON c.seq = l.content {_FINGERPRINTS.format("")}
            WHERE l.seq IN ({{}})"""
        found = await self._database.read_among(query, [*seqs])
        return {
            seq: (video_id, media)
            for seq, video_id, *parts in found
            if (media := _media(seq, *parts))
        }

    async def renewals(self, seqs: Collection[int]) -> dict[int, list[tuple[int, Media]]]:
        """For content from format 2: the later entries of its video that have closer pictures."""
        query = """SELECT old.seq, new.body FROM contents old
            CROSS JOIN contents new ON new.video = old.video AND new.seq > old.seq
            WHERE old.seq IN ({}) ORDER BY new.seq"""
        found = await self._database.read_among(query, [*seqs])
        later = [(seq, new) for seq, body in found if (new := rows.CONTENT.decode(body)).closer]
        stored = await self.media({new.seq for _, new in later})
        renewals = defaultdict[int, list[tuple[int, Media]]](list)
        for seq, new in later:
            if new.seq in stored:
                renewals[seq].append((new.seq, stored[new.seq][1]))
        return renewals

    async def contents(self, video_ids: Collection[str], seq: int) -> dict[str, list[Content]]:
        """All that those videos hold once that entry is applied, oldest first."""
        query = """SELECT video_id, body FROM contents
            WHERE video IN (SELECT value FROM json_each(?1))
            AND seq <= ?2 AND (gone IS NULL OR gone > ?2) ORDER BY seq"""
        found = defaultdict[str, list[Content]](list)
        for video_id, body in await self._database.read(
            query, among(map(video_key, video_ids)), seq
        ):
            found[video_id].append(rows.CONTENT.decode(body))
        return found


def _entry(
    seq: int, at: str, pictures: int, event: bytes, is_upload: int | None, *linked: Any
) -> Entry:
    details, content, *parts = linked
    time = rows.TIME.decode(at)
    if not (is_upload and event):
        return Entry(seq, time, rows.EVENT.decode(event) if event else Erased(), pictures)
    upload = rows.uploaded(
        rows.ARRIVAL.decode(event),
        rows.DETAILS.decode(details),
        content and rows.CONTENT.decode(content),
    )
    return Entry(seq, time, replace(upload, media=_media(seq, *parts)), pictures)


def _media(
    seq: int, picture_key: Any, picture: Any, footage_key: Any, footage: Any
) -> Media | None:
    """None where the fingerprints are another shard's to keep."""
    if (picture_key and not picture) or (footage_key and not footage):
        raise damaged_record(f"the fingerprint of ledger entry {seq} is gone")
    if not (picture or footage):
        return None
    return Media(picture and rows.PICTURE.decode(picture), footage and rows.FOOTAGE.decode(footage))
