"""The same for code that is not async. The work runs on a thread of its own."""

import os
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterable
from contextlib import ExitStack, suppress
from functools import wraps
from typing import Concatenate, ParamSpec, Self, TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal

from sameframe.api.compare import File, compare_async
from sameframe.api.library import AsyncLibrary
from sameframe.schemas.errors import LibraryError
from sameframe.schemas.verdict import Match, Verdict
from sameframe.sources.files import UploadLike

Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")
Verdicts = Generator[Verdict, None, None]


def compare(
    original: File,
    copy: File,
    *,
    tolerance: float | str = "default",
    model: str | os.PathLike[str] | None = None,
    allow_hosts: Iterable[str] = (),
    isolated: bool = False,
) -> Match:
    """How `copy` stands to `original`, and which edits make it from that."""
    with start_blocking_portal() as portal:
        return portal.call(
            lambda: compare_async(
                original,
                copy,
                tolerance=tolerance,
                model=model,
                allow_hosts=allow_hosts,
                isolated=isolated,
            )
        )


def _blocking(
    method: Callable[Concatenate[AsyncLibrary, Arguments], Awaitable[Result]],
) -> Callable[Concatenate["Library", Arguments], Result]:
    """The method with the same arguments and docstring, which waits for its result."""

    @wraps(method)
    def call(self: "Library", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return self._call(lambda: method(self._library, *args, **kwargs))

    return call


def _iterating(
    method: Callable[Concatenate[AsyncLibrary, Arguments], AsyncGenerator[Verdict, None]],
) -> Callable[Concatenate["Library", Arguments], Verdicts]:
    """The same, for a method that yields verdicts."""

    @wraps(method)
    def call(self: "Library", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Verdicts:
        return self._each(method(self._library, *args, **kwargs))

    return call


class Library:
    """Use it as `with Library("data") as library`. Its methods are `AsyncLibrary`'s."""

    def __init__(
        self,
        data: str | os.PathLike[str],
        *,
        broker: str | None = None,
        prefix: str = "sameframe",
        kafka_settings: str | os.PathLike[str] | None = None,
        tolerance: float | str | None = None,
        model: str | os.PathLike[str] | None = None,
        allow_hosts: Iterable[str] = (),
        create: bool = True,
    ) -> None:
        self._library = AsyncLibrary(
            data,
            broker=broker,
            prefix=prefix,
            kafka_settings=kafka_settings,
            tolerance=tolerance,
            model=model,
            allow_hosts=allow_hosts,
            create=create,
        )
        self._portal: BlockingPortal | None = None
        self._closers = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as closers:
            portal = closers.enter_context(start_blocking_portal())
            closers.enter_context(portal.wrap_async_context_manager(self._library))
            self._portal, self._closers = portal, closers.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._portal = None
        self._closers.close()

    def ingest(self, uploads: Iterable[UploadLike]) -> list[Verdict]:
        """A verdict for each upload, in input order."""
        given = list(uploads)

        async def collect() -> list[Verdict]:
            return [verdict async for verdict in self._library.ingest(given)]

        return self._call(collect)

    set_chart = _blocking(AsyncLibrary.set_chart)
    find = _blocking(AsyncLibrary.find)
    verdict = _blocking(AsyncLibrary.verdict)
    verdicts = _iterating(AsyncLibrary.verdicts)
    status = _blocking(AsyncLibrary.status)
    policy = _blocking(AsyncLibrary.policy)
    policies = _blocking(AsyncLibrary.policies)
    replay = _blocking(AsyncLibrary.replay)
    replay_verdicts = _iterating(AsyncLibrary.replay_verdicts)
    apply = _blocking(AsyncLibrary.apply)
    not_duplicate = _blocking(AsyncLibrary.not_duplicate)
    duplicate = _blocking(AsyncLibrary.duplicate)
    make_original = _blocking(AsyncLibrary.make_original)
    forget_corrections = _blocking(AsyncLibrary.forget_corrections)
    remove = _blocking(AsyncLibrary.remove)
    remove_unseen = _blocking(AsyncLibrary.remove_unseen)
    block = _blocking(AsyncLibrary.block)
    lift = _blocking(AsyncLibrary.lift)
    flagged_channels = _blocking(AsyncLibrary.flagged_channels)
    clear_flag = _blocking(AsyncLibrary.clear_flag)
    tune = _blocking(AsyncLibrary.tune)
    rebuild = _blocking(AsyncLibrary.rebuild)
    backup = _blocking(AsyncLibrary.backup)

    def _each(self, verdicts: AsyncGenerator[Verdict, None]) -> Verdicts:
        try:
            while verdict := self._call(lambda: anext(verdicts, None)):
                yield verdict
        finally:
            if self._portal:
                with suppress(RuntimeError):  # it is being cancelled already
                    self._call(verdicts.aclose)

    def _call(self, function: Callable[[], Awaitable[Result]]) -> Result:
        if not self._portal:
            raise LibraryError("the library is not open; use it in a `with` block")
        work = self._portal.start_task_soon(function)
        try:
            return work.result()
        finally:
            work.cancel()  # after Ctrl-C; otherwise it is over already
