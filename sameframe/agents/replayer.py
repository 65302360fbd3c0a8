"""Decide history again from its cases, with no fetch, hash or search.

A video that no case ties to another is unique under any policy, so only tied ones are played.
"""

import gc
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from sameframe.matching.board import Board
from sameframe.matching.corrections import act
from sameframe.schemas.cases import Case, Seen, ends_content
from sameframe.schemas.policy import Policy
from sameframe.schemas.replay import Changes, ReplayReport
from sameframe.schemas.verdict import Verdict
from sameframe.store.cases import Cases
from sameframe.store.videos import Videos

EXAMPLES = 5
HIDDEN = ("duplicate", "blocked")


class Amendments:
    """Changes to the history that the cases in hand do not show yet."""

    def __init__(self) -> None:
        self.ends: dict[str, int] = {}  # by video, the entry before which its uploads are struck
        self._rewritten: dict[object, Seen] = {}

    def note(self, cases: Iterable[Case], rewritten: Iterable[Seen]) -> None:
        self.ends.update((case.video_id, case.seq) for case in cases if ends_content(case))
        self._rewritten.update(((case.seq, case.digests), case) for case in rewritten)

    def applied(self, cases: list[Case]) -> list[Case]:
        if not (self.ends or self._rewritten):
            return cases
        return [
            self._rewritten.get((case.seq, case.digests), case) if isinstance(case, Seen) else case
            for case in cases
            if not isinstance(case, Seen) or case.seq >= self.ends.get(case.video_id, 0)
        ]


def play(board: Board, cases: Iterable[Case]) -> None:
    for case in cases:
        if isinstance(case, Seen):
            board.see(case)
        else:
            act(board, case)


async def replayed(
    cases: Cases,
    video_ids: Collection[str],
    policies: Sequence[Policy],
    amendments: Amendments | None = None,
) -> list[Board]:
    """A board for each policy. `video_ids` must include every video tied to one of them."""
    boards = [Board(policy, {}) for policy in policies]
    with uncollected():
        async for page in cases.of(video_ids):
            for board in boards:
                play(board, amendments.applied(page) if amendments else page)
    return boards


async def dry_run(
    videos: Videos, policies: Sequence[Policy], since: datetime | None, until: datetime | None
) -> list[ReplayReport]:
    """All history is played. The reports cover the videos that were last seen in the range."""
    ids = await videos.cases.all_tied()
    boards = await replayed(videos.cases, ids, policies)
    with uncollected():
        answers = await videos.answers(ids, since, until)
        return [report(p, board, answers) for p, board in zip(policies, boards, strict=True)]


def report(
    policy: Policy, board: Board, answers: dict[str, tuple[str, str | None]]
) -> ReplayReport:
    kinds: dict[str, list[Verdict]] = {"hidden": [], "restored": [], "moved": [], "relinked": []}
    duplicates = 0
    for video_id, video in board.videos.items():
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
