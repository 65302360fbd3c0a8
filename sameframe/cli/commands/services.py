"""The commands that run a server or a worker, and the one that reshards the workers."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer, echo

from sameframe.cli.ending import run
from sameframe.cli.options import (
    DEFAULT_DATA,
    DEFAULT_PREFIX,
    HOST,
    PORT,
    AllowHosts,
    Broker,
    Data,
    KafkaSettings,
    Model,
    NeededBroker,
    NewTolerance,
    Port,
    Prefix,
)

commands = Typer()


@commands.command()
def serve(
    data: Data = DEFAULT_DATA,
    host: Annotated[
        str, Option("--host", metavar="ADDRESS", help="Any but loopback needs a token.")
    ] = HOST,
    port: Port = PORT,
    token: Annotated[
        str | None,
        Option(
            "--token",
            envvar="SAMEFRAME_TOKEN",
            metavar="TEXT",
            help="Every request must show it; `random` makes one. Also SAMEFRAME_TOKEN.",
        ),
    ] = None,
    tolerance: NewTolerance = None,
    allow_host: AllowHosts = None,
    model: Model = None,
    broker: Broker = None,
    prefix: Prefix = DEFAULT_PREFIX,
    kafka_settings: KafkaSettings = None,
) -> None:
    """Serve the feed, the review desk and the HTTP API.

    Example: sameframe serve --port 8080
    """
    from sameframe.api.service import Service
    from sameframe.cli.serve import run_server
    from sameframe.web.server import listen

    if token == "random":
        echo(f"The token is {(token := os.urandom(16).hex())}", err=True)
    hosts = allow_host or ()
    with listen(host, port, token) as listener:
        from sameframe.api.library import AsyncLibrary

        service = Service(
            AsyncLibrary(
                data,
                broker=broker,
                prefix=prefix,
                kafka_settings=kafka_settings,
                tolerance=tolerance,
                model=model,
                allow_hosts=hosts,
            )
        )
        if broker is None:
            run(run_server(service, listener, hosts))
            return
        from sameframe.cli import kafka

        kafka.work_then_exit(run_server(service, listener, hosts))


@commands.command()
def worker(
    broker: NeededBroker,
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
    prefix: Prefix = DEFAULT_PREFIX,
    kafka_settings: KafkaSettings = None,
) -> None:
    """Judge the uploads on a Kafka topic, with any other workers.

    Example: sameframe worker --broker localhost:9092 --shards 4
    """
    from sameframe.cli import kafka
    from sameframe.schemas.policy import policy_for
    from sameframe.streams.kafka.worker import RETRY_AFTER_S, ROLES, WorkerOptions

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
    kafka.work(kafka.connection(broker, prefix, kafka_settings), options)


@commands.command()
def reshard(
    shards: Annotated[int, Argument(metavar="S", min=1, help="The new number of shards.")],
    broker: NeededBroker,
    prefix: Prefix = DEFAULT_PREFIX,
    kafka_settings: KafkaSettings = None,
) -> None:
    """Change the number of shards, while the workers are stopped.

    Example: sameframe reshard 8 --broker localhost:9092
    """
    from sameframe.cli import kafka

    run(kafka.change_shards(kafka.connection(broker, prefix, kafka_settings), shards))
