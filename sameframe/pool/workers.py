"""Run jobs on every core, so that a job that crashes or hangs costs only itself.

The standard pools cannot say which job killed a process, cannot stop one that hangs, leave orphans
after kill -9, and run the caller's script again on start. So these are plain child processes.
"""

import asyncio
import os
import pickle
import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeVar, TypeVarTuple

from sameframe.media.files import delete_abandoned
from sameframe.media.open_files import OUT_OF_FILES, is_out_of_files
from sameframe.pool.child import LENGTH, framed
from sameframe.pool.cores import usable_cores

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")
# Urgent jobs go first. Slow ones get processes of their own, so nothing quick waits behind them.
Pace = Literal["urgent", "usual", "slow"]

MOST_WORKERS = 16  # one parent cannot feed more
GROUP = 16  # jobs in one message; each message costs the parent as much as a small job does
DEPTH = 3  # groups sent ahead, so that a worker stays busy while the parent is
JOBS_FOR_A_PROCESS = 12  # fewer are done before another would have started
JOB_S = 60  # with no progress; the largest picture or frame allowed takes a few seconds
LONGEST_JOB_S = 1800  # with progress; ten times what an hour of 1080p takes
STEP_S = 1
LAUNCH_S = 0.005  # for a process to be started and handed its job
PIPE_BYTES = 1 << 20
F_SETPIPE_SZ = 1031  # from Linux's fcntl.h; conda's builds of Python lack the name
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
# Or glibc hands each picture's arrays back to the system, and faults them in again for the next.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(16 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}
# Workers decode strangers' files, so they get only the variables that Python and its libraries
# need: no token, password or key. The first set has whole names, and the second their beginnings.
INHERITED = {
    *("PATH", "HOME", "LANG", "TMPDIR", "TEMP", "TMP"),
    *("LD_LIBRARY_PATH", "LD_PRELOAD", "GLIBC_TUNABLES", "OPENBLAS_CORETYPE"),
    *("SYSTEMROOT", "WINDIR", "USERPROFILE", "APPDATA"),  # on Windows
}
INHERITED_PREFIXES = "PYTHON", "LC_", "DYLD_", "MALLOC_", "NPY_"


class WorkerLostError(Exception):
    """The job hung, or killed its process twice."""

    def __init__(self, fate: str, hung: bool) -> None:
        super().__init__(fate)
        self.hung = hung


class Runner(Protocol):
    """Runs a function away from the event loop, in a process or a thread."""

    async def run(
        self, function: Callable[[*Arguments], Result], *arguments: *Arguments, pace: Pace = "usual"
    ) -> Result: ...


class InProcess:
    """For a picture or two, where starting a process would take longer than the work."""

    async def run(
        self, function: Callable[[*Arguments], Result], *arguments: *Arguments, pace: Pace = "usual"
    ) -> Result:
        return await asyncio.to_thread(function, *arguments)


@dataclass
class _Job:
    call: object
    result: asyncio.Future[Any]
    alone: bool = False  # its group was lost, and it may be the cause
    crashed: bool = False


class Workers:
    """A pool of child processes, which replaces any that crashes or hangs."""

    def __init__(self, count: int | None = None, job_s: float = JOB_S, depth: int = DEPTH) -> None:
        self._count, self._job_s = count or min(usable_cores(), MOST_WORKERS), job_s
        self._urgent, self._ordinary = deque[_Job](), deque[_Job]()
        self._arrived = asyncio.Event()
        self._depth, self._unfinished = depth, 0
        self._slow: Workers | None = None
        self._ahead: asyncio.Task[object] | None = None
        self._lanes: list[asyncio.Task[None]] = []

    async def run(
        self, function: Callable[[*Arguments], Result], *arguments: *Arguments, pace: Pace = "usual"
    ) -> Result:
        if pace == "slow":
            self._slow = self._slow or Workers(self._count, self._job_s, depth=1)
            return await self._slow.run(function, *arguments)
        job = _Job((function, arguments), asyncio.get_running_loop().create_future())
        (self._urgent if pace == "urgent" else self._ordinary).append(job)
        self._arrived.set()
        self._unfinished += 1
        enough = JOBS_FOR_A_PROCESS if self._depth > 1 else 1
        if len(self._lanes) < self._count and self._unfinished > enough * len(self._lanes):
            self._lanes.append(asyncio.create_task(self._lane()))
        try:
            result: Result = await job.result
        finally:
            self._unfinished -= 1
        return result

    async def start(self, function: Callable[[*Arguments], object], *arguments: *Arguments) -> None:
        """Has the first process begin a job whose result is of no interest, and does not wait."""
        self._ahead = asyncio.create_task(self.run(function, *arguments))
        self._ahead.add_done_callback(lambda task: task.cancelled() or task.exception())
        await asyncio.sleep(LAUNCH_S)

    async def aclose(self) -> None:
        if self._ahead:
            self._ahead.cancel()
        for lane in self._lanes:
            lane.cancel()
        await asyncio.gather(*self._lanes, return_exceptions=True)
        if self._slow:
            await self._slow.aclose()

    async def _lane(self) -> None:
        """Keeps one process alive. Results come in order, so the oldest group is to blame."""
        while True:
            sent = deque([await self._wait()])
            try:
                await self._serve(sent)
            except (asyncio.IncompleteReadError, OSError) as error:
                for job in sent[0]:
                    job.alone = True
                if len(sent[0]) == 1:
                    [job], hung = sent[0], isinstance(error, TimeoutError)
                    if hung or job.crashed:
                        _settle(job, WorkerLostError(_fate(error), hung))
                    job.crashed = True  # the first time, something else may have killed it
                self._urgent.extendleft(reversed([job for group in sent for job in group]))
                self._arrived.set()
            except Exception as error:  # or their callers would wait for ever
                for job in (job for group in sent for job in group):
                    _settle(job, error)

    async def _serve(self, sent: deque[list[_Job]]) -> None:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "sameframe.pool.child"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=_environment(),
            start_new_session=True,  # Ctrl-C is for the parent, which then ends its workers
        )
        assert process.stdin and process.stdout
        try:
            _widen(process.stdin)
            written = 0
            while True:
                if not sent:
                    sent.append(await self._wait())
                while len(sent) < self._depth and (group := self._next()):
                    sent.append(group)
                if len(sent) > written and not process.stdin.is_closing():
                    calls = ([job.call for job in group] for group in [*sent][written:])
                    process.stdin.write(b"".join(map(framed, calls)))
                results = pickle.loads(await self._answer(process.stdout))
                for job, result in zip(sent.popleft(), results, strict=True):
                    _settle(job, result)
                written = len(sent)
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            process.stdin.close()
            await process.wait()
            delete_abandoned()  # it may have had a temporary file

    async def _answer(self, pipe: asyncio.StreamReader) -> bytes:
        """Time counts in steps, so that a pause of ours, such as Ctrl-Z, is not held against it."""
        length, silent_s, spent_s = 0, 0.0, 0.0
        while silent_s < self._job_s:
            if spent_s > LONGEST_JOB_S:
                raise TimeoutError(f"took more than {LONGEST_JOB_S:g} s")
            started = time.monotonic()
            try:
                async with asyncio.timeout(STEP_S):
                    length = length or LENGTH.unpack(await pipe.readexactly(LENGTH.size))[0]
                    if length:
                        return await pipe.readexactly(length)
                silent_s = 0
            except TimeoutError:
                silent_s += STEP_S
            spent_s += min(STEP_S, time.monotonic() - started)
        raise TimeoutError(f"made no progress for {self._job_s:g} s")

    async def _wait(self) -> list[_Job]:
        while not (group := self._next()):
            self._arrived.clear()
            await self._arrived.wait()
        return group

    def _next(self) -> list[_Job]:
        """Groups shrink with the queue, so that the processes finish together."""
        share = self._unfinished // (self._count * (self._depth + 1))
        size, group = max(1, min(GROUP, share)) if self._depth > 1 else 1, list[_Job]()
        for queue in (self._urgent, self._ordinary):
            while (
                queue and len(group) < size and not (group and (group[0].alone or queue[0].alone))
            ):
                if not (job := queue.popleft()).result.done():
                    group.append(job)
        return group


def _environment() -> dict[str, str]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name in INHERITED or name.startswith(INHERITED_PREFIXES)
    }
    path = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    return inherited | ONE_THREAD | KEEP_MEMORY | path


def _fate(error: Exception) -> str:
    if is_out_of_files(error):
        return f"could not start: {OUT_OF_FILES}"
    return str(error) if isinstance(error, TimeoutError) else "crashed"


def _widen(pipe: asyncio.StreamWriter) -> None:
    """A usual pipe holds two thumbnails, and its reader would wait whenever the parent is busy."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError, ValueError):  # over the user's quota, or closed already
            fcntl.fcntl(pipe.get_extra_info("pipe"), F_SETPIPE_SZ, PIPE_BYTES)


def _settle(job: _Job, result: object) -> None:
    if job.result.done():
        return
    if isinstance(result, Exception):
        job.result.set_exception(result)
    else:
        job.result.set_result(result)
