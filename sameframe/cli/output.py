"""Writing to the terminal, and to files that a user named.

Ids and titles come from strangers, so they stay plain text.
"""

import os
import sys
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import msgspec
from typer import echo, style

from sameframe.cli.spool import spooled_output
from sameframe.schemas.credentials import redacted
from sameframe.schemas.errors import InputError
from sameframe.schemas.verdict import Verdict

COLOURS = {
    "unique": "green",
    "duplicate": "red",
    "related": "yellow",
    "failed": "magenta",
    "blocked": "red",
}
# Control characters would let an id move the cursor, retitle the window, or forge a line.
ESCAPED = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}


def plain(text: object) -> str:
    encoding = sys.stdout.encoding or "utf-8"  # a progress bar's stand-in has none
    return str(text).translate(ESCAPED).encode(encoding, "backslashreplace").decode(encoding)


def badge(word: str) -> str:
    """A status or a relation, padded for a column."""
    return style(f"{word:<9}", fg=COLOURS.get(word))


def print_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")
    sys.stdout.buffer.flush()


def print_verdict(verdict: Verdict, as_json: bool) -> None:
    if as_json:
        print_json(verdict)
    else:
        echo(
            f"{badge(verdict.status)}  {plain(verdict.video_id)}  {plain(verdict.reason)}",
            file=sys.stdout,
        )


def print_revisions(revisions: list[Verdict], as_json: bool) -> None:
    for verdict in revisions:
        print_verdict(verdict, as_json)
    echo(f"{counted(len(revisions), 'verdict')} revised.", err=True)


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def print_error(error: Exception) -> None:
    echo(f"{style('error:', fg='red')} {plain(redacted(str(error)))}", file=sys.stderr)


@contextmanager
def progress_bar(
    sizes: Iterable[int | None], as_json: bool
) -> Iterator[Callable[[Counter[str]], None]]:
    """Gives a function that shows the count of verdicts by status, if there is a terminal.

    `sizes` has each source's number of uploads, where it is known. It is read only for a terminal.
    """
    if not sys.stderr.isatty() or (as_json and sys.stdout.isatty()):
        yield lambda _: None
        return
    from rich.console import Console  # slow to import
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    console = Console(stderr=True, soft_wrap=True)
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        sizes = list(sizes)
        task = bar.add_task("starting", total=None if None in sizes else sum(filter(None, sizes)))
        yield lambda counts: bar.update(
            task, completed=counts.total(), description=f"{counts['duplicate']:,} duplicates"
        )


@contextmanager
def output_file(file: Path | None, overwrite: bool) -> Iterator[BinaryIO]:
    """Standard output, or a file that appears only when it is whole."""
    if file is None:
        with spooled_output():
            yield sys.stdout.buffer
        return
    if os.path.lexists(file) and not (overwrite and file.is_file() and not file.is_symlink()):
        advice = ", or --overwrite" if file.is_file() and not file.is_symlink() else ""
        raise InputError(f"{file} exists; give another name{advice}")
    partial = file.with_name(f".sameframe-{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("xb") as out:
            try:
                yield out
                out.close()
                partial.replace(file)
            finally:
                with suppress(OSError):
                    out.close()  # Windows cannot delete an open file
                partial.unlink(missing_ok=True)
    except BrokenPipeError:  # of standard output
        raise
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from None
