"""One stage's copy of what the topics hold. It only saves time: they can always rebuild it.

The ledger topic has repeats and no sequence numbers. Every stage admits its events by the one rule
in `admission.py`, so all of them see the same entries.
"""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Self

from msgspec.structs import replace

from sameframe.schemas.errors import LibraryError
from sameframe.schemas.ledger import Act, Entry, Event, Fingerprinted, Uploaded
from sameframe.schemas.video import Outcome
from sameframe.store.admission import Sent, admit
from sameframe.store.database import Database
from sameframe.store.erasure import erase_uploads
from sameframe.store.ledger import Ledger
from sameframe.store.videos import Videos

LAST_OFFSET = 2**63 - 1


class Replica:
    """A Kafka stage's local SQLite copy of the topics that it reads."""

    def __init__(self, database: Database, keep: Callable[[str], bool]) -> None:
        self._database, self._keep = database, keep
        self.ledger, self.videos = Ledger(database), Videos(database, keeps_keys=True)
        self._parts: list[Outcome] = []  # of an outcome that is not yet whole
        self.seq = self.offset = 0  # the last entry given out, and the ledger topic's next offset
        self._admitted = 0  # the offset up to which the entries are stored
        self.resolved = 0  # the last outcome recorded
        self.outcomes_offset = 0  # the outcomes topic's next

    @classmethod
    async def open(cls, database: Database, keep: Callable[[str], bool]) -> Self:
        """It stores the fingerprints of only those videos that it should `keep`."""
        # A power cut may cost the last transactions, which are then read again.
        await database.read("PRAGMA synchronous = NORMAL")
        replica = cls(database, keep)
        replica.seq = await replica.ledger.last()
        replica.offset = replica._admitted = await database.setting("ledger_offset") or 0
        replica.resolved = await replica.videos.resolved()
        replica.outcomes_offset = await database.setting("outcomes_offset") or 0
        return replica

    async def rewind(self, seq: int, offset: int = LAST_OFFSET) -> None:
        """Goes to the latest place that is past neither. Adding again gives the same entries."""
        query = """SELECT seq, offset + 1 FROM ledger WHERE seq <= ? AND offset < ?
            ORDER BY seq DESC LIMIT 1"""
        [(self.seq, self.offset)] = await self._database.read(query, seq, offset) or [(0, 0)]

    async def add(self, records: Sequence[Sent], offset: int) -> list[Entry | None]:
        """Each record's entry, or None if it has no effect. `offset` is the one after them."""
        again = [record for record in records if (record.offset or 0) < self._admitted]
        entries = await self._stored(again) if again else []
        if offset > self._admitted:
            async with self._database.transaction() as transaction:
                new = await admit(
                    transaction, records[len(again) :], keep=self._keep, redelivers=True
                )
                await transaction.set(ledger_offset=offset)
                # A new resolver has the outcomes before the entries, and missed their erasure.
                for entry in (each for each in new if each and each.seq <= self.resolved):
                    if isinstance(entry.event, Act) and entry.drops:
                        await erase_uploads(transaction, entry.seq, entry.drops, keeps_keys=True)
            entries, self._admitted = entries + new, offset
        self.seq, self.offset = self.seq + sum(map(bool, entries)), offset
        return entries

    async def record(self, outcomes: Sequence[Outcome], offset: int) -> list[Outcome]:
        """The first outcome of each entry stands, and is returned. `offset` is after them all."""
        fresh: list[Outcome] = []
        for outcome in outcomes:
            wanted = self.resolved + len(fresh) + 1, len(self._parts)
            if (outcome.seq, outcome.part) > wanted:
                raise LibraryError(f"the outcomes topic has lost ledger entry {wanted[0]}")
            if (outcome.seq, outcome.part) == wanted:
                self._parts.append(outcome)
                if len(self._parts) == outcome.parts:
                    fresh.append(_joined(self._parts))
                    self._parts = []
        if fresh:
            await self.videos.record(fresh)
        if not self._parts:  # else a restart must read those parts again
            async with self._database.transaction() as transaction:
                await transaction.set(outcomes_offset=offset)
        self.resolved, self.outcomes_offset = self.resolved + len(fresh), offset
        return fresh

    async def _stored(self, records: Sequence[Sent]) -> list[Entry | None]:
        offsets = await self.ledger.offsets(range(self.seq + 1, self.seq + 1 + len(records)))
        entries = await self.ledger.entries([*offsets])
        by_offset: dict[int | None, Entry] = {offsets[entry.seq]: entry for entry in entries}
        return [
            with_media(by_offset[record.offset], record.event)
            if record.offset in by_offset
            else None
            for record in records
        ]


def with_media(entry: Entry, event: Event) -> Entry:
    """An entry with the fingerprints that it brought, from the event that it was made of."""
    stored = entry.event
    if not (isinstance(stored, Uploaded) and isinstance(event, Fingerprinted) and stored.content):
        return entry
    is_new = stored.content.seq == entry.seq
    return replace(entry, event=replace(stored, media=event.media)) if is_new else entry


def _joined(parts: list[Outcome]) -> Outcome:
    lists = ("steps", "videos", "verdicts", "rewritten")
    whole = {name: (*chain(*(getattr(part, name) for part in parts)),) for name in lists}
    return replace(parts[0], **whole, parts=1) if len(parts) > 1 else parts[0]
