"""The recorded cases, and which videos they tie together."""

from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Sequence

import msgspec

from sameframe.schemas.cases import Acted, Case, Seen, others
from sameframe.schemas.paging import pages
from sameframe.schemas.video import Outcome
from sameframe.store.database import Database, Transaction, among
from sameframe.store.trouble import Stored

PAGE = 4000  # a tenth of a second's play, so that a worker's heartbeats go on
PLACES = 1 << 24  # a case's id is its ledger entry's number times this, plus its place there

_case = Stored(msgspec.msgpack.Decoder[Case](Case).decode)
_NAMED = "IN (SELECT value FROM json_each(?1))"


class Cases:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def all_tied(self) -> set[str]:
        return {v for pair in await self._database.read("SELECT * FROM ties") for v in pair}

    async def tied_to(self, video_ids: Collection[str]) -> set[str]:
        """Those videos, and all that can be reached from them."""
        query = """WITH RECURSIVE near (id) AS (
            SELECT value FROM json_each(?)
            UNION SELECT other_id FROM ties JOIN near ON video_id = id
            UNION SELECT video_id FROM ties JOIN near ON other_id = id
        ) SELECT id FROM near"""
        return await self._ids(query, among(video_ids))

    async def matched_with(self, video_ids: Collection[str]) -> set[str]:
        """The videos whose cases name one of those."""
        return await self._ids(
            f"SELECT video_id FROM ties WHERE other_id {_NAMED}", among(video_ids)
        )

    async def verified_against(self, video_ids: Collection[str]) -> set[str]:
        """The same, and those that were compared with one and would not align."""
        query = f"SELECT video_id FROM near_misses WHERE other_id {_NAMED}"
        return await self.matched_with(video_ids) | await self._ids(query, among(video_ids))

    async def incomplete(self) -> set[str]:
        """The videos that are due to be searched for again."""
        return await self._ids("SELECT video_id FROM incomplete")

    async def of(self, video_ids: Collection[str]) -> AsyncIterator[list[Case]]:
        """In the ledger's order, a page at a time."""
        query = f"SELECT id FROM cases WHERE video_id {_NAMED}"
        ids = sorted(n for (n,) in await self._database.read(query, among(sorted(video_ids))))
        query = f"SELECT content FROM cases WHERE id {_NAMED} ORDER BY id"
        for page in pages(ids, PAGE):
            rows = await self._database.read(query, among(page))
            yield [_case.decode(content) for (content,) in rows]

    async def uploads_of(self, video_ids: Collection[str]) -> list[Seen]:
        return [
            case async for page in self.of(video_ids) for case in page if isinstance(case, Seen)
        ]

    async def between(self, after: int, last: int) -> dict[int, list[Case]]:
        """By ledger entry."""
        query = "SELECT content FROM cases WHERE id >= ? AND id < ? ORDER BY id"
        found = defaultdict[int, list[Case]](list)
        for (content,) in await self._database.read(
            query, (after + 1) * PLACES, (last + 1) * PLACES
        ):
            found[(case := _case.decode(content)).seq].append(case)
        return found

    async def acts(self) -> list[Acted]:
        """What people have done, oldest first."""
        query = "SELECT content FROM cases WHERE kind != 'seen' ORDER BY id"
        cases = (_case.decode(content) for (content,) in await self._database.read(query))
        return [case for case in cases if isinstance(case, Acted) and not case.inherited]

    async def _ids(self, query: str, *parameters: object) -> set[str]:
        return {video_id for (video_id,) in await self._database.read(query, *parameters)}


async def record_cases(transaction: Transaction, outcomes: Sequence[Outcome]) -> None:
    rows = [
        (
            case.seq * PLACES + place,
            case.video_id,
            case.action if isinstance(case, Acted) else "seen",
            msgspec.msgpack.encode(case),
        )
        for outcome in outcomes
        for place, case in enumerate(outcome.cases)
    ]
    await transaction.insert("INSERT INTO cases VALUES {}", rows)
    await _note_ties(transaction, [case for outcome in outcomes for case in outcome.cases])


async def revise_cases(transaction: Transaction, outcome: Outcome, gone: Collection[str]) -> None:
    """Changes the history before an outcome. The uploads of the videos that are `gone` leave it."""
    if outcome.rechecked:
        await transaction.run("DELETE FROM incomplete")
    if outcome.outdated:
        await transaction.run(
            f"""INSERT OR IGNORE INTO incomplete SELECT video_id FROM ties WHERE other_id {_NAMED}
            UNION SELECT other_id FROM ties WHERE video_id {_NAMED}""",
            among(outcome.outdated),
        )
    if gone:
        for rows in (
            f"cases WHERE video_id {_NAMED} AND kind = 'seen'",
            f"ties WHERE video_id {_NAMED} OR other_id {_NAMED}",
            f"near_misses WHERE other_id {_NAMED}",
            f"incomplete WHERE video_id {_NAMED}",
        ):
            await transaction.run(f"DELETE FROM {rows}", among(gone))
    for page in pages(outcome.rewritten, PAGE):
        await _rewrite(transaction, page)


async def _rewrite(transaction: Transaction, cases: Sequence[Seen]) -> None:
    wanted = {(case.seq, case.digests): case for case in cases}
    query = f"""SELECT cases.id, content FROM json_each(?) CROSS JOIN cases
        ON cases.id BETWEEN value * {PLACES} AND (value + 1) * {PLACES} - 1 WHERE kind = 'seen'"""
    rows = []
    for row, content in await transaction.run(query, among({case.seq for case in cases})):
        if isinstance(old := _case.decode(content), Seen) and (old.seq, old.digests) in wanted:
            rows.append((row, msgspec.msgpack.encode(wanted[old.seq, old.digests])))
    await transaction.insert(
        "UPDATE cases SET content = column2 FROM (VALUES {}) WHERE id = column1", rows
    )
    await _note_ties(transaction, cases)


async def _note_ties(transaction: Transaction, cases: Sequence[Case]) -> None:
    seen = [case for case in cases if isinstance(case, Seen)]
    tables: dict[str, list[tuple[str, ...]]] = {
        "ties": [(case.video_id, other) for case in cases for other in others(case)],
        "near_misses": [
            (other, case.video_id)
            for case in seen
            for other in case.evidence.unaligned + case.evidence.unchecked
        ],
        "incomplete": [(case.video_id,) for case in seen if case.evidence.unchecked],
    }
    for table, rows in tables.items():
        await transaction.insert(f"INSERT OR IGNORE INTO {table} VALUES {{}}", rows)
