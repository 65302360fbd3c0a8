"""Move an embedded library onto Kafka, with its evidence as it was recorded."""

import os
import uuid
from contextlib import aclosing

from sameframe.pool.workers import Workers
from sameframe.replay.rebuild import redecided, scratch_store
from sameframe.schemas.errors import BrokerError
from sameframe.schemas.ledger import (
    Entry,
    Failed,
    Fingerprinted,
    PolicySet,
    Unchanged,
    Uploaded,
    UploadEvent,
)
from sameframe.schemas.messages import Appended, Opening
from sameframe.store.database import Database
from sameframe.store.folder import Folder
from sameframe.store.ledger_rows import place_of
from sameframe.streams.embedded.runtime import Embedded
from sameframe.streams.kafka import wire
from sameframe.streams.kafka.broker import Broker


async def move_to_kafka(source: Folder, broker: Broker) -> None:
    """Workers that start later find every entry resolved, so they index it and search nothing.

    Each batch of the ledger goes before its outcomes: if this is cut short, the topics hold a
    sound library of the history so far.
    """
    await broker.topics.prepare()
    if (await broker.span(broker.partition("ledger"))).stop:
        raise BrokerError(
            f"there is a library with the prefix {broker.topics.prefix}; give a new one"
        )
    async with aclosing(Workers()) as workers, aclosing(Embedded(source, workers)) as runtime:
        await runtime.recheck()
    async with Database.frozen(source.database.file) as frozen:
        await _send(Folder(source.path, frozen), broker)


async def _send(source: Folder, broker: Broker) -> None:
    model = await source.database.setting("model")
    async with scratch_store(source.path) as (videos, _):
        async for entries, outcomes in redecided(source, videos):
            keys = await source.ledger.keys([entry.seq for entry in entries])
            offsets = await broker.send(
                broker.internal("ledger", _record(e, keys.get(e.seq), model)) for e in entries
            )
            if offsets != [entry.seq - 1 for entry in entries]:
                raise BrokerError("a worker wrote to the ledger; stop it, and give a new prefix")
            packs = wire.outcome_packs(outcomes, await videos.policy())
            await broker.send(broker.internal("outcomes", pack) for pack in packs)


def _record(entry: Entry, key: bytes | None, model: str) -> Opening | Appended:
    event = entry.event
    if entry.seq == 1 and isinstance(event, PolicySet):
        return Opening(entry.at, uuid.uuid4().hex, model, event.policy)
    if isinstance(event, Uploaded):
        return Appended(entry.at, _upload_event(event, key or os.urandom(16)))
    return Appended(entry.at, event)


def _upload_event(event: Uploaded, key: bytes) -> UploadEvent:
    """One that every stage will admit, as the entry that it is here."""
    upload, content = event.upload, event.content
    received = event.first_received if upload.seen_at else event.received
    if media := event.media:
        return Fingerprinted(key, upload, media.picture, media.footage, received=received)
    if content:
        return Unchanged(key, received, upload.video_id, content.seq, upload, place_of(upload))
    # Under its own key, a failure could pass for a repeat and lose its number.
    cause = event.cause or "its file was overwritten"
    return Failed(os.urandom(16), upload, cause, code=event.code, old=event.old, received=received)
