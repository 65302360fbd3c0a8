"""A worker: some or all of the roles, until it is told to stop or something fails."""

import asyncio
import gc
import logging
from collections.abc import Collection, Sequence
from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import dataclass
from pathlib import Path

from aiokafka.errors import KafkaError

from sameframe.agents.fingerprinter import Fingerprinter
from sameframe.fingerprint.model_file import BUILT_IN_MODEL, model_name
from sameframe.media.addresses import MediaRoot
from sameframe.pool.workers import Workers
from sameframe.schemas.errors import InputError
from sameframe.schemas.policy import Policy
from sameframe.streams.kafka.broker import Broker
from sameframe.streams.kafka.consumer import Consumer
from sameframe.streams.kafka.fingerprinter import FingerprinterStage, WriterFetchCache
from sameframe.streams.kafka.local import LocalState
from sameframe.streams.kafka.monitor import Metrics, monitor
from sameframe.streams.kafka.resolver import ResolverStage
from sameframe.streams.kafka.settings import Settings
from sameframe.streams.kafka.writer import WriterStage, render
from sameframe.streams.topology import (
    FINGERPRINTER,
    MATCHER,
    ORDERED_STAGES,
    RENDERER,
    RESOLVER,
    RETRIER,
    SHARDS,
    STAGES,
    WRITER,
    Stage,
)

ROLES = tuple(dict.fromkeys(stage.role for stage in STAGES))
RETRY_AFTER_S = (30, 300, 3600)
DRAIN_S = 20  # with the time to leave, within the 30 s that supervisors commonly give
STALLED_S = 3  # a stage that gets nowhere for this long is waiting for a worker that has gone
DRAIN_POLL_S = 0.05
# Jobs sent ahead to each process. Live batches are small, and a deep queue puts all on one core.
DEPTH = 2
UPLOADS_PAUSE_S = 0.035  # at 100 uploads a second on two cores, smaller batches cost more in queues
WRITER_PAUSE_S = 0.1  # no verdict waits for the writer

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class WorkerOptions:
    """What a worker runs, and with what. These are the options of `sameframe worker`."""

    data: Path
    roles: Collection[str] = ROLES
    shards: int | None = None
    partitions: int | None = None
    policy: Policy | None = None
    model: Path | None = None
    media_root: Path | None = None
    allow_hosts: Sequence[str] = ()
    retry_after_s: Sequence[float] = RETRY_AFTER_S
    monitor: str | None = None

    def __post_init__(self) -> None:
        for role in self.roles:
            if role not in ROLES:
                raise InputError(f"a role is one of {', '.join(ROLES)}; not {role!r}")

    @property
    def stages(self) -> list[Stage]:
        return [stage for stage in STAGES if stage.role in self.roles]


async def run_worker(settings: Settings, options: WorkerOptions, stop: asyncio.Event) -> None:
    media_root, metrics = MediaRoot(options.media_root), Metrics()
    async with AsyncExitStack() as stack:
        broker = await stack.enter_async_context(Broker.connect(settings))
        local = await _prepare(broker, options)
        consumers = await _consumers(stack, broker, metrics, local, media_root, options)
        if options.monitor:
            serving = monitor(options.monitor, broker, metrics, [*consumers.values()])
            log.info("serving /health and /metrics at %s", await stack.enter_async_context(serving))

        async def until_drained() -> None:
            await stop.wait()
            log.info("draining")
            with suppress(TimeoutError, KafkaError):
                async with asyncio.timeout(DRAIN_S):
                    await _drain(broker, consumers)

        gc.freeze()  # or each full collection walks every library's objects, and stalls all stages
        tasks = [asyncio.create_task(consumer.run()) for consumer in consumers.values()]
        tasks.append(asyncio.create_task(until_drained()))
        renderers = [asyncio.create_task(render(local.data))] if RENDERER in options.stages else []
        tasks += renderers
        try:
            [ended, *_], _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            stop.set()
            for task in tasks:
                task.cancel()
            await asyncio.gather(*(consumer.leave() for consumer in consumers.values()))
            await asyncio.gather(*renderers, return_exceptions=True)
        ended.result()


async def _prepare(broker: Broker, options: WorkerOptions) -> LocalState:
    if options.model:
        from sameframe.fingerprint.model import Model  # slow to import, and seldom needed

        Model(options.model)
    topics = broker.topics
    await topics.look()
    # Only the stages that use the shards' topics have a say in their number, so that the others
    # may start first.
    used = [topic for stage in options.stages for topic in stage.reads + stage.writes]
    shards = options.shards
    if not shards and any(topic.partitions == "per shard" for topic in used):
        shards = topics.counts.get(SHARDS.name, 1)
    await topics.prepare(shards, options.partitions)
    name = model_name(options.model or BUILT_IN_MODEL)
    return LocalState(options.data, await broker.open_library(name, options.policy))


async def _consumers(
    stack: AsyncExitStack,
    broker: Broker,
    metrics: Metrics,
    local: LocalState,
    media_root: MediaRoot,
    options: WorkerOptions,
) -> dict[Stage, Consumer]:
    """Each stage in its own consumer group, so that one's rebalance leaves the others alone."""
    stages, consumers = options.stages, []
    workers = await stack.enter_async_context(aclosing(Workers(depth=DEPTH)))
    if FINGERPRINTER in stages:
        model, cache = local.model(options.model), WriterFetchCache(broker, local, stack)
        fingerprinter = Fingerprinter(workers, model, allow_hosts=options.allow_hosts, cache=cache)
        stack.push_async_callback(fingerprinter.aclose)
        agents = FingerprinterStage(
            broker, metrics, fingerprinter, media_root, options.retry_after_s
        )
        consumers.append(Consumer(broker, FINGERPRINTER, agents.uploads, pause_s=UPLOADS_PAUSE_S))
        consumers.append(Consumer(broker, RETRIER, agents.retries))
    if MATCHER in stages:
        from sameframe.streams.kafka.matcher import MatcherStage  # no other role needs FAISS

        matcher = MatcherStage(broker, metrics, local, workers, local.model(options.model))
        consumers.append(Consumer(broker, MATCHER, matcher.agent))
    if RESOLVER in stages:
        consumers.append(Consumer(broker, RESOLVER, ResolverStage(broker, metrics, local).agent))
    if WRITER in stages:
        opened = WriterStage.open(broker, metrics, local, local.model(options.model))
        writer = await stack.enter_async_context(opened)
        consumers.append(
            Consumer(broker, WRITER, writer.agent, group=writer.group, pause_s=WRITER_PAUSE_S)
        )
    return {consumer.stage: consumer for consumer in consumers}


async def _drain(broker: Broker, consumers: dict[Stage, Consumer]) -> None:
    """Finishes the uploads in hand, then lets each later stage reach the end of its input."""
    if uploads := consumers.get(FINGERPRINTER):
        await uploads.finish()
    for stage in ORDERED_STAGES:
        if consumer := consumers.get(stage):
            async with asyncio.timeout(STALLED_S):
                end = await broker.end(broker.partition(stage.reads[0].name))
            await _wait_for_offset(consumer, end)


async def _wait_for_offset(consumer: Consumer, end: int) -> None:
    still_s, before = 0.0, None
    while still_s < STALLED_S:
        reached = [assignment.done for assignment in consumer.assignments.values()]
        if all(offset >= end for offset in reached):
            return
        still_s = still_s + DRAIN_POLL_S if reached == before else 0
        before = reached
        await asyncio.sleep(DRAIN_POLL_S)
