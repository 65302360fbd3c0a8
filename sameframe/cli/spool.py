"""Output that never blocks the event loop, so that a slow reader holds up no other process.

A command may own the library, or have a transaction open, while it prints. So what it prints is
set aside, and a thread writes it out. A command that can wait calls `room` between lines.
"""

import asyncio
import io
import os
import sys
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import wraps
from tempfile import SpooledTemporaryFile
from typing import IO, Any, ParamSpec, TextIO, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

MEMORY_BYTES = 1 << 20  # more than this waits in a temporary file
AHEAD_BYTES = MEMORY_BYTES // 2  # how far `room` lets a command run ahead of its reader
CHUNK_BYTES = 1 << 16
GATHER_S = 0.005  # between writes, so that lines leave together
GRACE_S = 0.5  # for the reader to take the rest, once the command has been told to stop


class Spool(io.BufferedIOBase):
    """Stands in for a standard stream's binary buffer. A failure is raised by the next write."""

    def __init__(self, stream: TextIO, name: str, on_failure: Callable[[], object]) -> None:
        stream.flush()
        # Unbuffered, since Python cannot exit while a blocked thread holds a buffer's lock.
        self._out: Any = getattr(stream.buffer, "raw", stream.buffer)
        self._name, self._on_failure = name, on_failure
        self._waiting = _new_store()
        self._changed = threading.Condition()
        self._ended = False
        self.backlog = 0  # bytes that are not yet written
        self.failure: OSError | None = None
        threading.Thread(target=self._keep_writing, daemon=True).start()

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return bool(self._out.isatty())

    def fileno(self) -> int:
        return int(self._out.fileno())

    def write(self, data: Any) -> int:
        with self._changed:
            if self.failure:
                raise self.failure
            if self._ended:  # a logger has kept the stream
                return int(self._out.write(data) or 0)
            self.backlog += (size := self._waiting.write(data))
            self._changed.notify_all()
        return size

    def close(self) -> None:
        """A text stream closes its buffer when it is collected, and two may share this one."""

    def wait(self, seconds: float) -> bool:
        """Whether it has nothing more to write, within that time."""
        with self._changed:
            return self._changed.wait_for(lambda: not self.backlog or bool(self.failure), seconds)

    def end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def _keep_writing(self) -> None:
        try:
            while taken := self._take():
                with taken:
                    taken.seek(0)
                    while chunk := taken.read(CHUNK_BYTES):
                        self._write_out(chunk)
                time.sleep(GATHER_S)
        except OSError as error:
            with self._changed:
                cause = f"cannot write to {self._name}: {error.strerror}"
                self.failure = OSError(error.errno, cause)
                self._changed.notify_all()
            self._on_failure()
        finally:
            self._waiting.close()

    def _take(self) -> IO[bytes] | None:
        with self._changed:
            self._changed.wait_for(lambda: self.backlog or self._ended)
            if not self.backlog:
                return None
            taken, self._waiting = self._waiting, _new_store()
        return taken

    def _write_out(self, chunk: bytes) -> None:
        while chunk:
            if not (size := self._out.write(chunk) or 0):  # it is full, and set not to block
                time.sleep(GATHER_S)
            chunk = chunk[size:]
            with self._changed:
                self.backlog -= size
                self._changed.notify_all()


@contextmanager
def spooled_output() -> Iterator[None]:
    """Spools both standard streams. The block ends once all is written, unless it is cancelled.

    If standard output fails, the task is stopped, and the block raises that failure.
    """
    loop, task, running = asyncio.get_running_loop(), asyncio.current_task(), True
    assert task

    def stop() -> None:
        if running:
            task.cancel()

    def on_failure() -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(stop)

    out = Spool(sys.stdout, "standard output", on_failure)
    shared = False
    with suppress(io.UnsupportedOperation):  # a caller has put its own stream in place
        shared = os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())  # lines keep order
    spools = out, out if shared else Spool(sys.stderr, "standard error", lambda: None)
    try:
        with (
            redirect_stdout(_as_text(spools[0], sys.stdout)),
            redirect_stderr(_as_text(spools[1], sys.stderr)),
        ):
            yield
    except asyncio.CancelledError:
        if not out.failure:
            raise
    finally:
        running = False
        for spool in spools:
            # Ctrl-C's handler runs during the wait, and marks the task.
            while not (spool.wait(GRACE_S) or task.cancelling()):
                pass
            spool.end()
    if out.failure:
        raise out.failure


def spooled(
    command: Callable[Arguments, Coroutine[None, None, Result]],
) -> Callable[Arguments, Coroutine[None, None, Result]]:
    """Runs a whole command within `spooled_output`."""

    @wraps(command)
    async def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with spooled_output():
            return await command(*args, **kwargs)

    return run


@contextmanager
def spooled_log() -> Iterator[None]:
    """Spools a service's standard error. It neither stops for its log nor waits long for it."""
    spool = Spool(sys.stderr, "standard error", lambda: None)
    try:
        with redirect_stderr(_as_text(spool, sys.stderr)):
            yield
    finally:
        spool.wait(GRACE_S)
        spool.end()


async def room() -> None:
    """Waits while a reader is far behind. Call it only with no transaction open."""
    for spool in _spools():
        while spool.backlog > AHEAD_BYTES and not spool.failure:
            await asyncio.to_thread(spool.wait, GRACE_S)  # briefly, so that it can be cancelled


def flush_briefly() -> None:
    """For a process that is about to end without unwinding."""
    for spool in _spools():
        spool.wait(GRACE_S)


def _spools() -> list[Spool]:
    return [s.buffer for s in (sys.stdout, sys.stderr) if isinstance(s.buffer, Spool)]


def _new_store() -> IO[bytes]:
    return SpooledTemporaryFile(MEMORY_BYTES, prefix="sameframe-")


def _as_text(spool: Any, like: TextIO) -> TextIO:
    return io.TextIOWrapper(spool, like.encoding, like.errors, write_through=True)
