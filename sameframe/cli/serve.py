"""`serve`: run the server, and say where it is."""

import os
import sys
import webbrowser
from collections.abc import Sequence
from threading import Thread

from typer import echo

from sameframe.api.service import Service
from sameframe.cli.output import start_logging
from sameframe.cli.spool import spooled_log
from sameframe.web.server import Listener, serve


async def run_server(
    library: Service, listener: Listener, allow_hosts: Sequence[str], *, browse: bool = False
) -> None:
    def ready() -> None:
        echo(f"Serving on {listener.url}  (Ctrl-C stops it)", err=True)
        # Without a display, it would start a text browser in this very terminal.
        if browse and (sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & {*os.environ}):
            Thread(target=webbrowser.open, args=[listener.url], daemon=True).start()

    with spooled_log():
        start_logging()
        await serve(library, listener, allow_hosts, ready)
