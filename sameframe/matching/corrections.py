"""What people's corrections, removals and takedowns do to the board. The latest word stands."""

from collections.abc import Iterable

from msgspec.structs import replace

from sameframe.matching.board import Board, newcomer
from sameframe.matching.clusters import root
from sameframe.schemas.cases import Acted


def act(board: Board, case: Acted) -> None:
    """An action on a video that is gone, or was never there, does nothing."""
    named = [board.videos.get(video_id) for video_id in (case.video_id, case.other) if video_id]
    if not all(video and video.verdict.status != "removed" for video in named):
        return
    own, other = case.video_id, case.other
    match case.action:
        case "remove":
            _remove(board, own)
        case "block" | "lift":
            cluster = _cluster(board, own)
            for video_id in {own, cluster[0]} if case.action == "block" else cluster:
                board.update(video_id, takedown=case.action == "block")
            _settle(board, cluster)
        case _ if not all(video and video.since for video in named) or own == other:
            pass  # a video that was never read is in no cluster
        case "same" if other:
            _join(board, own, other)
        case "apart" if other:
            _part(board, own, other)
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
    present = (v for v in set(video_ids) if board.videos[v].verdict.status != "removed")
    ordered = sorted(present, key=lambda video_id: (board.videos[video_id].since or 0, video_id))
    for video_id in ordered:
        if not board.videos[video_id].pinned:
            board.move(video_id, None)
    for video_id in ordered:
        board.judge(video_id)


def _mark_apart(board: Board, a: str, b: str, apart: bool) -> None:
    for own, other in ((a, b), (b, a)):
        marks = {*board.videos[own].apart} - {other} | ({other} if apart else set())
        board.update(own, apart=tuple(sorted(marks)))


def _part(board: Board, own: str, other: str) -> None:
    _mark_apart(board, own, other, True)
    original = root(board.videos[own])
    if original != root(board.videos[other]):
        return _settle(board, [own])
    leaver = other if own == original else own
    # Others may have been hidden on their likeness to a video that a person had put there.
    followers = board.mentions[leaver] if board.videos[leaver].pinned else []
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


def _remove(board: Board, own: str) -> None:
    video = board.videos[own]
    members = sorted(board.members[own], key=lambda member: board.videos[member].since or 0)
    pins = [(member, target) for member in members if (target := board.videos[member].pinned)]
    for other in video.apart:
        _mark_apart(board, own, other, False)
    for member in members:
        board.update(member, pinned=None, takedown=video.takedown or board.videos[member].takedown)
        board.move(member, None)
    board.move(own, None)
    blank = newcomer(own)
    board.videos[own] = replace(
        blank, verdict=replace(blank.verdict, status="removed", reason="Removed.")
    )
    board.cases.pop(own, None)

    # What was said of the original holds for the copy that takes its place.
    for other in video.apart if members else ():
        _mark_apart(board, members[0], other, True)
    _settle(board, [*members, *board.mentions.pop(own, [])])
    for member, target in pins:
        if target != member and board.videos[target].since and root(board.videos[target]) != member:
            _join(board, member, target)
