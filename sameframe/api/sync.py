"""The same for code that is not async. The work runs on a thread of its own."""

import os
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterable, Mapping
from contextlib import ExitStack, suppress
from datetime import datetime, timedelta
from typing import Any, Self, TypeVar, TypeVarTuple

from anyio.from_thread import BlockingPortal, start_blocking_portal

from sameframe.api.compare import File, compare_async
from sameframe.api.library import AsyncLibrary, PolicyLike
from sameframe.schemas.chart import Chart
from sameframe.schemas.errors import LibraryError
from sameframe.schemas.policy import Policy
from sameframe.schemas.reports import Channel, LibraryStatus, PolicyRecord, ReplayReport
from sameframe.schemas.verdict import Match, Verdict
from sameframe.sources.given import UploadLike
from sameframe.tuning.records import Labels, Tuning

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")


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

        async def collect(given: list[UploadLike]) -> list[Verdict]:
            return [verdict async for verdict in self._library.ingest(given)]

        return self._call(collect, list(uploads))

    def set_chart(self, chart: Chart | Mapping[str, Any]) -> None:
        self._call(self._library.set_chart, chart)

    def find(self, file: File, *, tolerance: float | str | None = None) -> list[Match]:
        """The stored videos that a file matches, best first. Nothing is added."""
        return self._call(lambda: self._library.find(file, tolerance=tolerance))

    def verdict(self, video_id: str) -> Verdict | None:
        return self._call(self._library.verdict, video_id)

    def verdicts(self, *, follow: bool = False) -> Generator[Verdict, None, None]:
        """Every video's current verdict, oldest first; with `follow`, new ones for ever after."""
        return self._each(self._library.verdicts(follow=follow))

    def status(self) -> LibraryStatus:
        return self._call(self._library.status)

    def policy(self, tolerance: float | str | None = None) -> Policy:
        return self._call(self._library.policy, tolerance)

    def policies(self) -> list[PolicyRecord]:
        return self._call(self._library.policies)

    def replay(
        self, *policies: PolicyLike, since: datetime | None = None, until: datetime | None = None
    ) -> list[ReplayReport]:
        return self._call(lambda: self._library.replay(*policies, since=since, until=until))

    def replay_verdicts(
        self, policy: PolicyLike, *, since: datetime | None = None, until: datetime | None = None
    ) -> Generator[Verdict, None, None]:
        return self._each(self._library.replay_verdicts(policy, since=since, until=until))

    def apply(self, policy: PolicyLike) -> list[Verdict]:
        return self._call(self._library.apply, policy)

    def not_duplicate(self, video_id: str, of: str | None = None) -> list[Verdict]:
        return self._call(self._library.not_duplicate, video_id, of)

    def duplicate(self, video_id: str, of: str) -> list[Verdict]:
        return self._call(self._library.duplicate, video_id, of)

    def make_original(self, video_id: str) -> list[Verdict]:
        return self._call(self._library.make_original, video_id)

    def forget_corrections(self, video_id: str) -> list[Verdict]:
        return self._call(self._library.forget_corrections, video_id)

    def remove(self, *video_ids: str, dry_run: bool = False) -> list[Verdict]:
        return self._call(lambda: self._library.remove(*video_ids, dry_run=dry_run))

    def remove_unseen(self, period: timedelta, *, dry_run: bool = False) -> list[Verdict]:
        return self._call(lambda: self._library.remove_unseen(period, dry_run=dry_run))

    def block(self, *video_ids: str) -> list[Verdict]:
        return self._call(self._library.block, *video_ids)

    def lift(self, *video_ids: str) -> list[Verdict]:
        return self._call(self._library.lift, *video_ids)

    def flagged_channels(self) -> list[Channel]:
        return self._call(self._library.flagged_channels)

    def clear_flag(self, channel_id: str) -> None:
        self._call(self._library.clear_flag, channel_id)

    def tune(
        self,
        *labels: Labels,
        precision: float | str = 0.95,
        corrections: bool = True,
        pick: int | None = None,
        report: str | os.PathLike[str] | None = None,
        to_label: str | os.PathLike[str] | None = None,
    ) -> Tuning:
        return self._call(
            lambda: self._library.tune(
                *labels,
                precision=precision,
                corrections=corrections,
                pick=pick,
                report=report,
                to_label=to_label,
            )
        )

    def rebuild(
        self,
        *,
        into: str | os.PathLike[str] | None = None,
        model: str | os.PathLike[str] | None = None,
    ) -> None:
        self._call(lambda: self._library.rebuild(into=into, model=model))

    def backup(self, into: str | os.PathLike[str]) -> None:
        self._call(self._library.backup, into)

    def _each(self, verdicts: AsyncGenerator[Verdict, None]) -> Generator[Verdict, None, None]:
        try:
            while verdict := self._call(lambda: anext(verdicts, None)):
                yield verdict
        finally:
            if self._portal:
                with suppress(RuntimeError):  # it is being cancelled already
                    self._call(verdicts.aclose)

    def _call(
        self, function: Callable[[*Arguments], Awaitable[Result]], *given: *Arguments
    ) -> Result:
        if not self._portal:
            raise LibraryError("the library is not open; use it in a `with` block")
        work = self._portal.start_task_soon(function, *given)
        try:
            return work.result()
        finally:
            work.cancel()  # after Ctrl-C; otherwise it is over already
