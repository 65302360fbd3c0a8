"""`worker`: run stages of the pipeline on Kafka."""

import asyncio
import threading
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sameframe.cli.options import (
    DEFAULT_DATA,
    AllowHosts,
    Data,
    Model,
    NewTolerance,
    RequiredKafkaOptions,
)
from sameframe.cli.services import exit_now, on_stop_signal, work_then_exit
from sameframe.schemas.policy import policy_for

LEAVE_S = 8  # after draining; Faust's threads can wait for ever for a broker that is down


def worker(
    *,
    kafka: RequiredKafkaOptions,
    roles: Annotated[
        list[str] | None,
        Argument(
            metavar="[ROLE]...",
            help="fingerprinter, matcher, resolver, writer, renderer. Default: all.",
        ),
    ] = None,
    data: Data = DEFAULT_DATA,
    shards: Annotated[
        int | None, Option(metavar="S", min=1, help="For a new library; 1 unless given.")
    ] = None,
    partitions: Annotated[
        int | None, Option(metavar="N", min=1, help="The upload topic gets at least this many.")
    ] = None,
    media_root: Annotated[
        Path | None, Option(metavar="DIR", help="Uploads may name local files under this folder.")
    ] = None,
    allow_host: AllowHosts = None,
    retry_after: Annotated[
        list[float] | None,
        Option(
            metavar="SECONDS",
            min=0,
            max=7 * 86_400,
            help="The wait before each retry of a fetch. Repeatable.",
        ),
    ] = None,
    monitor: Annotated[
        str | None, Option(metavar="[HOST:]PORT", help="Serve /health and /metrics here.")
    ] = None,
    tolerance: NewTolerance = None,
    model: Model = None,
) -> None:
    """Judge the uploads on a Kafka topic, with any other workers.

    Example: sameframe worker --broker localhost:9092 --shards 4
    """
    from sameframe.streams.kafka.worker import (  # loads Faust
        DRAIN_S,
        RETRY_AFTER_S,
        ROLES,
        WorkerOptions,
        run_worker,
    )

    options = WorkerOptions(
        data=data,
        roles=roles or ROLES,
        shards=shards,
        partitions=partitions,
        policy=None if tolerance is None else policy_for(tolerance),
        model=model,
        media_root=media_root,
        allow_hosts=allow_host or (),
        retry_after_s=retry_after or RETRY_AFTER_S,
        monitor=monitor,
    )
    settings = kafka.settings()

    async def work() -> None:
        """The first SIGTERM or Ctrl-C drains, and a second ends it at once."""
        stop = asyncio.Event()
        on_stop_signal(lambda: exit_now(1) if stop.is_set() else stop.set())

        async def enforce_deadline() -> None:
            await stop.wait()  # which a worker that fails sets too
            threading.Timer(DRAIN_S + LEAVE_S, exit_now, [1]).start()

        deadline = asyncio.create_task(enforce_deadline())
        await run_worker(settings, options, stop)
        deadline.cancel()

    work_then_exit(work())
