"""What the ledger has led to: verdicts, videos, and the tables that pages read."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import astuple

from sameframe.schemas.feed import withheld
from sameframe.schemas.history import OperatorAction, ends_content
from sameframe.schemas.policy import DEFAULT_POLICY, Policy
from sameframe.schemas.reports import PolicyRecord
from sameframe.schemas.verdict import Verdict
from sameframe.schemas.video import Facts, Outcome, Video
from sameframe.store.aliases import stored_ids
from sameframe.store.channels import Channels, flag_channels
from sameframe.store.database import Database, Transaction, among
from sameframe.store.erasure import erase_content, erase_results, erase_uploads
from sameframe.store.errors import Stored
from sameframe.store.feeds import place, record_charts
from sameframe.store.history import History, record_steps, revise_history
from sameframe.store.imported_hashes import StoredHashes
from sameframe.store.ledger import Ledger
from sameframe.store.review_queue import queue_for_review
from sameframe.store.sightings import record_sightings, stored_time, unseen_since
from sameframe.store.titles import index_titles

# What a rebuild replaces. It leaves the log of flags, in which followers keep their places.
PROJECTIONS = (
    *("listings", "feed_entries", "titles", "review_queue", "spam_flags", "clearances"),
    *("charts", "charted"),
)
COMMONEST_FAILURES = 5

_verdict = Stored(msgspec.json.Decoder(Verdict).decode)
_policy = Stored(msgspec.json.Decoder(Policy).decode)
_FACTS = Facts.__struct_fields__
_KNOWN = Video.__struct_fields__[2:]  # all but the verdict and the facts
_AS_JSON = {
    "apart": "[]",
    "placeholders": "[]",
    "suspects": "[]",
    "latest": "null",
    "earlier": "{}",
}  # NULL for these
_JUDGED = "video_id", "revision", "status", "duplicate_of", "distance"
_COLUMNS = ", ".join([*_JUDGED, *_KNOWN, *_FACTS, "thumbnail_withheld", "video_withheld"])
_CURRENT = "videos JOIN verdicts USING (video_id, revision)"


async def project(
    transaction: Transaction, outcomes: Sequence[Outcome], videos: Collection[Video]
) -> None:
    """`videos` are those that the outcomes changed, and are already recorded."""
    moved = await record_charts(transaction, [o.chart for o in outcomes if o.chart])
    moved |= {o.sighting.video_id for o in outcomes if o.sighting and o.sighting.region}
    if videos or moved:
        await place(transaction, [*(video.verdict.video_id for video in videos), *moved])
    if videos:
        await index_titles(transaction, videos)
        await queue_for_review(transaction, videos)
    await flag_channels(transaction, outcomes, videos)


class Videos:
    """Records the resolver's outcomes, and reads videos and their verdicts."""

    def __init__(self, database: Database, keeps_keys: bool = False) -> None:
        self._database, self.history, self._keeps_keys = database, History(database), keeps_keys
        self.ledger = Ledger(database)
        self.channels, self.hashes = Channels(database), StoredHashes(database)

    async def resolved(self) -> int:
        """The last ledger entry whose outcome is recorded."""
        return int(await self._database.setting("resolved") or 0)

    async def policy(self) -> Policy:
        rows = await self._database.read("SELECT policy FROM policies ORDER BY seq DESC LIMIT 1")
        return _policy.decode(rows[0][0]) if rows else DEFAULT_POLICY

    async def policies(self) -> list[PolicyRecord]:
        rows = await self._database.read("SELECT at, policy FROM policies ORDER BY seq")
        return [
            PolicyRecord(number, datetime.fromisoformat(at), _policy.decode(policy))
            for number, (at, policy) in enumerate(rows, 1)
        ]

    async def record(self, outcomes: Sequence[Outcome]) -> None:
        """Writes consecutive outcomes and the place reached, together or not at all."""
        start, erased = 0, False
        async with self._database.transaction() as transaction:
            for number, outcome in enumerate(outcomes):
                gone = [
                    s for s in outcome.steps if isinstance(s, OperatorAction) and ends_content(s)
                ]
                if gone or outcome.rewritten or outcome.rechecked or outcome.outdated:
                    await record_within(transaction, outcomes[start:number])
                    await revise_history(transaction, outcome, [step.video_id for step in gone])
                    await self._erase(transaction, outcome, gone)
                    start, erased = number, erased or bool(gone)
            await record_within(transaction, outcomes[start:])
        if erased:
            await self._database.scrub()

    async def _erase(
        self, transaction: Transaction, outcome: Outcome, gone: list[OperatorAction]
    ) -> None:
        seq = outcome.seq
        if removed := [step.video_id for step in gone if step.action == "remove"]:
            await erase_uploads(transaction, seq, removed, self._keeps_keys)
            # One that was removed already keeps the verdict that says so.
            newly = [
                verdict.video_id for verdict in outcome.verdicts if verdict.status == "removed"
            ]
            await erase_results(transaction, seq, newly)
        if overwritten := [step.video_id for step in gone if step.action == "overwrite"]:
            await erase_content(transaction, seq, overwritten)

    async def get(self, video_ids: Collection[str]) -> dict[str, Video]:
        """By the ids as they are given, which may be whole where the stored ones are masked."""
        found = await self._get(video_ids)
        if stored := await stored_ids(self._database, [v for v in video_ids if v not in found]):
            others = await self._get(stored.values())
            found |= {given: others[v] for given, v in stored.items() if v in others}
        return found

    async def _get(self, video_ids: Collection[str]) -> dict[str, Video]:
        columns = ", ".join(["verdict", *_KNOWN, *_FACTS])
        query = f"SELECT {columns} FROM {_CURRENT} WHERE video_id IN ({{}})"
        videos = map(Stored(_video).decode, await self._database.read_among(query, [*video_ids]))
        return {video.verdict.video_id: video for video in videos}

    async def revisions(self, video_ids: Collection[str]) -> dict[str, int]:
        """The highest that was ever given, where that is above 1."""
        query = "SELECT * FROM revisions WHERE video_id IN ({})"
        return dict(await self._database.read_among(query, [*video_ids]))

    async def verdicts_as_of(self, wanted: Sequence[tuple[str, int]]) -> list[Verdict]:
        """For each video and ledger entry, the verdict that stood then; or its later removal."""
        query = """SELECT (
            SELECT verdict FROM verdicts WHERE video_id = column1 AND seq <= column2
            ORDER BY revision DESC LIMIT 1
        ), (SELECT verdict FROM verdicts WHERE video_id = column1 ORDER BY revision LIMIT 1)
        FROM (VALUES {})""".format(",".join(["(?, ?)"] * len(wanted)))
        stored = await stored_ids(self._database, [video_id for video_id, _ in wanted])
        pairs = ((stored.get(video_id, video_id), seq) for video_id, seq in wanted)
        rows = await self._database.read(query, *(value for pair in pairs for value in pair))
        return [_verdict.decode(then or removal) for then, removal in rows]

    async def verdicts_after(self, position: int, count: int) -> list[tuple[int, Verdict]]:
        """Current verdicts in the order that they were given, each with its position."""
        query = """SELECT position, verdict
            FROM verdicts CROSS JOIN videos USING (video_id, revision)
            WHERE position > ? ORDER BY position LIMIT ?"""
        rows = await self._database.read(query, position, count)
        return [(position, _verdict.decode(text)) for position, text in rows]

    async def given_by(self, after: int, last: int) -> list[Verdict]:
        """The verdicts that those ledger entries led to."""
        return [_verdict.decode(text) for *_, text in await self.verdicts_between(after, last)]

    async def verdicts_between(self, after: int, last: int) -> list[tuple[str, str, str]]:
        """The same as they are stored: each one's video id, status and JSON."""
        query = """SELECT video_id, json_extract(verdict, '$.status'), verdict FROM verdicts
            WHERE seq <= ? AND position > coalesce(
                (SELECT position FROM verdicts WHERE seq <= ? ORDER BY position DESC LIMIT 1), 0
            ) ORDER BY position"""
        return await self._database.read(query, last, after)

    async def answers(
        self, video_ids: Collection[str], since: datetime | None, until: datetime | None
    ) -> dict[str, tuple[str, str | None]]:
        """The status and original of those videos that were last seen in a range of time."""
        query = """SELECT video_id, status, duplicate_of FROM videos
            WHERE video_id IN (SELECT value FROM json_each(?))
            AND seen_at >= coalesce(?, '') AND seen_at < coalesce(?, '9999')"""
        rows = await self._database.read(
            query, among(sorted(video_ids)), _cell(since), _cell(until)
        )
        return {video_id: (status, original) for video_id, status, original in rows}

    async def unseen_since(self, time: datetime) -> list[str]:
        return await unseen_since(self._database, time)

    async def counts(self) -> dict[str, int]:
        return dict(await self._database.read("SELECT status, count(*) FROM videos GROUP BY 1"))

    async def failures(self) -> dict[str, int]:
        query = f"""SELECT json_extract(verdict, '$.reason'), count(*) FROM {_CURRENT}
            WHERE status = 'failed' GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ?"""
        return dict(await self._database.read(query, COMMONEST_FAILURES))


async def record_within(transaction: Transaction, outcomes: Sequence[Outcome]) -> None:
    if not outcomes:
        return
    latest = {video.verdict.video_id: video for o in outcomes for video in o.videos}
    await record_steps(transaction, outcomes)
    await transaction.insert(
        "INSERT INTO verdicts (seq, video_id, revision, verdict) VALUES {}",
        [(o.seq, v.video_id, v.revision, _json(v)) for o in outcomes for v in o.verdicts],
    )
    revised = [(v.video_id, v.revision) for o in outcomes for v in o.verdicts if v.revision > 1]
    await transaction.insert("REPLACE INTO revisions VALUES {}", revised)
    await transaction.insert(
        f"REPLACE INTO videos ({_COLUMNS}) VALUES {{}}", [*map(_row, latest.values())]
    )
    await record_sightings(transaction, outcomes)
    await transaction.insert(
        "REPLACE INTO policies VALUES {}",
        [(o.seq, _cell(o.policy.at), _json(o.policy.policy)) for o in outcomes if o.policy],
    )
    await project(transaction, outcomes, latest.values())
    await transaction.set(resolved=outcomes[-1].seq)


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return stored_time(value)
    return (_json(value) if value else None) if isinstance(value, tuple | dict) else value


def _row(video: Video) -> list[object]:
    verdict = video.verdict
    original = (m for m in verdict.matches if m.video_id == verdict.duplicate_of)
    distance = next((match.distances.code for match in original), None)
    judged = [verdict.video_id, verdict.revision, verdict.status, verdict.duplicate_of, distance]
    hosts = withheld(video.facts.thumbnail_url, video.facts.video_url)
    return [*judged, *map(_cell, (*astuple(video)[2:], *astuple(video.facts))), *hosts]


def _video(row: Sequence[Any]) -> Video:
    known = dict(zip(_KNOWN, row[1:], strict=False))
    known |= {name: msgspec.json.decode(known[name] or no) for name, no in _AS_JSON.items()}
    known["facts"] = dict(zip(_FACTS, row[1 + len(_KNOWN) :], strict=True))
    return msgspec.convert(known | {"verdict": _verdict.decode(row[0])}, Video, strict=False)
