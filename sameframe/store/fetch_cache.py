"""What the ledger holds of a video already, so that seeing it again costs little or no download."""

import asyncio
from typing import NamedTuple

from msgspec.structs import replace

from sameframe.schemas.fingerprint import Media
from sameframe.schemas.ledger import BothValidators, Content
from sameframe.schemas.upload import Upload, video_key
from sameframe.store import ledger_rows as rows
from sameframe.store.aliases import stored_ids
from sameframe.store.database import Database
from sameframe.store.ledger import Ledger


class Cached(NamedTuple):
    """The content that a video is known to have, and how to ask whether it has changed."""

    content: Content  # that was last fetched for the video
    validators: BothValidators
    details: int | None  # the entry that said of the video what this upload says
    repeats: int | None  # if this very upload was read before, the content that it had


class FetchCache:
    """Looks an upload up in the ledger, to spare its download."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._asked: dict[bytes, Upload] = {}
        self._reading: asyncio.Task[dict[bytes, Cached]] | None = None

    async def get(self, upload: Upload, key: bytes) -> Cached | None:
        """Those that are asked for together share their queries."""
        self._asked[key] = upload
        self._reading = self._reading or asyncio.create_task(self._read())
        return (await asyncio.shield(self._reading)).get(key)

    async def media(self, content: Content) -> Media | None:
        """None if it has just been removed."""
        found = (await Ledger(self._database).media([content.seq])).get(content.seq)
        return found[1] if found else None

    async def _read(self) -> dict[bytes, Cached]:
        asked, self._asked, self._reading = self._asked, {}, None
        stored = await stored_ids(self._database, [upload.video_id for upload in asked.values()])
        for key, upload in asked.items() if stored else ():
            asked[key] = replace(upload, video_id=stored.get(upload.video_id, upload.video_id))
        read, videos = (
            self._database.read_among,
            {k: video_key(u.video_id) for k, u in asked.items()},
        )
        query = """SELECT f.video, c.body, validators FROM fetches f
            CROSS JOIN contents c ON c.seq = f.content WHERE gone IS NULL AND f.video IN ({})"""
        fetched = {video: rest for video, *rest in await read(query, [*videos.values()])}
        digests = {
            key: rows.digest_of(rows.encoded_details(upload))
            for key, upload in asked.items()
            if videos[key] in fetched
        }
        query = """SELECT digest, max(d.seq) FROM details d CROSS JOIN ledger l USING (seq)
            LEFT JOIN removals r USING (video)
            WHERE d.seq > coalesce(r.seq, 0) AND digest IN ({}) GROUP BY 1"""
        details = dict(await read(query, [*digests.values()]))
        query = """SELECT key, c.seq FROM ledger l CROSS JOIN contents c ON c.seq = l.content
            WHERE gone IS NULL AND key IN ({})"""
        repeats = dict(await read(query, [*digests]))
        return {
            key: Cached(
                rows.CONTENT.decode(fetched[videos[key]][0]),
                rows.VALIDATORS.decode(fetched[videos[key]][1]),
                details.get(digest),
                repeats.get(key),
            )
            for key, digest in digests.items()
        }
