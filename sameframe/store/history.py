"""The recorded steps, and which videos they tie together."""

from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Sequence

import msgspec

from sameframe.schemas.history import HistoryStep, Observation, OperatorAction, others
from sameframe.schemas.paging import pages
from sameframe.schemas.video import Outcome
from sameframe.store.database import Database, Transaction, among
from sameframe.store.errors import Stored

PAGE = 4000  # a tenth of a second's play, so that a worker's heartbeats go on
PLACES = 1 << 24  # a step's id is its ledger entry's number times this, plus its place there

_step = Stored(msgspec.msgpack.Decoder[HistoryStep](HistoryStep).decode)
_NAMED = "IN (SELECT value FROM json_each(?1))"


class History:
    """Reads the recorded steps, from which any verdict can be decided again."""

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
        """The videos whose steps name one of those."""
        return await self._ids(
            f"SELECT video_id FROM ties WHERE other_id {_NAMED}", among(video_ids)
        )

    async def verified_against(self, video_ids: Collection[str]) -> set[str]:
        """The same, and those that were compared with one and would not align."""
        query = f"SELECT video_id FROM near_misses WHERE other_id {_NAMED}"
        return await self.matched_with(video_ids) | await self._ids(query, among(video_ids))

    async def crowded_by(self, seqs: Collection[int]) -> set[str]:
        """The videos in whose shortlists one of those entries stood in the way of others."""
        query = f"""SELECT video_id FROM crowds
            WHERE EXISTS (SELECT 1 FROM json_each(entries) WHERE value {_NAMED})"""
        return await self._ids(query, among(seqs)) if seqs else set()

    async def incomplete(self) -> set[str]:
        """The videos that are due to be searched for again."""
        return await self._ids("SELECT video_id FROM incomplete")

    async def of(self, video_ids: Collection[str]) -> AsyncIterator[list[HistoryStep]]:
        """In the ledger's order, a page at a time."""
        query = f"SELECT id FROM history WHERE video_id {_NAMED}"
        ids = sorted(n for (n,) in await self._database.read(query, among(sorted(video_ids))))
        query = f"SELECT content FROM history WHERE id {_NAMED} ORDER BY id"
        for page in pages(ids, PAGE):
            rows = await self._database.read(query, among(page))
            yield [_step.decode(content) for (content,) in rows]

    async def uploads_of(self, video_ids: Collection[str]) -> list[Observation]:
        return [
            step
            async for page in self.of(video_ids)
            for step in page
            if isinstance(step, Observation)
        ]

    async def between(self, after: int, last: int) -> dict[int, list[HistoryStep]]:
        """By ledger entry."""
        query = "SELECT content FROM history WHERE id >= ? AND id < ? ORDER BY id"
        found = defaultdict[int, list[HistoryStep]](list)
        for (content,) in await self._database.read(
            query, (after + 1) * PLACES, (last + 1) * PLACES
        ):
            found[(step := _step.decode(content)).seq].append(step)
        return found

    async def acts(self) -> list[OperatorAction]:
        """What people have done, oldest first."""
        query = "SELECT content FROM history WHERE kind != 'seen' ORDER BY id"
        steps = (_step.decode(content) for (content,) in await self._database.read(query))
        return [step for step in steps if isinstance(step, OperatorAction) and not step.inherited]

    async def _ids(self, query: str, *parameters: object) -> set[str]:
        return {video_id for (video_id,) in await self._database.read(query, *parameters)}


async def record_steps(transaction: Transaction, outcomes: Sequence[Outcome]) -> None:
    rows = [
        (
            step.seq * PLACES + place,
            step.video_id,
            step.action if isinstance(step, OperatorAction) else "seen",
            msgspec.msgpack.encode(step),
        )
        for outcome in outcomes
        for place, step in enumerate(outcome.steps)
    ]
    await transaction.insert("INSERT INTO history VALUES {}", rows)
    await _note_ties(transaction, [step for outcome in outcomes for step in outcome.steps])


async def revise_history(transaction: Transaction, outcome: Outcome, gone: Collection[str]) -> None:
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
            f"history WHERE video_id {_NAMED} AND kind = 'seen'",
            f"ties WHERE video_id {_NAMED} OR other_id {_NAMED}",
            f"near_misses WHERE other_id {_NAMED}",
            f"crowds WHERE video_id {_NAMED}",
            f"incomplete WHERE video_id {_NAMED}",
        ):
            await transaction.run(f"DELETE FROM {rows}", among(gone))
    for page in pages(outcome.rewritten, PAGE):
        await _rewrite(transaction, page)


async def _rewrite(transaction: Transaction, steps: Sequence[Observation]) -> None:
    wanted = {(step.seq, step.digests): step for step in steps}
    query = f"""SELECT history.id, content FROM json_each(?) CROSS JOIN history
        ON history.id BETWEEN value * {PLACES} AND (value + 1) * {PLACES} - 1 WHERE kind = 'seen'"""
    rows, crowds = [], []
    for row, content in await transaction.run(query, among({step.seq for step in steps})):
        if (
            isinstance(old := _step.decode(content), Observation)
            and (old.seq, old.digests) in wanted
        ):
            rows.append((row, msgspec.msgpack.encode(wanted[old.seq, old.digests])))
            crowds.append((old.video_id, among(old.evidence.crowd)))
    await transaction.insert(
        """DELETE FROM crowds
        WHERE (video_id, entries) IN (SELECT column1, column2 FROM (VALUES {}))""",
        crowds,
    )
    await transaction.insert(
        "UPDATE history SET content = column2 FROM (VALUES {}) WHERE id = column1", rows
    )
    await _note_ties(transaction, steps)


async def _note_ties(transaction: Transaction, steps: Sequence[HistoryStep]) -> None:
    observations = [step for step in steps if isinstance(step, Observation)]
    tables: dict[str, list[tuple[str, ...]]] = {
        "ties": [(step.video_id, other) for step in steps for other in others(step)],
        "near_misses": [
            (other, step.video_id)
            for step in observations
            for other in step.evidence.unaligned + step.evidence.unchecked
        ],
        "crowds": [(s.video_id, among(s.evidence.crowd)) for s in observations if s.evidence.crowd],
        "incomplete": [(step.video_id,) for step in observations if step.evidence.unchecked],
    }
    for table, rows in tables.items():
        await transaction.insert(f"INSERT OR IGNORE INTO {table} VALUES {{}}", rows)
