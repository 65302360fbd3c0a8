"""Running a server or a worker: its log, and how its process ends."""

import asyncio
import logging
import os
import signal
import sys
import traceback
import webbrowser
from collections.abc import Callable, Coroutine
from threading import Thread
from typing import TYPE_CHECKING, NoReturn

from typer import echo

from sameframe.cli.ending import FORESEEN, report
from sameframe.cli.spool import flush_briefly, spooled_log
from sameframe.schemas.credentials import redacted

if TYPE_CHECKING:
    from sameframe.api.library import AsyncLibrary
    from sameframe.web.server import Listener

REPEAT_S = 30  # before aiokafka may log the same line again


async def run_server(
    library: "AsyncLibrary",
    listener: "Listener",
    *,
    browse: bool = False,
) -> None:
    from sameframe.api.service import Service
    from sameframe.web.server import serve  # loads Litestar

    def ready(stop: Callable[[], object]) -> None:
        on_stop_signal(stop)
        echo(f"Serving on {listener.url}  (Ctrl-C stops it)", err=True)
        # Without a display, it would start a text browser in this very terminal.
        if browse and (sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & {*os.environ}):
            Thread(target=webbrowser.open, args=[listener.url], daemon=True).start()

    with spooled_log():
        start_logging()
        await serve(Service(library), listener, ready)


def work_then_exit(job: Coroutine[None, None, None]) -> NoReturn:
    """For a job that runs Faust, whose threads would keep the process from ending."""

    async def run() -> NoReturn:
        try:
            await job
        except FORESEEN as error:
            exit_now(report(error))
        except BaseException:
            sys.stderr.write(redacted(traceback.format_exc()))
            exit_now(1)
        exit_now(0)

    with spooled_log():
        start_logging().addFilter(_RepeatFilter())
        logging.getLogger("sameframe").setLevel(logging.INFO)
        asyncio.run(run())


def exit_now(code: int) -> NoReturn:
    """Ends the process without waiting for its threads."""
    flush_briefly()
    os._exit(code)


def start_logging() -> logging.Handler:
    """A service's log, on standard error. Other libraries' lines and tracebacks are masked too."""
    handler = logging.StreamHandler()
    handler.setFormatter(_RedactingFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler])
    return handler


class _RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redacted(super().format(record))


class _RepeatFilter(logging.Filter):
    """Through an outage, aiokafka repeats itself ten times a second for each connection."""

    def __init__(self) -> None:
        super().__init__()
        self._logged_at: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith("aiokafka"):
            return True
        line = record.pathname, record.lineno
        if record.created - self._logged_at.get(line, 0) < REPEAT_S:
            return False
        self._logged_at[line] = record.created
        return True


def on_stop_signal(stop: Callable[[], object]) -> None:
    """Calls it on the running loop, at each SIGTERM and Ctrl-C."""
    loop = asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        try:
            loop.add_signal_handler(number, stop)
        except NotImplementedError:  # on Windows, whose loop wakes for a signal by itself
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop))
