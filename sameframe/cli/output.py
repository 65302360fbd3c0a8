"""Writing to the terminal. Ids and titles come from strangers, and stay plain text."""

import logging
import sys

import msgspec
from typer import echo, style

from sameframe.schemas.credentials import redacted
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


def complain(error: Exception) -> None:
    echo(f"{style('error:', fg='red')} {plain(redacted(str(error)))}", file=sys.stderr)


class _RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redacted(super().format(record))


def start_logging() -> logging.Handler:
    """A service's log, on standard error. Other libraries' lines and tracebacks are masked too."""
    handler = logging.StreamHandler()
    handler.setFormatter(_RedactingFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler])
    return handler
