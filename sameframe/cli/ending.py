"""How a command ends when it cannot finish: with one line, and a status that says which way."""

import os
import signal
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import TypeVar

from sameframe.media.open_files import cause_of
from sameframe.schemas.errors import SameframeError

Result = TypeVar("Result")

FORESEEN = SameframeError, OSError, MemoryError  # anything else is a bug, and keeps its traceback
INTERRUPTED, PIPE_CLOSED, TERMINATED = 130, 141, 143  # as a shell reports those signals
CLOSE_S = 20  # after SIGTERM; a command that is blocked on its output would never end


@contextmanager
def ending_cleanly() -> Iterator[None]:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # the caller closed it
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    _on_sigterm(_interrupt)
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(_status_of_interrupt())
    except SystemExit as leaving:  # Typer turns a closed pipe into status 1, and Ctrl-C into 130
        if isinstance(leaving.__context__, BrokenPipeError):
            sys.exit(PIPE_CLOSED)
        sys.exit(_status_of_interrupt() if leaving.code == INTERRUPTED else leaving.code)
    except FORESEEN as error:
        sys.exit(report(error))
    finally:
        if not _is_terminating():
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _on_sigterm(stop: Callable[[], object]) -> None:
    def first(*_: object) -> None:
        signal.signal(signal.SIGTERM, _repeated_sigterm)
        if sys.platform != "win32":
            signal.signal(signal.SIGALRM, lambda *_: os._exit(TERMINATED))
            signal.alarm(CLOSE_S)
        stop()

    signal.signal(signal.SIGTERM, first)


def _repeated_sigterm(*_: object) -> None:
    """It is no sign of impatience: `timeout` sends one to the process, and one to its group."""


def _is_terminating() -> bool:
    return signal.getsignal(signal.SIGTERM) is _repeated_sigterm


def _status_of_interrupt() -> int:
    return TERMINATED if _is_terminating() else INTERRUPTED


def _interrupt() -> None:
    with suppress(KeyError, AttributeError, RuntimeError):  # no asyncio yet, or no loop
        sys.modules["asyncio"].get_running_loop()
        os._exit(TERMINATED)  # a Kafka service is starting, and has yet to set its own handler
    raise KeyboardInterrupt


def run(work: Awaitable[Result]) -> Result:
    """SIGTERM and Ctrl-C cancel it, and are then raised as `KeyboardInterrupt`."""
    import asyncio  # slow to import, and `--help` has no need of it

    try:
        return asyncio.run(_terminable(_interruptible(work)))
    except asyncio.CancelledError:
        if _is_terminating():
            raise KeyboardInterrupt from None
        raise


async def _terminable(work: Awaitable[Result]) -> Result:
    import asyncio

    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task
    before = signal.getsignal(signal.SIGTERM)
    _on_sigterm(lambda: loop.call_soon_threadsafe(task.cancel))
    try:
        return await work
    finally:
        if not _is_terminating():
            signal.signal(signal.SIGTERM, before)


async def _interruptible(work: Awaitable[Result]) -> Result:
    """The first Ctrl-C cancels it. A second ends the process at once, which loses nothing.

    asyncio would raise the second in the middle of closing, and leave threads that never end.
    """
    if not callable(cancel := signal.getsignal(signal.SIGINT)):
        return await work

    def first(number: int, frame: FrameType | None) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        cancel(number, frame)

    signal.signal(signal.SIGINT, first)
    try:
        return await work
    finally:
        if signal.getsignal(signal.SIGINT) is first:
            signal.signal(signal.SIGINT, cancel)


def report(error: BaseException) -> int:
    """Names the cause, and gives the exit status."""
    from sameframe.cli.output import print_error  # slow to import

    cause = "there is not enough memory" if isinstance(error, MemoryError) else str(error)
    if isinstance(error, OSError) and error.strerror:
        cause = cause_of(error)
        if error.filename:
            cause = f"cannot use {error.filename}: {cause}"
    try:
        sys.stdout.flush()
    except OSError as refusal:
        cause = f"cannot write to standard output: {refusal.strerror}"
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries again
    if isinstance(error, BrokenPipeError):
        return PIPE_CLOSED
    with suppress(OSError):
        print_error(SameframeError(cause))
    return 1
