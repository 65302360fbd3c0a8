"""Decide history again from its steps, with no fetch, hash or search.

A video that no step ties to another is unique under any policy, so only tied ones are played.
"""

import gc
from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from datetime import datetime
from typing import Protocol

from sameframe.matching.decide.corrections import act
from sameframe.matching.decide.state import ClusterState, merged, numbered
from sameframe.schemas.history import HistoryStep, Observation, ends_content
from sameframe.schemas.policy import Policy
from sameframe.schemas.reports import Changes, PolicyRecord, ReplayReport
from sameframe.schemas.verdict import Verdict
from sameframe.store.database import Database
from sameframe.store.folder import Folder
from sameframe.store.history import History
from sameframe.store.videos import Videos

EXAMPLES = 5
HIDDEN = ("duplicate", "blocked")
PAGE = 2000

Answers = dict[str, tuple[str, str | None]]  # by video, its status and its original


class HistorySource(Protocol):
    """What a dry run reads, from a library's SQLite file or from its topics."""

    async def policy(self) -> Policy: ...

    async def policies(self) -> list[PolicyRecord]: ...

    def tied_steps(self) -> AsyncIterator[Sequence[HistoryStep]]:
        """The steps of the videos that are tied to another, in order and in pages."""

    async def answers(self, since: datetime | None, until: datetime | None) -> Answers:
        """Of those videos, the ones last seen in a range. Call it after reading their steps."""


class StoredHistory:
    """The `HistorySource` of a library's SQLite file."""

    def __init__(self, videos: Videos) -> None:
        self._videos = videos

    async def policy(self) -> Policy:
        return await self._videos.policy()

    async def policies(self) -> list[PolicyRecord]:
        return await self._videos.policies()

    async def tied_steps(self) -> AsyncIterator[Sequence[HistoryStep]]:
        self._tied = await self._videos.history.all_tied()
        async for page in self._videos.history.of(self._tied):
            yield page

    async def answers(self, since: datetime | None, until: datetime | None) -> Answers:
        return await self._videos.answers(self._tied, since, until)


@asynccontextmanager
async def stored_history(folder: Folder) -> AsyncIterator[HistorySource]:
    """As it is now, unchanging while the block lasts."""
    async with Database.frozen(folder.database.file) as database:
        yield StoredHistory(Videos(database))


class Amendments:
    """Changes to the history that the steps in hand do not show yet."""

    def __init__(self) -> None:
        self.ends: dict[str, int] = {}  # by video, the entry before which its uploads are struck
        self._rewritten: dict[object, Observation] = {}

    def note(self, steps: Iterable[HistoryStep], rewritten: Iterable[Observation]) -> None:
        self.ends.update((step.video_id, step.seq) for step in steps if ends_content(step))
        self._rewritten.update(((step.seq, step.digests), step) for step in rewritten)

    def applied(self, steps: list[HistoryStep]) -> list[HistoryStep]:
        if not (self.ends or self._rewritten):
            return steps
        return [
            self._rewritten.get((step.seq, step.digests), step)
            if isinstance(step, Observation)
            else step
            for step in steps
            if not isinstance(step, Observation) or step.seq >= self.ends.get(step.video_id, 0)
        ]


def play(state: ClusterState, steps: Iterable[HistoryStep]) -> None:
    for step in steps:
        if isinstance(step, Observation):
            state.see(step)
        else:
            act(state, step)


async def replayed(
    steps: History, video_ids: Collection[str], policy: Policy, amendments: Amendments
) -> ClusterState:
    """`video_ids` must include every video that is tied to one of them."""
    state = ClusterState(policy, {})
    with uncollected():
        async for page in steps.of(video_ids):
            play(state, amendments.applied(page))
    return state


async def dry_run(
    source: HistorySource,
    policies: Sequence[Policy],
    since: datetime | None,
    until: datetime | None,
) -> list[ReplayReport]:
    """All history is played. The reports cover the videos that were last seen in the range."""
    states = [ClusterState(policy, {}) for policy in policies]
    with uncollected():
        async for steps in source.tied_steps():
            for state in states:
                play(state, steps)
        answers = await source.answers(since, until)
        return [report(p, state, answers) for p, state in zip(policies, states, strict=True)]


async def replayed_verdicts(
    videos: Videos, policy: Policy, since: datetime | None, until: datetime | None
) -> AsyncIterator[Verdict]:
    """The verdicts of the videos that were last seen in the range, as they would be."""
    state = await replayed(videos.history, await videos.history.all_tied(), policy, Amendments())
    position = 0
    while page := await videos.verdicts_after(position, PAGE):
        position, ids = page[-1][0], [verdict.video_id for _, verdict in page]
        wanted = await videos.answers(ids, since, until)
        stored = await videos.get([v for v in wanted if v in state.videos])
        for _, verdict in page:
            if video := stored.get(verdict.video_id):
                yield numbered(merged(video, state.videos[verdict.video_id]), video).verdict
            elif verdict.video_id in wanted:
                yield verdict


def report(policy: Policy, state: ClusterState, answers: Answers) -> ReplayReport:
    kinds: dict[str, list[Verdict]] = {"hidden": [], "restored": [], "moved": [], "relinked": []}
    duplicates = 0
    for video_id, video in state.videos.items():
        if not (now := answers.get(video_id)):
            continue
        verdict = video.verdict
        duplicates += verdict.duplicate_of is not None
        if now != (verdict.status, verdict.duplicate_of):
            if now[0] in HIDDEN:
                kinds["moved" if verdict.status in HIDDEN else "restored"].append(verdict)
            else:
                kinds["hidden" if verdict.status in HIDDEN else "relinked"].append(verdict)
    changes = {
        kind: Changes(len(found), tuple(found[:: max(1, len(found) // EXAMPLES)][:EXAMPLES]))
        for kind, found in kinds.items()
    }
    return ReplayReport(policy=policy, duplicates=duplicates, **changes)


@contextmanager
def uncollected() -> Iterator[None]:
    """A replay makes millions of records and no cycles; looking for them would double its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
