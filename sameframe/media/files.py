"""Local files."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sameframe.media.limits import too_large
from sameframe.media.open_files import cause_of
from sameframe.schemas.errors import FetchError


def checked_file(file: Path, most_bytes: int) -> Path:
    """The file, once it is known to be regular, readable and not too large."""
    with _checking(file, most_bytes), open(file, "rb", buffering=0):
        return file


def read_file(file: Path, most_bytes: int) -> bytes:
    with _checking(file, most_bytes), open(file, "rb", buffering=0) as opened:
        return opened.readall()


@contextmanager
def _checking(file: Path, most_bytes: int) -> Iterator[None]:
    try:
        status = os.stat(file)
        if not stat.S_ISREG(status.st_mode):  # reading a pipe or a device might never end
            raise FetchError(f"{file.name} is not a regular file")
        if status.st_size > most_bytes:
            raise FetchError(too_large(most_bytes))
        yield
    except (OSError, ValueError) as error:
        cause = cause_of(error) if isinstance(error, OSError) else error
        raise FetchError(f"cannot read {file}: {cause}") from None
