"""One process's connection to Kafka: sending, and questions about offsets and groups."""

import asyncio
import logging
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from datetime import UTC, datetime
from logging.handlers import BufferingHandler
from typing import Any, NamedTuple

import msgspec
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from sameframe.schemas.credentials import redacted, redacted_bytes
from sameframe.schemas.errors import BrokerError
from sameframe.schemas.messages import DeadLetter, Opening
from sameframe.schemas.policy import DEFAULT_POLICY, Policy
from sameframe.schemas.upload import MAX_UPLOAD_BYTES
from sameframe.streams.kafka import wire
from sameframe.streams.kafka.reader import Reader, stop_briefly
from sameframe.streams.kafka.settings import Settings
from sameframe.streams.kafka.topics import Topics
from sameframe.streams.kafka.wire import Codec, Message, Partition, Record
from sameframe.streams.topology import DEAD_LETTERS, Stage, Topic

PRODUCER_BATCH_BYTES = 512 * 1024  # half of the smallest topic's limit

log = logging.getLogger(__name__)
# aiokafka logs every retry. What it cannot get past, it raises.
logging.getLogger("aiokafka").addHandler(logging.NullHandler())
CONNECT_S = 15  # a port that is not Kafka's may never answer


class Outgoing(NamedTuple):
    """A message that is ready to be sent."""

    topic: str
    value: bytes
    key: bytes | None = None
    partition: int | None = None
    headers: Sequence[tuple[str, bytes]] = ()


class Broker:
    """The connection to one library's topics."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.admin = AIOKafkaAdminClient(**settings.client)
        self.topics = Topics(self.admin, settings.prefix)
        # It reads no message, and its ends include open transactions: state that is rebuilt up to
        # an end must not lack what was written behind one.
        # Its first question about a topic finds no metadata, and is asked again after the backoff.
        self._asker = AIOKafkaConsumer(**settings.client, retry_backoff_ms=20)
        # Idempotent, so that its own retries neither repeat nor reorder messages.
        self._producer = AIOKafkaProducer(
            **settings.client,
            enable_idempotence=True,
            max_batch_size=PRODUCER_BATCH_BYTES,
            max_request_size=wire.MAX_MESSAGE_BYTES,
        )

    @classmethod
    @asynccontextmanager
    async def connect(cls, settings: Settings, *, sends: bool = True) -> AsyncIterator["Broker"]:
        broker = cls(settings)
        async with AsyncExitStack() as stack:
            for stop in (broker.admin.close, broker._asker.stop, broker._producer.stop):
                stack.push_async_callback(stop_briefly, stop)
            async with connecting(settings):
                await broker.admin.start()
                await broker._asker.start()
                if sends:
                    await broker._producer.start()
            try:
                yield broker
            except KafkaError as error:
                raise BrokerError(f"Kafka at {settings.address} failed: {error}") from error

    def partition(self, kind: str, number: int = 0) -> Partition:
        return Partition(self.topics[kind], number)

    def partitions(self, kind: str) -> list[Partition]:
        return [self.partition(kind, n) for n in range(self.topics.counts.get(kind, 0))]

    def internal(self, kind: str, record: object, partition: int | None = 0) -> Outgoing:
        value, headers = msgspec.msgpack.encode(record), [(wire.FORMAT_HEADER, wire.FORMAT)]
        return Outgoing(self.topics[kind], value, None, partition, headers)

    async def send(self, messages: Iterable[Outgoing]) -> list[int]:
        """Returns their offsets, once the broker has them all."""
        deliveries = [
            await self._producer.send(topic, value, key, partition, headers=[*headers])
            for topic, value, key, partition, headers in messages
        ]
        return [(await delivery).offset for delivery in deliveries]

    async def reject(self, message: Message, cause: str = "sameframe did not write it") -> None:
        topic, partition, offset, value, *_ = message
        cause, start = redacted(cause), redacted_bytes(value[:MAX_UPLOAD_BYTES])
        log.warning("%s/%d at offset %d is a dead letter: %r", topic, partition, offset, cause)
        letter = DeadLetter(
            topic=topic, partition=partition, offset=offset, cause=cause, value=start
        )
        await self.send([Outgoing(self.topics[DEAD_LETTERS.name], msgspec.json.encode(letter))])

    async def reject_foreign(self, messages: Iterable[Message]) -> None:
        for message in messages:
            if message.foreign:
                await self.reject(message)

    async def spans(self, places: Iterable[Partition]) -> dict[Partition, range]:
        """The offsets that each partition holds now. Transactions leave some with no message."""
        asked = [TopicPartition(*place) for place in places]
        starts = await self._asker.beginning_offsets(asked)
        ends = await self._asker.end_offsets(asked)
        return {Partition(*place): range(starts[place], ends[place]) for place in asked}

    async def span(self, place: Partition) -> range:
        return (await self.spans([place]))[place]

    async def read(
        self, place: Partition, start: int, end: int
    ) -> AsyncGenerator[list[Message], None]:
        if start < end:
            async with Reader(self.settings, {place: start}) as reader:
                async for messages in reader.until({place: end}):
                    yield messages

    async def first(self, codec: Codec[Record], place: Partition, offsets: range) -> Record | None:
        """The first of our own records at those offsets."""
        async with aclosing(self.read(place, offsets.start, offsets.stop)) as batches:
            async for messages in batches:
                if own := next((message for message in messages if not message.foreign), None):
                    return codec.decode(own)
        return None

    async def last(self, codec: Codec[Record], place: Partition) -> Record | None:
        message = await self._last_message(place, lambda message: not message.foreign)
        return codec.decode(message) if message else None

    async def end(self, place: Partition) -> int:
        """The offset after the last message, which is as far as a stage can get."""
        message = await self._last_message(place, lambda _: True)
        return message.offset + 1 if message else 0

    async def _last_message(
        self, place: Partition, wanted: Callable[[Message], bool]
    ) -> Message | None:
        """Looks back in growing steps, since an aborted transaction may fill many offsets."""
        unread, step, found = await self.span(place), 1, None
        while unread and not found:
            unread, tail, step = unread[:-step], unread[-step:], step * 4
            async for messages in self.read(place, tail.start, tail.stop):
                found = next(filter(wanted, reversed(messages)), found)
        return found

    async def resolved(self) -> int:
        """A ledger entry up to which every outcome is on its topic."""
        last = await self.last(wire.OUTCOMES, self.partition("outcomes"))
        if not last:
            return 0
        outcome = last.outcomes[-1]
        return outcome.seq - (outcome.part + 1 < outcome.parts)

    async def policy(self) -> Policy:
        """The one in force."""
        last = await self.last(wire.OUTCOMES, self.partition("outcomes"))
        return (last or await self.opening()).policy

    async def opening(self) -> Opening:
        """Of a library that must exist."""
        await self.topics.look()
        ledger = self.partition("ledger")
        if "ledger" not in self.topics.counts or not (await self.span(ledger)).stop:
            raise BrokerError(
                f"there is no library with the prefix {self.topics.prefix} at "
                f"{self.settings.address}; `sameframe worker` makes one"
            )
        if not isinstance(first := await self.first(wire.LEDGER, ledger, range(1)), Opening):
            raise BrokerError(f"{ledger.topic} is not a sameframe ledger; choose another --prefix")
        return first

    async def open_library(self, model: str, policy: Policy | None) -> Opening:
        """`model` and `policy` start a new library; an existing one must have that policy."""
        if not (await self.span(self.partition("ledger"))).stop:
            proposed = Opening(datetime.now(UTC), uuid.uuid4().hex, model, policy or DEFAULT_POLICY)
            await self.send([self.internal("ledger", proposed)])
        opening = await self.opening()
        # A worker's command line outlives a replay, so the first tolerance stays good too.
        dials = opening.policy.tolerance, (await self.policy()).tolerance
        if policy and policy.tolerance not in dials:
            raise BrokerError(
                f"the library {self.topics.prefix} has tolerance {dials[1]:g}; "
                "change it with `sameframe replay --tolerance N --apply`"
            )
        return opening


class Producer:
    """Makes one stage's messages, for the topics that the topology lets it write."""

    def __init__(self, broker: Broker, stage: Stage) -> None:
        self._broker, self._stage = broker, stage

    def message(self, topic: Topic[Record], record: Record, partition: int | None = 0) -> Outgoing:
        return self._broker.internal(self._declared(topic), record, partition)

    def json(self, topic: Topic[Any], key: str, text: str) -> Outgoing:
        """For a public topic, a record that is already encoded."""
        return Outgoing(self._broker.topics[self._declared(topic)], text.encode(), key.encode())

    def _declared(self, topic: Topic[Any]) -> str:
        if topic not in self._stage.writes:
            raise ValueError(f"the topology does not let {self._stage.name} write {topic.name}")
        return topic.name


@asynccontextmanager
async def connecting(settings: Settings) -> AsyncIterator[None]:
    """aiokafka logs the cause of a failed start, and raises an error without it."""
    logger, heard = logging.getLogger("aiokafka"), BufferingHandler(capacity=1000)
    heard.setLevel(logging.WARNING)
    logger.addHandler(heard)
    propagated, logger.propagate = logger.propagate, False
    try:
        async with asyncio.timeout(CONNECT_S):
            yield
    except (KafkaError, OSError) as error:
        said = [record.getMessage() for record in heard.buffer if record.name == "aiokafka"]
        cause = said[-1] if said else str(error) or f"no answer in {CONNECT_S} s"
        protocol = settings.client["security_protocol"]
        raise BrokerError(
            f"cannot reach Kafka at {settings.address} over {protocol}: {cause}"
        ) from None
    finally:
        logger.removeHandler(heard)
        logger.propagate = propagated
