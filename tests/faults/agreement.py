"""From one ledger, do 4 shards, 1 shard and the embedded runtime write the same rows?"""

import asyncio
from contextlib import aclosing
from pathlib import Path
from typing import Any

import msgspec

from sameframe.pool.workers import Workers
from sameframe.schemas.history import HistoryStep
from sameframe.schemas.verdict import Verdict
from sameframe.store.folder import DATABASE, Folder
from sameframe.streams.embedded.runtime import Embedded
from tests.support.kafka import TABLES, Rig, rows

Tables = dict[str, list[Any]]

RECORDS: dict[str, Any] = {
    "history": msgspec.msgpack.Decoder(HistoryStep),
    "verdicts": msgspec.json.Decoder(Verdict),
}


def on_kafka(source: Rig, shards: int) -> Tables:
    """An undisturbed run over a copy of another library's ledger topic."""
    with Rig(source.settings.address, source.folder / f"{shards}-shards") as rig:
        rig.copy_ledger(source)
        worker = rig.worker("matcher", "resolver", "writer", "--shards", shards)
        rig.settle()
        return rows(worker.data)


def embedded(source: Path, data: Path) -> Tables:
    """The embedded runtime's run over another folder's ledger."""

    async def judge() -> None:
        folder = await Folder.open(data, create=True)
        async with aclosing(folder.database), aclosing(Workers()) as workers:
            await folder.database.read("ATTACH ? AS source", str(source / DATABASE))
            for table in ("ledger", "details", "contents", "fingerprints"):
                await folder.database.read(
                    f"REPLACE INTO main.{table} SELECT * FROM source.{table}"
                )
            await folder.database.read("DETACH source")
            async with aclosing(Embedded(folder, workers)) as runtime:
                await runtime.wait_for(await folder.ledger.last())

    asyncio.run(judge())
    return rows(data)


def differences(expected: Tables, actual: Tables) -> dict[str, int]:
    """How many rows of each table only one of them has."""
    counts = {t: len(_values(t, expected[t]) ^ _values(t, actual[t])) for t in TABLES}
    return {table: count for table, count in counts.items() if count}


def _values(table: str, table_rows: list[Any]) -> set[tuple[object, ...]]:
    """Records are compared by value: one that has been through a topic spells 1 as 1.0."""
    if not (decoder := RECORDS.get(table)):
        return {*table_rows}
    return {(*row[:-1], msgspec.msgpack.encode(decoder.decode(row[-1]))) for row in table_rows}
