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
from sameframe.media.media_root import MediaRoot
from sameframe.pool.workers import Workers
from sameframe.schemas.errors import InputError
from sameframe.schemas.policy import Policy
from sameframe.streams.kafka.broker import Broker
from sameframe.streams.kafka.fingerprinting import Fingerprinting
from sameframe.streams.kafka.local import LocalState
from sameframe.streams.kafka.member import Member
from sameframe.streams.kafka.metrics import Metrics
from sameframe.streams.kafka.monitor import monitor
from sameframe.streams.kafka.rendering import render
from sameframe.streams.kafka.resolving import Resolving
from sameframe.streams.kafka.revisiting import WritersCopy
from sameframe.streams.kafka.settings import Settings
from sameframe.streams.kafka.writing import Writing

ROLES = ("fingerprinter", "matcher", "resolver", "writer", "renderer")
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


async def run_worker(settings: Settings, options: WorkerOptions, stop: asyncio.Event) -> None:
    media_root, metrics = MediaRoot(options.media_root), Metrics()
    async with AsyncExitStack() as stack:
        broker = await stack.enter_async_context(Broker.connect(settings))
        local = await _prepare(broker, options)
        members = await _members(stack, broker, metrics, local, media_root, options)
        if options.monitor:
            serving = monitor(options.monitor, broker, metrics, [*members.values()])
            log.info("serving /health and /metrics at %s", await stack.enter_async_context(serving))

        async def until_drained() -> None:
            await stop.wait()
            log.info("draining")
            with suppress(TimeoutError, KafkaError):
                async with asyncio.timeout(DRAIN_S):
                    await _drain(broker, members)

        gc.freeze()  # or each full collection walks every library's objects, and stalls all stages
        tasks = [asyncio.create_task(member.run()) for member in members.values()]
        tasks.append(asyncio.create_task(until_drained()))
        renderers = [asyncio.create_task(render(local.data))] if "renderer" in options.roles else []
        tasks += renderers
        try:
            [ended, *_], _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            stop.set()
            for task in tasks:
                task.cancel()
            await asyncio.gather(*(member.leave() for member in members.values()))
            await asyncio.gather(*renderers, return_exceptions=True)
        try:
            ended.result()
        except ExceptionGroup as errors:  # uploads in hand fail together, for one cause
            raise errors.exceptions[0] from None


async def _prepare(broker: Broker, options: WorkerOptions) -> LocalState:
    if options.model:
        from sameframe.fingerprint.model import Model  # slow to import, and seldom needed

        Model(options.model)
    topics = broker.topics
    await topics.look()
    # Only these roles have a say in the number of shards, so the others may start first.
    sharded = options.shards or {"matcher", "resolver"} & {*options.roles}
    shards = options.shards or topics.counts.get("shards", 1) if sharded else None
    await topics.prepare(shards, options.partitions)
    name = model_name(options.model or BUILT_IN_MODEL)
    return LocalState(options.data, await broker.open_library(name, options.policy))


async def _members(
    stack: AsyncExitStack,
    broker: Broker,
    metrics: Metrics,
    local: LocalState,
    media_root: MediaRoot,
    options: WorkerOptions,
) -> dict[str, Member]:
    """Each stage in its own consumer group, so that one's rebalance leaves the others alone."""
    settings, names, members = broker.settings, broker.topics, {}
    workers = await stack.enter_async_context(aclosing(Workers(depth=DEPTH)))
    if "fingerprinter" in options.roles:
        model, cache = local.model(options.model), WritersCopy(broker, local, stack)
        agent = Fingerprinter(workers, model, allow_hosts=options.allow_hosts, cache=cache)
        stack.push_async_callback(agent.aclose)
        first = Fingerprinting(broker, metrics, agent, media_root, options.retry_after_s)
        members["uploads"] = Member(
            settings,
            names["fingerprinter"],
            names["uploads"],
            first.uploads,
            pause_s=UPLOADS_PAUSE_S,
        )
        members["retries"] = Member(settings, names["retries"], names["retries"], first.retries)
    if "matcher" in options.roles:
        from sameframe.streams.kafka.matching import Matching  # no other role needs FAISS

        matching = Matching(broker, metrics, local, workers, local.model(options.model))
        members["shards"] = Member(
            settings, names["matcher"], names["shards"], matching.run, commits=False
        )
    if "resolver" in options.roles:
        resolving = Resolving(broker, metrics, local)
        members["ledger"] = Member(settings, names["resolver"], names["ledger"], resolving.run)
    if "writer" in options.roles:
        opened = Writing.open(broker, metrics, local, local.model(options.model))
        writing = await stack.enter_async_context(opened)
        members["outcomes"] = Member(
            settings, writing.group, names["outcomes"], writing.run, pause_s=WRITER_PAUSE_S
        )
    return members


async def _drain(broker: Broker, members: dict[str, Member]) -> None:
    """Finishes the uploads in hand, then lets each later stage reach the end of its input."""
    if uploads := members.get("uploads"):
        await uploads.finish()
    for kind, source in (("shards", "ledger"), ("ledger", "ledger"), ("outcomes", "outcomes")):
        if member := members.get(kind):
            async with asyncio.timeout(STALLED_S):
                end = await broker.end(broker.partition(source))
            await _reach(member, end)


async def _reach(member: Member, end: int) -> None:
    still_s, before = 0.0, None
    while still_s < STALLED_S and any(claim.done < end for claim in member.claims.values()):
        await asyncio.sleep(DRAIN_POLL_S)
        reached = [claim.done for claim in member.claims.values()]
        still_s, before = still_s + DRAIN_POLL_S if reached == before else 0, reached
