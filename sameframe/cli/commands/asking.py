"""The commands that answer a question, and change nothing."""

from typing import Annotated

from typer import Argument, Option, Typer

from sameframe.cli.ending import run
from sameframe.cli.options import (
    DEFAULT_DATA,
    DEFAULT_PREFIX,
    AllowHosts,
    Broker,
    Data,
    Json,
    KafkaSettings,
    Model,
    Prefix,
    Tolerance,
)

commands = Typer()


@commands.command()
def compare(
    a: Annotated[str, Argument(help="The earlier one: a file or a URL.")],
    b: Annotated[str, Argument(help="The one that may be a copy of it.")],
    tolerance: Tolerance = None,
    allow_host: AllowHosts = None,
    model: Model = None,
    json: Json = False,
) -> None:
    """Explain how two pictures or videos are related.

    Example: sameframe compare original.jpg suspect.jpg
    """
    from sameframe.api.compare import compare_async
    from sameframe.cli.reports import show_pair

    dial, hosts = tolerance or "default", allow_host or ()
    pair = compare_async(a, b, tolerance=dial, model=model, allow_hosts=hosts, isolated=True)
    show_pair(run(pair), b, json)


@commands.command()
def find(
    file: Annotated[str, Argument(help="A picture or a video: a file or a URL.")],
    data: Data = DEFAULT_DATA,
    tolerance: Tolerance = None,
    allow_host: AllowHosts = None,
    json: Json = False,
) -> None:
    """List the stored videos that a file matches, adding nothing.

    Example: sameframe find still.png --tolerance search
    """
    from sameframe.api.library import AsyncLibrary
    from sameframe.cli.reports import show_found

    library = AsyncLibrary(data, allow_hosts=allow_host or (), create=False)
    run(show_found(library, file, tolerance, json))


@commands.command()
def verdicts(
    data: Data = DEFAULT_DATA,
    follow: Annotated[bool, Option("--follow", help="Go on printing new verdicts.")] = False,
    broker: Broker = None,
    prefix: Prefix = DEFAULT_PREFIX,
    kafka_settings: KafkaSettings = None,
    json: Json = False,
) -> None:
    """Print every video's current verdict.

    Example: sameframe verdicts --follow --json
    """
    if broker is not None:
        from sameframe.cli import kafka

        settings = kafka.connection(broker, prefix, kafka_settings)
        return run(kafka.show_verdicts(settings, follow, json))
    from sameframe.api.library import AsyncLibrary
    from sameframe.cli.reports import show_verdicts

    return run(show_verdicts(AsyncLibrary(data, create=False), follow, json))


@commands.command()
def status(
    data: Data = DEFAULT_DATA,
    broker: Broker = None,
    prefix: Prefix = DEFAULT_PREFIX,
    kafka_settings: KafkaSettings = None,
    json: Json = False,
) -> None:
    """Count the videos; with --broker, show each stage's lag.

    Example: sameframe status
    """
    if broker is not None:
        from sameframe.cli import kafka

        return run(kafka.show_status(kafka.connection(broker, prefix, kafka_settings), json))
    from sameframe.api.library import AsyncLibrary
    from sameframe.cli.reports import show_status

    return run(show_status(AsyncLibrary(data, create=False), json))
