"""Faust, with the parts that can lose events replaced.

Faust keeps the group membership and streams the messages. Its acks are off, because it commits
past events that are still running, and holds up a rebalance for any that are unfinished.
Each use of a private name gives the test in tests/kafka that fails without it.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any, Protocol, TypeVar

import faust
from aiokafka import AIOKafkaConsumer, TopicPartition
from faust.transport.drivers import aiokafka as stock

from sameframe.streams.kafka.reader import FETCH_BYTES, ISOLATION, stop_briefly
from sameframe.streams.kafka.settings import Settings
from sameframe.streams.kafka.wire import Partition

Result = TypeVar("Result")

BUFFER = 64  # messages between Faust's fetcher and its agent
HEARTBEAT_MS = 1000  # so also how soon a rebalance is noticed
LONGEST_MS = 2**31 - 1
METADATA_MS = 30_000  # how soon new partitions are noticed

# A service logs under its class's module unless told, and its every start and stop is no news.
FAUST_LOG = logging.getLogger("faust")


class RebalanceListener(Protocol):
    """Hears of each rebalance, and says where reading goes on after it."""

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
        """Faust's reads aborted transactions, and no setting stops that without its producer.

        See test_an_aborted_transaction_is_not_streamed.
        """
        settings: Settings = self.app.kafka_settings
        self.kafka_consumer = AIOKafkaConsumer(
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
        return self.kafka_consumer


class _Consumer(stock.Consumer):
    logger = FAUST_LOG

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._read_offset = _NoOffsets()  # see test_a_rebalance_drops_no_buffered_message

    def _new_consumer_thread(self) -> _Thread:
        """See test_an_aborted_transaction_is_not_streamed."""
        self.thread = _Thread(self, loop=self.loop, beacon=self.beacon)
        return self.thread

    async def getmany(self, timeout: float) -> AsyncIterator[object]:
        await asyncio.sleep(self.app.pause_s)
        async for message in super().getmany(timeout):
            yield message

    def close(self) -> None:
        """Faust calls this on a rebalance while it stops. It would close aiokafka's consumer from
        the wrong thread, and so never leave the group.
        """

    def on_buffer_full(self, tp: object) -> None:
        """The full buffer blocks the fetcher anyway; Faust's pause would idle it for a second."""

    async def verify_all_partitions_active(self) -> None:
        """Faust would log errors about partitions that are quiet, or that it does not commit."""

    async def on_partitions_revoked(self, revoked: set[Any]) -> None:
        await self.app.listener.on_revoked()
        await super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: set[Any], generation_id: int = 0) -> None:
        # Faust leaves the flow on if it had no partitions, then empties its buffer after the seek.
        self.stop_flow()
        self.app.flow_control.suspend()
        self.app.listener.on_assigned({Partition(*place) for place in assigned}, generation_id)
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
            offsets = self.app.listener.resume_from(committed)
            await self.app.with_consumer(seek)


class _Transport(stock.Transport):
    Consumer = _Consumer


class App(faust.App):
    """One member of one consumer group."""

    logger = FAUST_LOG

    class BootStrategy(faust.App.BootStrategy):
        enable_kafka_producer = False  # it cannot be made idempotent by a setting

    def __init__(
        self, group: str, settings: Settings, listener: RebalanceListener, pause_s: float
    ) -> None:
        """`pause_s` between fetches lets messages gather: a fetch costs as much as ten of them."""
        self.kafka_settings, self.listener, self.pause_s = settings, listener, pause_s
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
        self.transport = _Transport(self.conf.broker_consumer, self)

    async def on_first_start(self) -> None:
        """Faust would make folders for its tables, in the working directory."""

    async def with_consumer(self, call: Callable[[AIOKafkaConsumer], Awaitable[Result]]) -> Result:
        """aiokafka's consumer lives in a thread of Faust's, and may be used only there."""
        thread = self.consumer.thread

        async def there() -> Result:
            return await call(thread.kafka_consumer)

        running = asyncio.run_coroutine_threadsafe(there(), thread.thread_loop)
        return await asyncio.wrap_future(running)

    async def check(self) -> None:
        """Raises what Faust would sit on: after a fatal group error, it idles for ever."""

        async def check_group(consumer: AIOKafkaConsumer) -> None:
            consumer._coordinator.check_errors()  # see test_a_fatal_group_error_ends_the_worker

        for service in (self, self.consumer.thread):
            if service.crashed:
                raise service.crash_reason
        await self.with_consumer(check_group)
