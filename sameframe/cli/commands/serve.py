"""`serve`: the web pages and the HTTP API, in front of a library."""

import os
from typing import Annotated

from typer import Option, echo

from sameframe.cli.ending import run
from sameframe.cli.options import HOST, PORT, IngestOptions, Port
from sameframe.cli.services import run_server, work_then_exit


def serve(
    *,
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
    options: IngestOptions,
) -> None:
    """Serve the feed, the review desk and the HTTP API.

    Example: sameframe serve --port 8080
    """
    from sameframe.web.server import listen  # loads Litestar

    if token == "random":
        token = os.urandom(16).hex()
        echo(f"The token is {token}", err=True)
    with listen(host, port, token) as listener:
        server = run_server(options.open(), listener)
        if options.on_kafka:
            work_then_exit(server)
        else:
            run(server)
