"""A library on Kafka, from outside: publish uploads, and read what came of them."""

import asyncio
import logging
import os
from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import aclosing
from datetime import UTC, datetime
from functools import partial

import msgspec
from aiokafka.errors import KafkaError

from sameframe.schemas.chart import Chart, dated
from sameframe.schemas.errors import BrokerError, InputError
from sameframe.schemas.received import Received, received
from sameframe.schemas.upload import MAX_UPLOAD_BYTES, TOO_LARGE, Upload
from sameframe.schemas.verdict import Verdict
from sameframe.streams.backend import Arrivals
from sameframe.streams.batches import batches, between_charts, in_background
from sameframe.streams.kafka import wire
from sameframe.streams.kafka.broker import Broker, Outgoing
from sameframe.streams.kafka.lag import members
from sameframe.streams.kafka.reader import BATCH, Reader
from sameframe.streams.kafka.wire import Message

WINDOW = 2048  # uploads published, and waiting for their verdicts
PATIENCE_S = 10  # before saying which roles nobody runs

_verdict = msgspec.json.Decoder(Verdict)

log = logging.getLogger(__name__)


def publish(broker: Broker, arrivals: Arrivals) -> AsyncGenerator[Verdict, None]:
    """Sends uploads to the workers, and gives a verdict for each, in input order."""
    return between_charts(arrivals, partial(_judged, broker), partial(_send_chart, broker))


async def _send_chart(broker: Broker, chart: Chart) -> None:
    """Dated here, or the uploads that follow it could reach the ledger first."""
    value = msgspec.json.encode(dated(chart, datetime.now(UTC)))
    await broker.send([Outgoing(broker.topics["uploads"], value, chart.region.upper().encode())])


async def _judged(
    broker: Broker, uploads: AsyncIterable[Upload | Received]
) -> AsyncGenerator[Verdict, None]:
    """An upload that changes nothing puts nothing on the verdict topic, so each has a ticket,
    for which the resolver sends a receipt.
    """
    place = broker.partition("receipts")
    answered: dict[bytes, Verdict | None] = {}

    async def published() -> AsyncGenerator[bytes, None]:
        async with aclosing(batches(uploads, ahead=BATCH, most=BATCH)) as arrivals:
            async for batch in arrivals:
                tickets = [os.urandom(12) for _ in batch]
                answered.update(dict.fromkeys(tickets))
                await broker.send(map(partial(_message, broker), map(received, batch), tickets))
                for ticket in tickets:
                    yield ticket

    async with (
        Reader(broker.settings, {place: (await broker.span(place)).stop}) as receipts,
        aclosing(batches(published(), ahead=WINDOW, most=1)) as window,
    ):
        async for [ticket] in window:
            while not (verdict := answered[ticket]):
                for pack in wire.RECEIPTS.decode_all(await patiently(receipts, broker)):
                    answered.update(each for each in pack.verdicts if each[0] in answered)
            del answered[ticket]
            yield verdict


def _message(broker: Broker, accepted: Received, ticket: bytes) -> Outgoing:
    upload, time_ns = accepted
    if len(value := msgspec.json.encode(upload)) > MAX_UPLOAD_BYTES:
        raise InputError(f"{upload.video_id}: {TOO_LARGE}")
    headers = (wire.TICKET_HEADER, ticket), (wire.RECEIVED_HEADER, time_ns.to_bytes(8))
    return Outgoing(broker.topics["uploads"], value, upload.video_id.encode(), headers=headers)


async def patiently(reader: Reader, broker: Broker) -> list[Message]:
    """Waits for messages. If they are long in coming, says which roles nobody runs."""
    async with in_background(reader.take()) as taking:
        if not (await asyncio.wait([taking], timeout=PATIENCE_S))[0]:
            await _say_who_is_missing(broker)
        return await taking


async def _say_who_is_missing(broker: Broker) -> None:
    try:
        running = await members(broker)
    except KafkaError:
        return log.warning("waiting for the broker")
    if idle := [r for r in ("fingerprinter", "matcher", "resolver") if not running.get(r)]:
        log.warning("waiting for `sameframe worker %s`", " ".join(idle))
    return None


async def read_verdicts(broker: Broker, follow: bool) -> AsyncGenerator[Verdict, None]:
    """Every video's current verdict; with `follow`, each later revision too, once."""
    await broker.opening()
    spans = await broker.spans(broker.partitions("verdicts"))
    starts = {place: span.start for place, span in spans.items()}
    ends = {place: span.stop for place, span in spans.items()}
    wanted: dict[str, int] = {}  # by video, the lowest revision still to be shown

    async def verdicts(reader: Reader, live: bool) -> AsyncGenerator[Verdict, None]:
        async with reader:
            async for messages in reader.follow() if live else reader.until(ends):
                for message in messages:
                    try:
                        yield _verdict.decode(message.value)
                    except (msgspec.DecodeError, UnicodeDecodeError) as error:
                        log.warning("%s/%d at offset %d is no verdict: %s", *message[:3], error)

    # Twice over, to hold one number for each video and not its whole verdict.
    async for verdict in verdicts(Reader(broker.settings, starts, expires=True), live=False):
        wanted[verdict.video_id] = max(verdict.revision, wanted.get(verdict.video_id, 0))
    async with aclosing(verdicts(Reader(broker.settings, starts, expires=True), follow)) as again:
        async for verdict in again:
            if verdict.revision >= wanted.get(verdict.video_id, 0):
                wanted[verdict.video_id] = verdict.revision + 1
                yield verdict


async def reshard(broker: Broker, shards: int) -> None:
    """Nothing lasting depends on the number: new shards rebuild themselves from the ledger."""
    await broker.opening()
    running = await members(broker)
    if busy := [role for role in ("matcher", "resolver") if running.get(role)]:
        raise BrokerError(f"stop every {' and '.join(busy)} first")
    await broker.topics.replace_shards(shards)
