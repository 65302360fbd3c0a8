"""Replace a file in one step."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO


def replace_file(file: Path, write: Callable[[BinaryIO], object]) -> None:
    """Readers see the old file or the new one, never a part. One writer at a time."""
    partial = file.with_suffix(".partial")
    try:
        with partial.open("wb") as out:
            write(out)
            out.flush()
            os.fsync(out.fileno())
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
