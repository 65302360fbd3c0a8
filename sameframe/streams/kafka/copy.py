"""This machine's copy of a library on Kafka, which is an ordinary library folder.

A writer keeps one current. Where none is running, whoever needs the copy brings it up to date.
"""

import asyncio
import logging
import uuid
from contextlib import aclosing
from itertools import count
from pathlib import Path

from sameframe.schemas.messages import Opening
from sameframe.store.database import Database
from sameframe.store.folder import DATABASE, Folder
from sameframe.store.replica import Replica
from sameframe.streams.kafka import wire
from sameframe.streams.kafka.broker import Broker
from sameframe.streams.kafka.client import patiently
from sameframe.streams.kafka.reader import Reader

POLL_S = 0.03
PATIENT_POLLS = 300

log = logging.getLogger(__name__)


async def is_copy(path: Path, opening: Opening) -> bool:
    """Whether a folder holds a copy of that library."""
    if not (path / DATABASE).exists():
        return False
    async with aclosing(await Database.open_to_read(path / DATABASE)) as database:
        is_writers = bool(await database.setting("writer"))
        return is_writers and await database.setting("id") == opening.library


async def open_copy(path: Path, opening: Opening) -> Folder:
    """Starts an empty one if the folder has none."""
    path.mkdir(exist_ok=True)
    database = await Database.open(path / DATABASE)
    if not await database.setting("id"):
        async with database.transaction() as transaction:
            await transaction.set(
                id=opening.library, model=opening.model, writer=uuid.uuid4().hex[:8]
            )
    return Folder(path, database)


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


async def _copy(folder: Folder, broker: Broker, seq: int, offset: int) -> None:
    replica, settings = await Replica.open(folder.database, lambda _: True), broker.settings
    async with (
        Reader(settings, {broker.partition("ledger"): replica.offset}) as ledger,
        Reader(settings, {broker.partition("outcomes"): replica.outcomes_offset}) as outcomes,
    ):

        async def copy_entries() -> None:
            events = await ledger.take()
            await replica.add(wire.appended(events), events[-1].offset + 1)

        while replica.offset < offset:
            await copy_entries()
        while not await holds(folder, seq, offset):
            messages = await patiently(outcomes, broker)
            arrived = wire.outcomes(messages)
            while replica.seq < max((outcome.seq for outcome in arrived), default=0):
                await copy_entries()
            await replica.record(arrived, messages[-1].offset + 1)
