"""A worker process: it does the jobs on standard input, in order, until that closes."""

import gc
import logging
import os
import pickle
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from struct import Struct
from typing import BinaryIO

from sameframe.media import progress

LENGTH = Struct("<Q")  # of a message; one of none says only that the work is getting on
PULSE_S = 0.5
COLLECT_AFTER = 20_000  # new objects; at Python's 700, importing spends a tenth of its time on it
PR_SET_PDEATHSIG = 1


def framed(value: object) -> bytes:
    data = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(data)) + data


class _Parent:
    def __init__(self, pipe: BinaryIO) -> None:
        self._pipe, self._told_at = pipe, time.monotonic()

    def tell(self, message: bytes) -> None:
        try:
            self._pipe.write(message)
            self._pipe.flush()
        except OSError:  # it has gone
            os._exit(0)
        self._told_at = time.monotonic()

    def pulse(self) -> None:
        if time.monotonic() - self._told_at > PULSE_S:
            self.tell(LENGTH.pack(0))


def _result(function: Callable[..., object], arguments: tuple[object, ...]) -> object:
    progress.advance()
    try:
        return function(*arguments)
    except Exception as error:
        try:
            return pickle.loads(pickle.dumps(error))
        except Exception:  # some libraries' errors cannot make the trip
            return RuntimeError(repr(error))


def _silence_decoders() -> None:
    """They print about damage that the verdict names. Python's own messages still get out."""
    sys.stdout = sys.stderr = os.fdopen(os.dup(2), "w", buffering=1)
    logging.getLogger("PIL").addHandler(logging.NullHandler())
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def _die_with_parent() -> None:
    """Even inside a decoder that hangs. On other systems, the next pulse finds it gone."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows sends the parent's Ctrl-C here too
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # and systemd its SIGTERM; the parent ends us
    jobs, parent = sys.stdin.buffer, _Parent(os.fdopen(os.dup(1), "wb"))
    gc.set_threshold(COLLECT_AFTER)
    _silence_decoders()
    _die_with_parent()
    progress.listeners.append(parent.pulse)
    with suppress(EOFError, pickle.UnpicklingError):  # the parent died as it wrote
        while len(head := jobs.read(LENGTH.size)) == LENGTH.size:
            calls = pickle.loads(jobs.read(*LENGTH.unpack(head)))
            parent.tell(framed([_result(*call) for call in calls]))
    os._exit(0)  # nothing to save, and unloading the libraries takes a tenth of a second


if __name__ == "__main__":
    main()
