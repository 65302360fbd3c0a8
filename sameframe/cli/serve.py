"""`serve` and `channels`."""

import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer, echo

from sameframe.cli.history import desk_for
from sameframe.cli.options import (
    DEFAULT_DATA,
    DEFAULT_PREFIX,
    AllowHosts,
    Broker,
    Data,
    Json,
    KafkaSettings,
    Model,
    NewTolerance,
    Prefix,
    run,
)

if TYPE_CHECKING:
    from sameframe.api.served import Served
    from sameframe.web.server import Listener

commands = Typer()

HOST, PORT = "127.0.0.1", 8377
Port = Annotated[int, Option(metavar="N", min=0, max=65535, help="0 picks a free one.")]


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
    from sameframe.api.served import Served
    from sameframe.web.server import listen

    if token == "random":
        echo(f"The token is {(token := os.urandom(16).hex())}", err=True)
    hosts = allow_host or ()
    with listen(host, port, token) as listener:
        if broker is None:
            library = Served(data, tolerance=tolerance, model=model, allow_hosts=hosts)
            run(run_server(library, listener, hosts))
            return
        from sameframe.api.kafka_served import ROLES, KafkaServed
        from sameframe.cli import kafka
        from sameframe.schemas.policy import policy_for
        from sameframe.streams.kafka.worker import WorkerOptions

        policy = None if tolerance is None else policy_for(tolerance)
        own = WorkerOptions(data=data, roles=ROLES, policy=policy, model=model, allow_hosts=hosts)
        library = KafkaServed(kafka.connection(broker, prefix, kafka_settings), own)
        kafka.work_then_exit(run_server(library, listener, hosts))


@commands.command()
def channels(
    clear: Annotated[
        str | None, Option(metavar="CHANNEL", help="Forgive its copies so far.")
    ] = None,
    data: Data = DEFAULT_DATA,
    broker: Broker = None,
    prefix: Prefix = DEFAULT_PREFIX,
    kafka_settings: KafkaSettings = None,
    json: Json = False,
) -> None:
    """List the channels that are flagged as spam, or clear a flag.

    Example: sameframe channels --clear UC123
    """
    from sameframe.cli.output import plain, print_json

    async def work() -> None:
        async with desk_for(data, broker, prefix, kafka_settings) as library:
            if clear is not None:
                await library.clear_flag(clear)
                return echo(f"{plain(clear)} is no longer flagged.", err=True)
            flagged = await library.flagged_channels()
        for channel in flagged:
            if json:
                print_json(channel)
                continue
            floods = ", ".join(f"{f.copies:,} copies of {f.cluster_id}" for f in channel.floods)
            echo(plain(f"spam  {channel.channel_id}  {floods}"))
        return None if flagged else echo("No channel is flagged.", err=True)

    run(work())


async def run_server(
    library: "Served", listener: "Listener", allow_hosts: Sequence[str], *, browse: bool = False
) -> None:
    import logging
    import webbrowser
    from threading import Thread

    from sameframe.web import server

    def ready() -> None:
        echo(f"Serving on {listener.url}  (Ctrl-C stops it)", err=True)
        # Without a display, it would start a text browser in this very terminal.
        if browse and (sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & {*os.environ}):
            Thread(target=webbrowser.open, args=[listener.url], daemon=True).start()

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    await server.serve(library, listener, allow_hosts, ready)
