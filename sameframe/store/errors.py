"""What is wrong with a library's files, in words that say what to do about it."""

import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from sameframe.media import open_files
from sameframe.schemas.errors import LibraryError

Record = TypeVar("Record")

RESTORE = "restore the library from a backup, or delete a Kafka worker's folder to have it rebuilt"
IS_READ_ONLY = "the library is read-only"
FULL_BYTES = 1 << 20  # SQLite reports a disk this full as any of several errors
OPENED_AT_ONCE = 8  # more than SQLite lets go of, when it fails to open a database
READ_ONLY = sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN
UNWRITABLE = *READ_ONLY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR


def kind_of(error: BaseException | None) -> int:
    """SQLite's primary result code, or 0."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def explained(file: Path, error: Exception) -> LibraryError:
    kind, cause = kind_of(error), str(error)
    # Python itself reports text that is not UTF-8, with no code.
    if kind in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or "decode" in cause:
        return LibraryError(f"{file} is damaged ({cause:.80}); {RESTORE}")
    if kind == sqlite3.SQLITE_BUSY:
        cause = "another program keeps it locked; try again when that has finished"
    elif "fts5 file format" in cause:  # FTS5's secure-delete, which `titles.py` turns on
        cause = (
            "its title index needs SQLite 3.42 or later; use a newer Python, "
            "or copy the library with `sameframe rebuild --into DIR`"
        )
    elif kind in UNWRITABLE:
        unknown = f"{cause}; check the disk's room, quota and health"
        cause = _why_unwritable(file) or (
            IS_READ_ONLY if kind == sqlite3.SQLITE_READONLY else unknown
        )
    return LibraryError(f"cannot use {file}: {cause}")


def _why_unwritable(file: Path) -> str | None:
    if not open_files.can_open(OPENED_AT_ONCE):
        return open_files.OUT_OF_FILES
    if any(path.exists() and not os.access(path, os.W_OK) for path in (file, file.parent)):
        return IS_READ_ONLY
    with suppress(OSError):
        if shutil.disk_usage(file.parent).free < FULL_BYTES:
            return "the disk is full; make room, and run it again"
    return None


@contextmanager
def keeping(folder: Path) -> Iterator[None]:
    """For work on a library's other files."""
    try:
        yield
    except OSError as error:
        cause = open_files.cause_of(error)
        raise LibraryError(f"cannot keep a library in {folder}: {cause}") from None


class Stored(Generic[Record]):
    """SQLite does not notice damage inside a value. The decoder of that value does."""

    def __init__(self, decode: Callable[[Any], Record]) -> None:
        self._decode = decode

    def decode(self, value: Any) -> Record:
        try:
            return self._decode(value)
        except (msgspec.DecodeError, ValueError, TypeError) as error:
            raise damaged_record(error) from None


def damaged_record(cause: object) -> LibraryError:
    return LibraryError(
        f"a record in the library is damaged, or is from a later release ({cause}); "
        f"upgrade sameframe, or {RESTORE}"
    )
