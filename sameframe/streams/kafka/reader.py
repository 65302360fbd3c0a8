"""Read partitions from chosen offsets, without joining a group."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from typing import Self

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError, OffsetOutOfRangeError

from sameframe.schemas.errors import BrokerError
from sameframe.streams.kafka.settings import Settings
from sameframe.streams.kafka.wire import Message, Partition, message_from

BATCH = 256
FETCH_BYTES = 1024 * 1024  # of each partition; with one fetch in hand, this bounds memory
POLL_MS = 500
# Transaction markers move the position and yield nothing, so a poll sits out its time on them.
BOUNDED_POLL_MS = 50
ISOLATION = "read_committed"  # aiokafka's default also delivers aborted transactions
COMMIT_S = 5  # a commit only saves work, so it is not waited for through an outage
STOP_S = 3  # a client would wait for ever for a broker that is down


class Reader:
    """Reads from `starts`, where None is the place that `group` last committed.

    A start that the broker no longer has is an error, unless the topic `expires`.
    """

    def __init__(
        self,
        settings: Settings,
        starts: Mapping[Partition, int | None],
        *,
        group: str | None = None,
        expires: bool = False,
        fetch_bytes: int = FETCH_BYTES,
    ) -> None:
        self._starts = {TopicPartition(*place): start for place, start in starts.items()}
        self._consumer = AIOKafkaConsumer(
            **settings.client,
            group_id=group,
            enable_auto_commit=False,
            auto_offset_reset="earliest" if expires else "none",
            isolation_level=ISOLATION,
            max_partition_fetch_bytes=fetch_bytes,
        )

    async def __aenter__(self) -> Self:
        try:
            await self._consumer.start()
            self._consumer.assign([*self._starts])
            for place, start in self._starts.items():
                if start is None:
                    await self._consumer.position(place)
                else:
                    self._consumer.seek(place, start)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await stop_briefly(self._consumer.stop)

    async def poll(self, timeout_ms: int = BOUNDED_POLL_MS) -> list[Message]:
        """Whatever has come, or comes within that time."""
        try:
            polled = await self._consumer.getmany(timeout_ms=timeout_ms, max_records=BATCH)
        except OffsetOutOfRangeError as error:
            [(place, offset)] = error.args[0].items()
            raise BrokerError(
                f"{place.topic} has no offset {offset}: the broker has lost or deleted messages"
            ) from None
        return [message_from(record) for records in polled.values() for record in records]

    async def take(self) -> list[Message]:
        """Waits for at least one message."""
        while not (messages := await self.poll(POLL_MS)):
            pass
        return messages

    async def follow(self) -> AsyncGenerator[list[Message], None]:
        while True:
            yield await self.take()

    async def until(self, ends: Mapping[Partition, int]) -> AsyncGenerator[list[Message], None]:
        """Everything before those offsets. It waits for a transaction that is open there."""
        for place, end in ends.items():
            while await self._consumer.position(TopicPartition(*place)) < end:
                polled = await self.poll()
                if messages := [m for m in polled if m.offset < ends[Partition(*m[:2])]]:
                    yield messages

    async def pick(self, offsets: Iterable[int]) -> list[Message]:
        """The messages at those offsets of its one partition. There must be one at each."""
        [place], wanted = self._starts, {*offsets}
        found: dict[int, Message] = {}
        for offset in sorted(wanted):
            if offset not in found:
                self._consumer.seek(place, offset)
                found |= {m.offset: m for m in await self.take() if m.offset in wanted}
        return [*found.values()]

    async def stable_ends(self) -> dict[Partition, int]:
        """Where each partition ends, or else where its first open transaction starts."""
        ends = await self._consumer.end_offsets([*self._starts])
        return {Partition(*place): end for place, end in ends.items()}

    async def commit(self, offset: int) -> None:
        with suppress(KafkaError, TimeoutError):
            async with asyncio.timeout(COMMIT_S):
                await self._consumer.commit(dict.fromkeys(self._starts, offset))


async def stop_briefly(stop: Callable[[], Awaitable[None]]) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(STOP_S):
            # In a task of its own: aiokafka lets the cancelling of its tasks escape from `stop`.
            await asyncio.gather(stop(), return_exceptions=True)
