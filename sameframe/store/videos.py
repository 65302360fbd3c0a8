"""What the ledger has led to: evidence, verdicts, videos and sightings."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec.structs import astuple

from sameframe.schemas.evidence import Evidence
from sameframe.schemas.policy import Policy
from sameframe.schemas.verdict import Verdict
from sameframe.schemas.video import Facts, Outcome, Video
from sameframe.store.database import Database

COMMONEST_FAILURES = 5

_verdict = msgspec.json.Decoder(Verdict)
_FACTS = Facts.__struct_fields__
_KNOWN = Video.__struct_fields__[2:]  # all but the verdict and the facts
_CURRENT = "videos JOIN verdicts USING (video_id, revision)"


class Videos:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def resolved(self) -> int:
        """The last ledger entry whose outcome is recorded."""
        return int(await self._database.setting("resolved") or 0)

    async def policy(self) -> Policy:
        stored = await self._database.setting("policy")
        return msgspec.json.decode(stored, type=Policy) if stored else Policy()

    async def record(self, outcomes: Sequence[Outcome]) -> None:
        """Writes consecutive outcomes and the place reached, together or not at all."""
        latest = {video.verdict.video_id: video for o in outcomes for video in o.videos}
        verdicts = [(o.seq, verdict) for o in outcomes for verdict in o.verdicts]
        evidence = [o for o in outcomes if o.evidence != Evidence()]
        policies = [_json(o.policy) for o in outcomes if o.policy]
        async with self._database.transaction() as transaction:
            await transaction.insert(
                "INSERT INTO evidence VALUES {}",
                [(o.seq, msgspec.msgpack.encode(o.evidence)) for o in evidence],
            )
            await transaction.insert(
                "INSERT INTO verdicts (seq, video_id, revision, verdict) VALUES {}",
                [(seq, v.video_id, v.revision, _json(v)) for seq, v in verdicts],
            )
            await transaction.insert("REPLACE INTO videos VALUES {}", [*map(_row, latest.values())])
            await transaction.insert(
                """INSERT INTO sightings VALUES {} ON CONFLICT (video_id, region) DO UPDATE
                SET seen_at = excluded.seen_at, rank = excluded.rank,
                    view_count = excluded.view_count
                WHERE excluded.seen_at >= seen_at""",
                [_columns(o.sighting) for o in outcomes if o.sighting],
            )
            policy = {"policy": policies[-1]} if policies else {}
            await transaction.set(resolved=outcomes[-1].seq, **policy)

    async def get(self, video_ids: Collection[str]) -> dict[str, Video]:
        columns = ", ".join(["verdict", *_KNOWN, *_FACTS])
        query = f"SELECT {columns} FROM {_CURRENT} WHERE video_id IN ({{}})"
        videos = map(_video, await self._database.read_among(query, [*video_ids]))
        return {video.verdict.video_id: video for video in videos}

    async def verdicts_as_of(self, wanted: Sequence[tuple[str, int]]) -> list[Verdict]:
        """For each video id and ledger entry, the verdict that stood after that entry."""
        query = """SELECT (
            SELECT verdict FROM verdicts WHERE video_id = column1 AND seq <= column2
            ORDER BY revision DESC LIMIT 1
        ) FROM (VALUES {})""".format(",".join(["(?, ?)"] * len(wanted)))
        rows = await self._database.read(query, *(value for pair in wanted for value in pair))
        return [_verdict.decode(text) for (text,) in rows]

    async def verdicts_after(self, position: int, count: int) -> list[tuple[int, Verdict]]:
        """Current verdicts in the order that they were given, each with its position."""
        query = """SELECT position, verdict
            FROM verdicts CROSS JOIN videos USING (video_id, revision)
            WHERE position > ? ORDER BY position LIMIT ?"""
        rows = await self._database.read(query, position, count)
        return [(position, _verdict.decode(text)) for position, text in rows]

    async def counts(self) -> dict[str, int]:
        return dict(await self._database.read("SELECT status, count(*) FROM videos GROUP BY 1"))

    async def failures(self) -> dict[str, int]:
        query = f"""SELECT json_extract(verdict, '$.reason'), count(*) FROM {_CURRENT}
            WHERE status = 'failed' GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ?"""
        return dict(await self._database.read(query, COMMONEST_FAILURES))


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _columns(record: msgspec.Struct) -> list[object]:
    """Times are stored in UTC, so that they sort as text."""
    values = astuple(record)
    return [v.astimezone(UTC).isoformat() if isinstance(v, datetime) else v for v in values]


def _row(video: Video) -> list[object]:
    verdict = video.verdict
    distance = verdict.matches[0].distances.code if verdict.duplicate_of else None
    judged = [verdict.video_id, verdict.revision, verdict.status, verdict.duplicate_of, distance]
    return [*judged, *astuple(video)[2:], *_columns(video.facts)]


def _video(row: Sequence[Any]) -> Video:
    facts = msgspec.convert(dict(zip(_FACTS, row[1 + len(_KNOWN) :], strict=True)), Facts)
    return Video(_verdict.decode(row[0]), facts, *row[1 : 1 + len(_KNOWN)])
