"""`ingest`: read the sources, show progress, and sum up."""

import asyncio
import sys
import threading
import time
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager, nullcontext, suppress
from typing import Any, Protocol

from typer import echo

from sameframe.cli.output import complain, plain, print_json, print_verdict
from sameframe.cli.spool import room, spooled_output
from sameframe.schemas.chart import Chart
from sameframe.schemas.errors import InputError
from sameframe.schemas.upload import Upload
from sameframe.schemas.verdict import Verdict
from sameframe.sources.files import check_source, count_uploads, is_folder, read_sources
from sameframe.sources.given import Checked
from sameframe.sources.reading import Read, Reading

READ_AHEAD = 256


class Judge(Protocol):
    """A library in a folder, or on Kafka."""

    async def __aenter__(self) -> object: ...
    async def __aexit__(self, *failure: Any) -> None: ...
    def ingest(self, uploads: Checked) -> AsyncGenerator[Verdict, None]: ...


async def run_ingest(
    library: Judge, sources: Sequence[str], reading: Reading, watch: bool, as_json: bool
) -> int:
    """Returns how many lines were rejected."""
    reads, counts, started = _reads(sources, reading, watch), Counter[str](), time.monotonic()

    async def events() -> AsyncGenerator[Upload | Chart, None]:
        async for read in _in_background(reads):
            if isinstance(read, InputError):
                counts["rejected"] += 1
                complain(read)
                await room()
            else:
                yield read

    # Ctrl-C is how a watch ends.
    with suppress(asyncio.CancelledError) if watch else nullcontext(), spooled_output():
        async with library, aclosing(library.ingest(Checked(events()))) as verdicts:
            with progress(sources, watch, as_json) as show:
                async for verdict in verdicts:
                    counts[verdict.status] += 1
                    print_verdict(verdict, as_json)
                    show(counts)
                    await room()

    rejected, seconds = counts.pop("rejected", 0), time.monotonic() - started
    total = counts.total()
    kinds = ", ".join(f"{counts[k]:,} {k}" for k in ("unique", "related", "duplicate", "failed"))
    bad = f"; {rejected:,} rejected" if rejected else ""
    pace = f"{seconds:.1f} s ({total / seconds:,.0f}/s)"
    with spooled_output():  # so that Ctrl-C ends it here too, if nobody reads
        echo(f"{total:,} uploads in {pace}: {kinds}{bad}", err=True)
    return rejected


def show_uploads(sources: Sequence[str], reading: Reading, watch: bool) -> int:
    """Prints them as JSON Lines. Returns how many lines were rejected."""
    total = rejected = 0
    with suppress(KeyboardInterrupt) if watch else nullcontext():
        for read in _reads(sources, reading, watch):
            if isinstance(read, InputError):
                rejected += 1
                complain(read)
            else:
                total += isinstance(read, Upload)
                print_json(read)
    echo(f"{total:,} uploads read and {rejected:,} rejected; none was judged", err=True)
    return rejected


def _reads(sources: Sequence[str], reading: Reading, watch: bool) -> Iterator[Read]:
    for source in sources:
        check_source(source)
    if watch:
        if not (folders := [*filter(is_folder, sources)]):
            raise InputError("--watch needs a folder among the sources")
        echo(f"Watching {plain(', '.join(folders))}  (Ctrl-C stops it)", err=True)
    return read_sources(sources, reading, watch=watch)


async def _in_background(reads: Iterator[Read]) -> AsyncGenerator[Read, None]:
    """A pipe may block for ever, so a thread reads it: one that cannot hold up the exit."""
    loop, queue = asyncio.get_running_loop(), asyncio.Queue[Read | None]()
    slots, crashes = threading.Semaphore(READ_AHEAD), list[Exception]()

    def put(read: Read | None) -> bool:
        slots.acquire()
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(queue.put_nowait, read)
        return not loop.is_closed()

    def read_all() -> None:
        try:
            all(map(put, reads))
        except Exception as error:  # or half a file would pass for all of it
            crashes.append(error)
        put(None)

    threading.Thread(target=read_all, daemon=True).start()
    while (read := await queue.get()) is not None:
        slots.release()
        yield read
    if crashes:
        raise crashes[0]


@contextmanager
def progress(
    sources: Sequence[str], watch: bool, as_json: bool
) -> Iterator[Callable[[Counter[str]], None]]:
    if not sys.stderr.isatty() or (as_json and sys.stdout.isatty()):
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    console = Console(stderr=True, soft_wrap=True)
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        sizes = [None if watch else count_uploads(source) for source in sources]
        task = bar.add_task("starting", total=None if None in sizes else sum(filter(None, sizes)))
        yield lambda counts: bar.update(
            task, completed=counts.total(), description=f"{counts['duplicate']:,} duplicates"
        )
