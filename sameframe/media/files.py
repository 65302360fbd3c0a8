"""Local files: those that uploads name, and temporary ones for downloads.

A temporary file is locked while it is in use. The system drops a lock when its process ends,
however it ends, so a later process can tell which ones to delete.
"""

import errno
import os
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from sameframe.media.limits import too_large
from sameframe.media.open_files import cause_of
from sameframe.schemas.causes import FailureCause
from sameframe.schemas.errors import FetchError

PREFIX = "sameframe-download-"
# Any other error is the machine's fault, and not the upload's.
ERRNO_CAUSES: dict[int | None, FailureCause] = {
    **dict.fromkeys((errno.ENOENT, errno.ENOTDIR), "not_found"),
    **dict.fromkeys((errno.EACCES, errno.EPERM), "access_denied"),
    **dict.fromkeys((errno.ENAMETOOLONG, errno.ELOOP, errno.EINVAL), "invalid_address"),
}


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
            raise FetchError(f"{file.name} is not a regular file", code="invalid_address")
        if status.st_size > most_bytes:
            raise FetchError(too_large(most_bytes), code="too_large")
        yield
    except OSError as error:
        code = ERRNO_CAUSES.get(error.errno, "internal_error")
        raise FetchError(f"cannot read {file}: {cause_of(error)}", code=code) from None
    except ValueError as error:
        raise FetchError(f"cannot read {file}: {error}", code="invalid_address") from None


@contextmanager
def temporary_file() -> Iterator[tuple[Path, BinaryIO]]:
    """Its path, which a worker process can open, and the file to write to and flush."""
    descriptor, name = tempfile.mkstemp(prefix=PREFIX)
    out = open(descriptor, "wb")  # noqa: SIM115
    try:
        with suppress(OSError):  # where nothing can be locked, nothing is taken for abandoned
            _lock(descriptor)
        yield Path(name), out
    finally:
        with suppress(OSError):  # on a full disk, it would try the failed write again
            out.close()
        with suppress(OSError):
            os.unlink(name)


def delete_abandoned() -> None:
    with suppress(OSError):  # there may be no temporary folder, and then none is needed
        for file in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
            with suppress(OSError):  # it is in use, or is another user's
                _delete_if_abandoned(file)


def _delete_if_abandoned(file: Path) -> None:
    if sys.platform == "win32":
        file.unlink()  # which Windows refuses while it is open
        return
    descriptor = os.open(file, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        if os.fstat(descriptor).st_size:  # an empty one may be so new that it has no lock yet
            _lock(descriptor)
            file.unlink()
    finally:
        os.close(descriptor)


def _lock(descriptor: int) -> None:
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
