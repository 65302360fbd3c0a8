"""What people's corrections and takedowns do to the board. The latest word stands.

A removal does nothing here: its video's cases are struck from the history.
"""

from collections.abc import Iterable

from sameframe.matching.board import Board
from sameframe.matching.clusters import root
from sameframe.schemas.cases import Acted


def act(board: Board, case: Acted) -> None:
    """An action on a video that is not on the board does nothing."""
    named = [board.videos.get(video_id) for video_id in (case.video_id, case.other) if video_id]
    if not all(named):
        return
    own, other = case.video_id, case.other
    match case.action:
        case "block" | "lift":
            cluster = _cluster(board, own)
            # An inherited takedown must not spread to an original that it never covered.
            marked = {own} if case.inherited else {own, cluster[0]}
            for video_id in marked if case.action == "block" else cluster:
                board.update(video_id, takedown=case.action == "block")
            _settle(board, cluster)
        case _ if not all(video and video.since for video in named) or own == other:
            pass  # a video that was never read is in no cluster
        case "same" if other:
            _join(board, own, other)
        case "apart" if other:
            _part(board, own, other, case.inherited)
        case "original":
            _promote(board, own)
        case "forget":
            former = board.videos[own].apart
            for video_id in former:
                _mark_apart(board, own, video_id, False)
            affected = _cluster(board, own) if board.videos[own].pinned else [own]
            board.update(own, pinned=None)
            _settle(board, [*affected, *former])


def _cluster(board: Board, video_id: str) -> list[str]:
    """Its original first."""
    original = root(board.videos[video_id])
    return [original, *board.members[original]]


def _settle(board: Board, video_ids: Iterable[str]) -> None:
    """Judges videos afresh on their own evidence, oldest first, as if they arrived again."""
    ordered = sorted({*video_ids}, key=lambda v: (board.videos[v].since or 0, v))
    for video_id in ordered:
        if not board.videos[video_id].pinned:
            board.move(video_id, None)
    for video_id in ordered:
        board.judge(video_id)


def _mark_apart(board: Board, a: str, b: str, apart: bool) -> None:
    for own, other in ((a, b), (b, a)):
        marks = {*board.videos[own].apart} - {other} | ({other} if apart else set())
        board.update(own, apart=tuple(sorted(marks)))


def _part(board: Board, own: str, other: str, inherited: bool) -> None:
    _mark_apart(board, own, other, True)
    board.parted.add(frozenset([own, other]))
    original = root(board.videos[own])
    if original != root(board.videos[other]):
        return _settle(board, [own])
    leaver = other if own == original else own
    # Others may have been hidden on their likeness to a video that a person had put there, or may
    # have been copies of the removed one along with it.
    followers = board.mentions[leaver] if board.videos[leaver].pinned or inherited else []
    board.update(leaver, pinned=None)
    return _settle(board, [leaver, *followers])


def _join(board: Board, own: str, other: str) -> None:
    if root(board.videos[other]) == own:
        return _promote(board, other)
    original, followers = root(board.videos[other]), [*board.members[own]]
    for video_id in board.videos[own].apart:
        if root(board.videos[video_id]) == original:
            _mark_apart(board, own, video_id, False)
    affected = [own, *followers, *board.mentions[own]]
    if board.videos[own].takedown:
        board.update(original, takedown=True)
        affected += _cluster(board, original)
    board.update(own, pinned=other)
    for video_id in (own, *followers):
        board.move(video_id, original)
    return _settle(board, affected)


def _promote(board: Board, own: str) -> None:
    if former := board.videos[own].verdict.duplicate_of:
        board.update(own, pinned=None)
        board.move(own, None)
        _join(board, former, own)
        board.judge(own)
