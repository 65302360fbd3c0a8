"""`ingest`: read the sources, judge their uploads, and sum up."""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing, nullcontext, suppress
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, echo

from sameframe.cli.ending import run
from sameframe.cli.options import (
    IngestOptions,
    Json,
    ReadingOptions,
)
from sameframe.cli.output import (
    plain,
    print_error,
    print_json,
    print_verdict,
    progress_bar,
)
from sameframe.cli.spool import room, spooled_output
from sameframe.schemas.chart import Chart
from sameframe.schemas.errors import InputError
from sameframe.schemas.upload import Upload
from sameframe.sources.columns import Read, Reading
from sameframe.sources.files import Checked, check_source, count_uploads, is_folder, read_sources

if TYPE_CHECKING:
    from sameframe.api.library import AsyncLibrary


READ_AHEAD = 256


def ingest(
    *,
    sources: Annotated[
        list[str],
        Argument(metavar="SOURCE...", help="Media, folders, JSON, CSV, SQLite, or - for stdin."),
    ],
    watch: Annotated[bool, Option("--watch", help="Go on reading the folders' new files.")] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the uploads as read; fetch and keep nothing.")
    ] = False,
    reading_options: ReadingOptions,
    options: IngestOptions,
    json: Json = False,
) -> None:
    """Judge uploads, and keep them in the library.

    Example: sameframe ingest uploads.jsonl --json
    """
    reading = reading_options.reading()
    if dry_run:
        rejected = _print_uploads(sources, reading, watch)
    else:
        options.warn_if_hosts_are_ignored()
        rejected = run(_judge_uploads(options.open(), sources, reading, watch, json))
    if rejected:
        raise Exit(1)


async def _judge_uploads(
    library: "AsyncLibrary", sources: Sequence[str], reading: Reading, watch: bool, as_json: bool
) -> int:
    """Returns how many lines were rejected."""
    reads, counts, started = _reads(sources, reading, watch), Counter[str](), time.monotonic()

    async def events() -> AsyncGenerator[Upload | Chart, None]:
        async for read in _in_background(reads):
            if isinstance(read, InputError):
                counts["rejected"] += 1
                print_error(read)
                await room()
            else:
                yield read

    # Ctrl-C is how a watch ends.
    with suppress(asyncio.CancelledError) if watch else nullcontext(), spooled_output():
        async with library, aclosing(library.ingest(Checked(events()))) as verdicts:
            with progress_bar([None] if watch else map(count_uploads, sources), as_json) as show:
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


def _print_uploads(sources: Sequence[str], reading: Reading, watch: bool) -> int:
    """Prints them as JSON Lines. Returns how many lines were rejected."""
    total = rejected = 0
    with suppress(KeyboardInterrupt) if watch else nullcontext():
        for read in _reads(sources, reading, watch):
            if isinstance(read, InputError):
                rejected += 1
                print_error(read)
            else:
                if isinstance(read, Upload):
                    total += 1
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
            for read in reads:
                if not put(read):
                    break
        except Exception as error:  # or half a file would pass for all of it
            crashes.append(error)
        put(None)

    threading.Thread(target=read_all, daemon=True).start()
    while (read := await queue.get()) is not None:
        slots.release()
        yield read
    if crashes:
        raise crashes[0]
