"""Local picture files."""

import stat
from pathlib import Path

from sameframe.media.limits import MAX_PICTURE_BYTES, TOO_LARGE
from sameframe.schemas.errors import FetchError


def read_file(file: Path) -> bytes:
    try:
        status = file.stat()
        if not stat.S_ISREG(status.st_mode):  # reading a pipe or a device might never end
            raise FetchError(f"{file.name} is not a regular file")
        if status.st_size > MAX_PICTURE_BYTES:
            raise FetchError(TOO_LARGE)
        return file.read_bytes()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise FetchError(f"cannot read {file}: {cause}") from None
