"""Events in; numbered ledger entries out.

This is the one rule for what is a repeat, what comes after its video's removal, and what content
is new. It reads only earlier entries, and never what was decided of them, so every stage on Kafka
that applies it to the ledger topic gets the same entries.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from msgspec.structs import replace

from sameframe.schemas.fingerprint import Fingerprint, Footage, Hashes
from sameframe.schemas.ledger import (
    DIGEST_BYTES,
    Act,
    Content,
    Entry,
    Erased,
    Event,
    Failed,
    Fingerprinted,
    Unchanged,
    Uploaded,
    UploadEvent,
)
from sameframe.schemas.received import nanoseconds
from sameframe.schemas.upload import video_key
from sameframe.store import ledger_rows as rows
from sameframe.store.aliases import under_stored_ids
from sameframe.store.database import Transaction
from sameframe.store.ledger_rows import Arrival, Details, digest_of, encode


class Sent(NamedTuple):
    """An event on its way into the ledger, before it has a number."""

    at: datetime
    event: Event
    offset: int | None = None  # in the ledger topic
    ticket: bytes | None = None  # with which its sender there asked for a receipt


class Numbered(NamedTuple):
    """An event that an earlier format admitted already, under that key."""

    at: datetime
    event: Event
    key: bytes | None


class _Removal(NamedTuple):
    seq: int = 0
    time_ns: int = 0


class _Said(NamedTuple):
    """An upload's details, and the entry that has them if one does."""

    details: Details
    body: bytes
    digest: bytes
    seq: int | None = None


# In the order in which a batch is written.
_STATEMENTS = {
    "freed": "UPDATE ledger SET key = NULL WHERE seq IN (VALUES {})",
    "ledger": "INSERT INTO ledger VALUES {}",
    "details": "INSERT INTO details VALUES {}",
    "contents": "INSERT INTO contents VALUES {}",
    "fingerprints": """INSERT INTO fingerprints (key, users, body) VALUES {}
        ON CONFLICT (key) DO UPDATE SET users = users + 1""",
    "gone": "UPDATE contents SET gone = column2 FROM (VALUES {}) WHERE seq = column1",
    "removals": "REPLACE INTO removals VALUES {}",
    "fetches": "REPLACE INTO fetches VALUES {}",
}


async def admit(
    transaction: Transaction,
    records: Sequence[Sent] | Sequence[Numbered],
    *,
    keep: Callable[[str], bool] = lambda _: True,
    redelivers: bool = False,
) -> list[Entry | None]:
    """Each record's entry, or None for one that has no effect.

    Fingerprints are stored only for the videos to `keep`. Where the transport `redelivers`, an
    upload that repeats a removed one in every field does not bring its video back.
    """
    batch = _Batch(keep, redelivers)
    events = await under_stored_ids(transaction, [record.event for record in records])
    said = await batch.load(transaction, events)
    entries = [*map(batch.add, records, events, said)]
    for name, statement in _STATEMENTS.items():
        await transaction.insert(statement, batch.writes[name])
    return entries


def repeat_key(event: Event) -> bytes | None:
    """Equal for events that say the same. A failure must not block a later success."""
    if isinstance(event, Failed):
        return hashlib.blake2b(event.key + event.cause.encode(), digest_size=16).digest()
    return event.key if isinstance(event, Fingerprinted | Unchanged | Act) else None


def _keys(event: Event) -> list[bytes]:
    """Its own, and then another under which it may be known."""
    if not (key := repeat_key(event)):
        return []
    if isinstance(event, UploadEvent) and event.received:
        return [key, digest_of(key, event.received.to_bytes(8))]  # it was sent again
    return [key, event.key] if isinstance(event, Failed) else [key]  # it was read after all


class _Batch:
    """What some events need of the earlier entries, and what they add."""

    def __init__(self, keep: Callable[[str], bool], redelivers: bool) -> None:
        self._keep, self._redelivers = keep, redelivers
        self.writes = defaultdict[str, list[Any]](list)
        self._seq = self._pictures = 0
        self._known: dict[bytes, tuple[int, bytes]] = {}  # by key, an entry and its event
        self._details: dict[bytes, int] = {}  # by digest, the last entry that has them
        self._bodies: dict[int, bytes] = {}  # of details, by that entry
        self._contents = defaultdict[int, list[Content]](list)  # by video, those it still has
        self._removals = defaultdict[int, _Removal](_Removal)
        self._absent: set[int] = set()  # videos that were removed, and have not come back

    async def load(self, transaction: Transaction, events: list[Event]) -> list[_Said | None]:
        """Gives the details of each upload that spells them out."""
        read = transaction.run_among
        last = await transaction.run("SELECT seq, pictures FROM ledger ORDER BY seq DESC LIMIT 1")
        self._seq, self._pictures = last[0] if last else (0, 0)
        query = "SELECT key, seq, body FROM ledger WHERE key IN ({})"
        keys = [key for event in events for key in _keys(event)]
        self._known = {key: (seq, body) for key, seq, body in await read(query, keys)}

        seqs = [e.upload for e in events if isinstance(e, Unchanged) and isinstance(e.upload, int)]
        self._bodies = dict(await read("SELECT seq, body FROM details WHERE seq IN ({})", seqs))
        said = [*map(_said, events)]
        query = "SELECT digest, max(seq) FROM details WHERE digest IN ({}) GROUP BY 1"
        self._details = dict(await read(query, [each.digest for each in said if each]))

        named = {event.video_id for event in events if isinstance(event, UploadEvent)}
        named.update(*(e.video_ids for e in events if isinstance(e, Act) and e.action == "remove"))
        videos = [*map(video_key, named)]
        query = "SELECT video, body FROM contents WHERE gone IS NULL AND video IN ({}) ORDER BY seq"
        for video, body in await read(query, videos):
            self._contents[video].append(rows.CONTENT.decode(body))
        query = """SELECT *, (SELECT max(seq) FROM ledger WHERE video = r.video)
            FROM removals r WHERE video IN ({})"""
        for video, seq, time_ns, latest in await read(query, videos):
            self._removals[video] = _Removal(seq, time_ns)
            if (latest or 0) < seq:
                self._absent.add(video)
        return said

    def add(self, record: Sent | Numbered, event: Event, said: _Said | None) -> Entry | None:
        seq, first_received = self._seq + 1, None
        if isinstance(event, Unchanged) and isinstance(event.upload, int):
            body = self._bodies.get(event.upload)  # unless it has been erased
            said = _Said(rows.DETAILS.decode(body), body, b"", event.upload) if body else None
        if isinstance(record, Numbered):
            key, offset = record.key, None
        elif admitted := self._admission(event, said):
            (key, first_received), offset = admitted, record.offset
        else:
            return None

        links: tuple[int | None, ...] = None, None, None
        if isinstance(event, UploadEvent):
            assert said
            stored, links, body = self._upload(seq, event, said, first_received)
            entry = Entry(seq, record.at, stored, self._pictures)
        else:
            if isinstance(event, Act) and event.action == "remove":
                self._remove(seq, record.at, event.video_ids)
            body = b"" if isinstance(event, Erased) else encode(event)
            entry = Entry(seq, record.at, event, self._pictures)
        row = seq, record.at.isoformat(), key, *links, self._pictures, offset, body
        self.writes["ledger"].append(row)
        self._seq = seq
        if key:
            self._known[key] = seq, body
        return entry

    def _admission(
        self, event: Event, said: _Said | None
    ) -> tuple[bytes | None, int | None] | None:
        """Its key and, if it repeats an upload, when that was received. None if it is refused."""
        keys = _keys(event)
        if not (isinstance(event, UploadEvent) and event.received):
            known = any(key in self._known for key in keys)
            return None if known else (next(iter(keys), None), None)
        if not said or keys[1] in self._known:
            return None
        video = video_key(event.video_id)
        removal = self._removals[video]
        if event.received < removal.time_ns or (said.seq and said.seq < removal.seq):
            return None
        if isinstance(event, Unchanged) and not self._held(video, event.content):
            return None  # its sender had yet to hear of a removal that was under way
        if keys[0] not in self._known:
            return keys[0], None
        first_seq, first = self._known[keys[0]]
        if first_seq > removal.seq:
            first_received = rows.ARRIVAL.decode(first).received
            return None if first_received == event.received else (keys[1], first_received)
        if self._redelivers and video in self._absent:
            return None
        self._free_key(first_seq)
        return keys[0], None

    def _free_key(self, seq: int) -> None:
        written = self.writes["ledger"]
        if written and (place := seq - written[0][0]) >= 0:
            written[place] = (*written[place][:2], None, *written[place][3:])
        else:
            self.writes["freed"].append((seq,))

    def _upload(
        self, seq: int, event: UploadEvent, said: _Said, first_received: int | None
    ) -> tuple[Uploaded, tuple[int, int, int | None], bytes]:
        """The upload as the ledger has it, its row's links, and its row's event."""
        video = video_key(event.video_id)
        self._absent.discard(video)
        details = said.seq or self._details.get(said.digest, 0)
        if details <= self._removals[video].seq:
            details = self._details[said.digest] = seq
            self._bodies[seq] = said.body
            self.writes["details"].append((seq, said.digest, said.body))

        content, media, overwrites = None, None, False
        if isinstance(event, Unchanged):
            place, content = event.place, self._held(video, event.content)
            if content and event.validators:
                self.writes["fetches"].append((video, content.seq, encode(event.validators)))
        else:
            place = rows.place_of(event.upload)
        if isinstance(event, Fingerprinted):
            content, overwrites = self._content(seq, video, event)
            media = event.media if content.seq == seq else None
            validators = encode((event.validators, event.video_validators))
            self.writes["fetches"].append((video, content.seq, validators))
        arrival = Arrival(event.received, place, first_received, overwrites)
        stored = replace(rows.uploaded(arrival, said.details, content), media=media)
        return stored, (video, details, content.seq if content else None), encode(arrival)

    def _content(self, seq: int, video: int, event: Fingerprinted) -> tuple[Content, bool]:
        """The video's content that has these files, and whether they overwrite the rest."""
        parts, upload = (event.fingerprint, event.footage), event.upload
        held = self._contents[video]
        picture, footage = (part.digest[:DIGEST_BYTES] if part else None for part in parts)
        hashes = Hashes(parts[0].phash, parts[0].dhash) if parts[0] else None
        sketch = digest_of(parts[0].sketch) if parts[0] and event.own_path else None
        content = Content(seq, picture, footage, hashes, sketch, closer=bool(event.received))
        same = [each for each in held if (each.picture, each.footage) == (picture, footage)]
        if same and same[-1].closer >= content.closer:
            return same[-1], False
        rewritten = event.own_path and held and not same and event.resaves != held[-1].seq
        if overwrites := bool(rewritten and not _is_resaved(content, held[-1], event)):
            self._drop(seq, video)
        if picture and all(each.picture != picture for each in held):
            self._pictures += 1
        held.append(content)
        kept = self._keep(upload.video_id)
        keys = [self._store(part) if part and kept else None for part in parts]
        self.writes["contents"].append((seq, video, None, upload.video_id, *keys, encode(content)))
        return content, overwrites

    def _store(self, part: Fingerprint | Footage) -> bytes:
        """Not under the file's digest: two machines may differ in a few bits of one file's code."""
        key = digest_of(body := encode(part))
        self.writes["fingerprints"].append((key, 1, body))
        return key

    def _held(self, video: int, seq: int) -> Content | None:
        return next((each for each in self._contents[video] if each.seq == seq), None)

    def _remove(self, seq: int, at: datetime, video_ids: Collection[str]) -> None:
        for video in map(video_key, video_ids):
            self._drop(seq, video)
            removal = _Removal(seq, max(nanoseconds(at), self._removals[video].time_ns))
            self._removals[video] = removal
            self._absent.add(video)
            self.writes["removals"].append((video, *removal))

    def _drop(self, seq: int, video: int) -> None:
        """The rows stay until that entry is decided, since the entries before it need them."""
        held = self._contents[video]
        self._pictures -= len({each.picture for each in held if each.picture})
        self.writes["gone"] += [(each.seq, seq) for each in held]
        held.clear()


def _said(event: Event) -> _Said | None:
    if not isinstance(event, UploadEvent) or isinstance(upload := event.upload, int):
        return None
    details = Details(upload)
    if isinstance(event, Failed):
        details = Details(upload, event.cause, event.old, event.code)
    body = rows.encoded_details(upload, details.cause, details.old, details.code)
    return _Said(details, body, digest_of(body))


def _is_resaved(new: Content, old: Content, event: Fingerprinted) -> bool:
    """Whether a file still has the same pixels, as after an edit of its metadata.

    Close hashes will not do, since the next episode's are as close as another encoding's.
    """
    if new.footage or old.footage:
        return new.footage == old.footage
    if not event.received:  # format 2 was decided by them all the same
        return bool(new.hashes and old.hashes and new.hashes.is_near(old.hashes))
    return new.sketch == old.sketch
