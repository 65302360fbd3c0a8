"""Writing a file that a user named."""

import os
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from sameframe.cli.spool import spooled_output
from sameframe.schemas.errors import InputError


@contextmanager
def saved(file: Path | None, overwrite: bool) -> Iterator[BinaryIO]:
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
