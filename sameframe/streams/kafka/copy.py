"""This machine's copy of a library on Kafka, which is an ordinary library folder.

A writer keeps one current. Where none is running, whoever needs the copy brings it up to date.
"""

import asyncio
import logging
import uuid
from collections.abc import Sequence
from contextlib import aclosing
from itertools import count
from pathlib import Path

from sameframe.schemas.messages import Opening
from sameframe.store.atomic import replace_file
from sameframe.store.database import Database, among
from sameframe.store.folder import DATABASE, Folder
from sameframe.store.replica import Replica
from sameframe.streams.kafka import wire
from sameframe.streams.kafka.broker import Broker
from sameframe.streams.kafka.client import patiently
from sameframe.streams.kafka.reader import Reader
from sameframe.streams.kafka.wire import Message
from sameframe.streams.topology import LEDGER, OUTCOMES

POLL_S = 0.03
PATIENT_POLLS = 300
START_POLL_S, PATIENT_START_POLLS = 0.1, 100  # for a writer to make the folder

log = logging.getLogger(__name__)


async def is_copy(path: Path, opening: Opening) -> bool:
    """Whether a folder holds a copy of that library."""
    if not (path / DATABASE).exists():
        return False
    async with aclosing(await Database.open_to_read(path / DATABASE)) as database:
        is_writers = bool(await database.setting("writer"))
        return is_writers and await database.setting("id") == opening.library


async def start_copy(folder: Folder, opening: Opening, model: Path | None) -> None:
    """Makes an empty folder a copy of that library. One that holds any library is left alone."""
    async with folder.database.transaction() as transaction:
        if not await transaction.run("SELECT 1 FROM settings WHERE name = 'id'"):
            if model:
                replace_file(folder.model_file, lambda out: out.write(model.read_bytes()))
            name = uuid.uuid4().hex[:8]
            await transaction.set(id=opening.library, model=opening.model, writer=name)


async def until_written(data: Path) -> None:
    """Opening a folder before a writer has would start an embedded library in it."""
    for polls in count(1):
        if (data / DATABASE).exists():
            async with aclosing(await Database.open(data / DATABASE)) as database:
                if await database.setting("writer"):
                    return
        if polls == PATIENT_START_POLLS:
            log.warning("waiting for `sameframe worker writer --data %s`", data)
        await asyncio.sleep(START_POLL_S)


async def copy_entries(replica: Replica, messages: Sequence[Message]) -> None:
    """Adds messages of the ledger topic."""
    await replica.add(wire.appended(messages), messages[-1].offset + 1)


async def copy_outcomes(replica: Replica, ledger: Reader, messages: Sequence[Message]) -> int:
    """Records messages of the outcomes topic, after their entries. Gives how many they held."""
    outcomes = wire.outcomes(messages)
    while replica.seq < max((outcome.seq for outcome in outcomes), default=0):
        await copy_entries(replica, await ledger.take())
    await replica.record(outcomes, messages[-1].offset + 1)
    return len(outcomes)


async def until_copied(folder: Folder, broker: Broker, seq: int = 0, offset: int = 0) -> None:
    """Until the folder has the outcomes of the entries up to `seq`, and of those before `offset`.

    Calls in one process must take turns.
    """
    for polls in count(1):
        if await holds(folder, seq, offset):
            return
        if folder.take_ownership():
            try:
                return await _copy(folder, broker, seq, offset)
            finally:
                folder.owner.release()
        if polls == PATIENT_POLLS:
            log.warning("waiting for the workers, and for the writer of %s", folder.path)
        await asyncio.sleep(POLL_S)


async def holds(folder: Folder, seq: int, offset: int) -> bool:
    """Whether `until_copied` has nothing to wait for."""
    if (await folder.database.setting("ledger_offset") or 0) < offset:
        return False
    query = "SELECT seq FROM ledger WHERE offset < ? ORDER BY seq DESC LIMIT 1"
    sent = await folder.database.read(query, offset) if offset else []
    return await folder.videos.resolved() >= max(seq, sent[0][0] if sent else 0)


async def entries_at(folder: Folder, offsets: Sequence[int], after: int) -> list[int]:
    """The entries that those messages of the ledger topic became. All are later than `after`."""
    query = """SELECT seq FROM ledger WHERE seq > ? AND offset IN (SELECT value FROM json_each(?))
        ORDER BY seq"""
    return [seq for (seq,) in await folder.database.read(query, after, among(offsets))]


async def _copy(folder: Folder, broker: Broker, seq: int, offset: int) -> None:
    replica, settings = await Replica.open(folder.database, lambda _: True), broker.settings
    async with (
        Reader(settings, {broker.partition(LEDGER.name): replica.offset}) as ledger,
        Reader(settings, {broker.partition(OUTCOMES.name): replica.outcomes_offset}) as outcomes,
    ):
        while replica.offset < offset:
            await copy_entries(replica, await ledger.take())
        while not await holds(folder, seq, offset):
            await copy_outcomes(replica, ledger, await patiently(outcomes, broker))
