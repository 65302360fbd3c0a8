"""Decide history again from its steps, with no fetch, hash or search.

A video that no step ties to another is unique under any policy, so only tied ones are played.
"""

import gc
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from sameframe.matching.decide.corrections import act
from sameframe.matching.decide.state import ClusterState
from sameframe.schemas.history import HistoryStep, Observation, ends_content
from sameframe.schemas.policy import Policy
from sameframe.schemas.reports import Changes, ReplayReport
from sameframe.schemas.verdict import Verdict
from sameframe.store.history import History
from sameframe.store.videos import Videos

EXAMPLES = 5
HIDDEN = ("duplicate", "blocked")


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
    steps: History,
    video_ids: Collection[str],
    policies: Sequence[Policy],
    amendments: Amendments | None = None,
) -> list[ClusterState]:
    """A state for each policy. `video_ids` must include every video tied to one of them."""
    states = [ClusterState(policy, {}) for policy in policies]
    with uncollected():
        async for page in steps.of(video_ids):
            for state in states:
                play(state, amendments.applied(page) if amendments else page)
    return states


async def dry_run(
    videos: Videos, policies: Sequence[Policy], since: datetime | None, until: datetime | None
) -> list[ReplayReport]:
    """All history is played. The reports cover the videos that were last seen in the range."""
    ids = await videos.history.all_tied()
    states = await replayed(videos.history, ids, policies)
    with uncollected():
        answers = await videos.answers(ids, since, until)
        return [report(p, state, answers) for p, state in zip(policies, states, strict=True)]


def report(
    policy: Policy, state: ClusterState, answers: dict[str, tuple[str, str | None]]
) -> ReplayReport:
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
