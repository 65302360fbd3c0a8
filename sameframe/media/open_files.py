"""The system's limit on open files, which counts sockets and pipes too. macOS starts at 256."""

import errno
import os
import sys
from contextlib import ExitStack, suppress

WANTED = 4096  # ample for every download, worker and client at once
# For all but the pictures' downloads: 32 workers with two pipes and a pidfd each, the videos'
# downloads, the databases and the event loop.
RESERVED = 160
OUT_OF_FILES = "too many files and connections are open; raise the limit with `ulimit -n`"


def raise_limit() -> None:
    """As far as it is allowed and of use. A command may do this; a library may not."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = WANTED if hard == resource.RLIM_INFINITY else min(hard, WANTED)
        if soft != resource.RLIM_INFINITY and soft < wanted:
            with suppress(OSError, ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def for_downloads() -> int:
    """How many open files the pictures' downloads may take."""
    limit = WANTED
    if sys.platform != "win32":
        import resource

        if (soft := resource.getrlimit(resource.RLIMIT_NOFILE)[0]) != resource.RLIM_INFINITY:
            limit = soft
    return max(0, limit - RESERVED)


def is_out_of_files(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE)


def cause_of(error: OSError) -> str:
    """The system's own words, unless ours say what to do."""
    return OUT_OF_FILES if is_out_of_files(error) else error.strerror or str(error)


def can_open(count: int) -> bool:
    """For an error that does not give its cause."""
    with ExitStack() as opened:
        try:
            for _ in range(count):
                opened.callback(os.close, os.open(os.devnull, os.O_RDONLY))
        except OSError as error:
            return not is_out_of_files(error)
    return True
