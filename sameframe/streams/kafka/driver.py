"""Faust, with the parts that can lose events replaced.

Faust keeps the group membership and streams the messages. Its acks are off, because it commits
past events that are still running, and holds up a rebalance for any that are unfinished.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Protocol, TypeVar

import faust
from aiokafka import AIOKafkaConsumer, TopicPartition
from faust.transport.drivers import aiokafka as stock

from sameframe.streams.kafka.connecting import stop_briefly
from sameframe.streams.kafka.reader import FETCH_BYTES, ISOLATION
from sameframe.streams.kafka.settings import Settings
from sameframe.streams.kafka.wire import Partition

Result = TypeVar("Result")

BUFFER = 64  # messages between Faust's fetcher and its agent
HEARTBEAT_MS = 1000  # so also how soon a rebalance is noticed
LONGEST_MS = 2**31 - 1
METADATA_MS = 30_000  # how soon new partitions are noticed

# A service logs under its class's module unless told, and its every start and stop is no news.
FAUST_LOG = logging.getLogger("faust")


class Owner(Protocol):
    async def on_revoked(self) -> None: ...
    def on_assigned(self, places: set[Partition], generation: int) -> None: ...
    def resume_from(self, committed: Mapping[Partition, int]) -> Mapping[Partition, int]: ...


class _NoOffsets(dict[object, None]):
    """Faust drops a message below the last that it read, even after a seek. This never says so."""

    def __getitem__(self, _: object) -> None:
        return None


class _Thread(stock.AIOKafkaConsumerThread):
    logger = FAUST_LOG

    async def on_thread_stop(self) -> None:
        await stop_briefly(super().on_thread_stop)

    def _create_worker_consumer(self, transport: object) -> AIOKafkaConsumer:
        settings: Settings = self.app.kafka_settings
        return AIOKafkaConsumer(
            **settings.client,
            group_id=self.app.conf.id,
            # Partitions are dealt in order of this name, so a lone one stays with the eldest.
            client_id=f"sameframe-{time.time_ns()}",
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level=ISOLATION,
            max_partition_fetch_bytes=FETCH_BYTES,
            session_timeout_ms=settings.session_ms,
            heartbeat_interval_ms=min(HEARTBEAT_MS, settings.session_ms // 4),
            max_poll_interval_ms=LONGEST_MS,  # a stage that is full, or rebuilding, is not dead
            metadata_max_age_ms=METADATA_MS,
        )


class _Consumer(stock.Consumer):
    logger = FAUST_LOG

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def _getmany(self, active_partitions: object, timeout: float) -> Any:
        await asyncio.sleep(self.app.pause_s)
        return await super()._getmany(active_partitions, timeout)

    def on_buffer_full(self, tp: object) -> None:
        """The full buffer blocks the fetcher anyway; Faust's pause would idle it for a second."""

    async def verify_all_partitions_active(self) -> None:
        """Faust would log errors about partitions that are quiet, or that it does not commit."""

    async def on_partitions_revoked(self, revoked: set[Any]) -> None:
        await self.app.owner.on_revoked()
        await super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: set[Any], generation_id: int = 0) -> None:
        # Faust leaves the flow on if it had no partitions, then empties its buffer after the seek.
        self.stop_flow()
        self.app.flow_control.suspend()
        self.app.owner.on_assigned({Partition(*place) for place in assigned}, generation_id)
        await super().on_partitions_assigned(assigned, generation_id)

    async def perform_seek(self) -> None:
        """Faust calls this after each rebalance, and whenever it has thrown a fetch away."""
        generation = self.app.consumer_generation_id

        async def ask(consumer: AIOKafkaConsumer) -> dict[Partition, int]:
            return {Partition(*p): await consumer.committed(p) or 0 for p in consumer.assignment()}

        async def seek(consumer: AIOKafkaConsumer) -> None:
            for place in consumer.assignment() & offsets.keys():
                consumer.seek(TopicPartition(*place), offsets[Partition(*place)])

        committed = await self.app.with_consumer(ask)
        if generation == self.app.consumer_generation_id:
            offsets = self.app.owner.resume_from(committed)
            await self.app.with_consumer(seek)


class App(faust.App):
    """One member of one consumer group."""

    logger = FAUST_LOG

    class BootStrategy(faust.App.BootStrategy):
        enable_kafka_producer = False  # it cannot be made idempotent by a setting

    def __init__(self, group: str, settings: Settings, owner: Owner, pause_s: float) -> None:
        """`pause_s` between fetches lets messages gather: a fetch costs as much as ten of them."""
        self.kafka_settings, self.owner, self.pause_s = settings, owner, pause_s
        super().__init__(
            group,
            loop=asyncio.get_running_loop(),
            key_serializer="raw",  # what a codec cannot decode would be dropped
            value_serializer="raw",
            stream_buffer_maxsize=BUFFER,
            stream_recovery_delay=0,
            stream_wait_empty=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
        )

    async def with_consumer(self, call: Callable[[AIOKafkaConsumer], Awaitable[Result]]) -> Result:
        """aiokafka's consumer lives in a thread of Faust's, and may be used only there."""
        thread = self.consumer._thread

        async def there() -> Result:
            return await call(thread._ensure_consumer())

        running = asyncio.run_coroutine_threadsafe(there(), thread.thread_loop)
        return await asyncio.wrap_future(running)

    async def check(self) -> None:
        """Raises what Faust would sit on: after a fatal group error, it idles for ever."""

        async def check_group(consumer: AIOKafkaConsumer) -> None:
            consumer._coordinator.check_errors()

        for service in (self, self.consumer._thread):
            if service.crashed:
                raise service.crash_reason
        await self.with_consumer(check_group)

    def _new_consumer(self) -> _Consumer:
        consumer = _Consumer(
            self.transport,
            callback=self.topics.on_message,
            on_partitions_revoked=self._on_partitions_revoked,
            on_partitions_assigned=self._on_partitions_assigned,
            loop=self.loop,
            beacon=self.beacon,
        )
        consumer._read_offset = _NoOffsets()
        return consumer

    def _on_rebalance_when_stopped(self) -> None:
        """Faust would close the consumer from the wrong thread, and never leave the group."""

    def _create_directories(self) -> None:
        """Only Faust's tables need them."""

    async def _producer_flush(self, logger: object) -> None:
        """Its producer is never started."""
