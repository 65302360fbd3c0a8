"""Make a file that is closed to other users, and replace a file in one step."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

PRIVATE, PUBLIC = 0o600, 0o666  # the umask narrows either


def create_private(file: Path) -> None:
    """An empty file for its owner alone. One that exists is not even opened, since closing it
    would drop the locks that SQLite holds on it in this process.
    """
    with suppress(FileExistsError):
        Path(os.path.realpath(file)).touch(PRIVATE, exist_ok=False)


def replace_file(file: Path, write: Callable[[BinaryIO], object], *, private: bool = False) -> None:
    """Readers see the old file or the new one, never a part. One writer at a time.

    A `private` file is its owner's alone when it is new, and afterwards keeps the mode it has.
    """
    partial, mode = file.with_suffix(".partial"), PRIVATE if private else PUBLIC
    partial.unlink(missing_ok=True)  # one that a crash left has its own mode
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as out:
            write(out)
            out.flush()
            os.fsync(out.fileno())
        if private:
            with suppress(OSError):  # it is new, or the file system has no modes
                shutil.copymode(file, partial)
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
