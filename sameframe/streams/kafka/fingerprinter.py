"""The fingerprinter's stage: uploads, and retries that are due, onto the ledger topic."""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta
from weakref import WeakKeyDictionary

from aiokafka.errors import KafkaError
from faust import Stream
from msgspec.structs import replace

from sameframe.agents.fingerprinter import Fingerprinter, is_own_path, upload_key
from sameframe.media.addresses import MediaRoot
from sameframe.schemas.chart import Chart, dated, event_from
from sameframe.schemas.errors import InputError, LibraryError
from sameframe.schemas.fingerprint import Media
from sameframe.schemas.ledger import Charted, Content, Failed, Fingerprinted, UploadEvent
from sameframe.schemas.messages import Appended, Retry
from sameframe.schemas.received import moment_of
from sameframe.schemas.upload import MAX_UPLOAD_BYTES, TOO_LARGE, Upload, parse_json
from sameframe.store.database import Database
from sameframe.store.fetch_cache import Cached, FetchCache
from sameframe.store.folder import DATABASE
from sameframe.streams.kafka import wire
from sameframe.streams.kafka.broker import Broker, Producer
from sameframe.streams.kafka.consumer import Assignment, Consumer
from sameframe.streams.kafka.local import LocalState
from sameframe.streams.kafka.monitor import Metrics
from sameframe.streams.kafka.wire import Message
from sameframe.streams.topology import FINGERPRINTER, LEDGER, RETRIES

IN_HAND = 1024  # uploads at once, and as many retries
TICKET_BYTES = 64
MOST_SKEW_NS = 60 * 10**9  # a producer's clock that is further ahead is not believed
# Events that leave together are one batch in every later stage. Under a backlog that is worth a
# wait, which nobody notices there.
BUSY, BUSY_LINGER_S, LINGER_S = 128, 0.2, 0.01
LOOK_AGAIN_S = 5  # for a writer that starts later, or is far behind
CATCH_UP_S = 5  # a writer that is running is a few tenths of a second behind
POLL_S = 0.03

log = logging.getLogger(__name__)


class FingerprinterStage:
    """The agents of the uploads and of the retries, which share one order for each video."""

    def __init__(
        self,
        broker: Broker,
        metrics: Metrics,
        fingerprinter: Fingerprinter,
        media_root: MediaRoot,
        retry_after_s: Sequence[float],
    ) -> None:
        self._broker, self._metrics, self._fingerprinter = broker, metrics, fingerprinter
        self._media_root, self._retry_after_s = media_root, retry_after_s
        self._producer = Producer(broker, FINGERPRINTER)
        self._latest: dict[str, asyncio.Event] = {}  # by video: set once it is in line to be sent
        self._flush: asyncio.Event | None = None

    async def uploads(self, stream: Stream, consumer: Consumer) -> None:
        in_flight = InFlight(consumer)
        async for assignment, message in consumer.messages(stream):
            await in_flight.start(assignment, message, self._upload)

    async def retries(self, stream: Stream, consumer: Consumer) -> None:
        """An agent of its own, so that retries that are not yet due take no room from uploads."""
        in_flight = InFlight(consumer)
        async for assignment, message in consumer.messages(stream):
            await in_flight.start(assignment, message, self._retry)

    async def _upload(self, message: Message) -> None:
        if len(message.value) > MAX_UPLOAD_BYTES:
            return await self._broker.reject(message, TOO_LARGE)
        try:
            upload = event_from(parse_json(message.value, "a line of UTF-8 JSON"))
        except InputError as error:
            return await self._broker.reject(message, str(error))
        received = _received(message)
        if isinstance(upload, Chart):
            return await self._chart(dated(upload, moment_of(received)))
        ticket = message.headers.get(wire.TICKET_HEADER)
        return await self._append(upload, received, 0, ticket[:TICKET_BYTES] if ticket else None)

    async def _chart(self, chart: Chart) -> None:
        """It need not wait for its uploads: their times decide, and not their order."""
        record = Appended(datetime.now(UTC), Charted(chart))
        await self._broker.send([self._producer.message(LEDGER, record)])
        self._metrics.events.labels(FINGERPRINTER.name).inc()

    async def _retry(self, message: Message) -> None:
        if message.foreign:
            return await self._broker.reject(message)
        retry = wire.RETRIES.decode(message)
        await asyncio.sleep((retry.due - datetime.now(UTC)).total_seconds())
        return await self._append(
            retry.upload, retry.received or _received(message), retry.attempt, None
        )

    async def _append(
        self, upload: Upload, received: int, attempt: int, ticket: bytes | None
    ) -> None:
        """Uploads go on the ledger as they finish, except that one video's keep their order."""
        earlier = self._latest.get(upload.video_id)
        in_line = self._latest[upload.video_id] = asyncio.Event()
        try:
            event = await self._event(upload, received)
            if earlier:
                await earlier.wait()
        finally:
            in_line.set()
            if self._latest.get(upload.video_id) is in_line:
                del self._latest[upload.video_id]
        await self._linger()
        now = datetime.now(UTC)
        messages = [self._producer.message(LEDGER, Appended(now, event, ticket))]
        if isinstance(event, Failed) and event.transient and attempt < len(self._retry_after_s):
            due = now + timedelta(seconds=self._retry_after_s[attempt])
            retry = Retry(upload, attempt + 1, due, received)
            messages.append(self._producer.message(RETRIES, retry, None))
            self._metrics.retries.inc()
        await self._broker.send(messages)
        self._metrics.events.labels(FINGERPRINTER.name).inc()

    async def _event(self, upload: Upload, received: int) -> UploadEvent:
        if isinstance(confined := self._media_root.confine(upload), Failed):
            return replace(confined, received=received)
        key = upload_key(confined)
        try:
            event = await self._fingerprinter.handle(confined, key, received)
        except Exception as error:  # or one upload would stop every worker that is given it
            log.exception("%r could not be fingerprinted", upload.video_id)
            cause = f"an internal error ({type(error).__name__})"
            return Failed(key, confined, cause, True, code="internal_error", received=received)
        # As it was sent, since confining a path resolves its links.
        own_path = isinstance(event, Fingerprinted) and is_own_path(upload)
        return replace(event, own_path=True) if own_path else event

    async def _linger(self) -> None:
        if not self._flush:
            self._flush = asyncio.Event()
            linger_s = BUSY_LINGER_S if len(self._latest) > BUSY else LINGER_S
            asyncio.get_running_loop().call_later(linger_s, self._end_linger, self._flush)
        await self._flush.wait()

    def _end_linger(self, flush: asyncio.Event) -> None:
        self._flush = None
        flush.set()


def _received(message: Message) -> int:
    """The same at each delivery. A timestamp is in milliseconds, so the offset breaks its ties."""
    given = int.from_bytes((message.headers.get(wire.RECEIVED_HEADER) or b"")[:8])
    stamped = message.time_ms * 10**6 + message.offset % 10**6 if message.time_ms > 0 else 0
    sent, now = given or stamped, time.time_ns()
    return sent if 0 < sent < now + MOST_SKEW_NS else now


class InFlight:
    """The messages in hand. Others go on past a slow one; only the committed offset waits."""

    def __init__(self, consumer: Consumer) -> None:
        self._consumer, self._room = consumer, asyncio.Semaphore(IN_HAND)
        self._unfinished = WeakKeyDictionary[Assignment, OrderedDict[int, None]]()

    async def start(
        self, assignment: Assignment, message: Message, handle: Callable[[Message], Awaitable[None]]
    ) -> None:
        """Returns once there was room for it."""
        # Before the wait, so that nothing is committed past a message that is waiting for room.
        unfinished = self._unfinished.setdefault(assignment, OrderedDict())
        unfinished[message.offset] = None

        async def work() -> None:
            await handle(message)
            del unfinished[message.offset]
            assignment.done = next(iter(unfinished), assignment.position)

        await self._room.acquire()
        if assignment.closed:
            self._room.release()
        else:
            task = self._consumer.start_task(assignment, work())
            task.add_done_callback(lambda _: self._room.release())


class WriterFetchCache:
    """The fetch cache in a writer's copy in the same folder. Without one, all is fetched."""

    def __init__(self, broker: Broker, local: LocalState, closers: AsyncExitStack) -> None:
        self._broker, self._local, self._closers = broker, local, closers
        self._opened: tuple[Database, FetchCache] | None = None
        self._looking, self._next_look = asyncio.Lock(), 0.0
        self._catching_up: asyncio.Task[bool] | None = None

    async def get(self, upload: Upload, key: bytes) -> Cached | None:
        if time.monotonic() < self._next_look:
            return None
        try:
            if not self._opened:
                async with self._looking:
                    await self._look()
            if not (self._opened and await self._opened[1].get(upload, key)):
                return None
            # The video may have been removed, and this be the upload that brings it back.
            self._catching_up = self._catching_up or asyncio.create_task(self._catch_up())
            is_current = await asyncio.shield(self._catching_up)
            return await self._opened[1].get(upload, key) if is_current else None
        except LibraryError as error:
            log.warning("%s; files are fetched whole", error)
            return None

    async def media(self, content: Content) -> Media | None:
        return await self._opened[1].media(content) if self._opened else None

    async def _catch_up(self) -> bool:
        """Whether the copy gets every outcome that there is now. Later callers ask afresh."""
        self._catching_up = None
        assert self._opened
        try:
            async with asyncio.timeout(CATCH_UP_S):
                end = (await self._broker.span(self._broker.partition("outcomes"))).stop
                while (await self._opened[0].setting("outcomes_offset") or 0) < end:
                    await asyncio.sleep(POLL_S)
        except (TimeoutError, KafkaError):
            self._next_look = time.monotonic() + LOOK_AGAIN_S
            return False
        return True

    async def _look(self) -> None:
        file = self._local.data / DATABASE
        if self._opened or time.monotonic() < self._next_look or not file.exists():
            return
        async with AsyncExitStack() as stack:
            database = await Database.open(file)
            stack.push_async_callback(database.aclose)
            if await database.setting("id") == self._local.opening.library:
                self._opened = database, FetchCache(database)
                self._closers.push_async_exit(stack.pop_all())
            else:
                self._next_look = time.monotonic() + LOOK_AGAIN_S
