"""What people said of a removed video passes to those that take its place.

A removal strikes its video from the history, and every correction that names it then does nothing.
So the replayed board is compared with the records as they stood, and what a person would miss is
said again, as a correction of its own.
"""

from collections.abc import Collection, Iterator, Mapping
from itertools import product

from sameframe.matching.board import Board
from sameframe.matching.clusters import root
from sameframe.matching.corrections import act
from sameframe.schemas.cases import Acted
from sameframe.schemas.ledger import Action, Entry
from sameframe.schemas.video import Video

_Word = tuple[str, Action, str | None]


def inherit(board: Board, stored: Mapping[str, Video], entry: Entry) -> list[Acted]:
    """Plays those corrections on the board, and returns them. `stored` has the removed too."""
    acts = []
    survivors = sorted(board.videos.keys() & stored.keys(), key=lambda v: (stored[v].since or 0, v))
    for words in (_joins, _partings, _takedowns):
        for video_id, action, other in words(board, stored, survivors, {*entry.drops}):
            acts.append(Acted(entry.seq, entry.at, video_id, action, other, inherited=True))
            act(board, acts[-1])
    return acts


def _joins(
    board: Board, stored: Mapping[str, Video], survivors: list[str], gone: Collection[str]
) -> Iterator[_Word]:
    """A video that was put behind a removed copy stays in that copy's cluster."""
    for video_id in survivors:
        was, original = stored[video_id], stored[video_id].verdict.duplicate_of
        lost = was.pinned and (was.pinned in gone or was.pinned not in board.videos)
        if lost and not (board.videos[video_id].pinned or video_id in gone or original in gone):
            yield video_id, "same", original


def _partings(
    board: Board, stored: Mapping[str, Video], survivors: list[str], gone: Collection[str]
) -> Iterator[_Word]:
    """A removed original's oldest copy is kept from all that the original was kept from.

    Format 2 did that too, and recorded no correction for it.
    """
    heirs = {video_id: [video_id] for video_id in survivors}  # an overwritten file is its own too
    promoted: dict[str, str] = {}
    for video_id in survivors:
        if (original := stored[video_id].verdict.duplicate_of) and original in gone:
            promoted.setdefault(original, video_id)
    for original, video_id in promoted.items():
        heirs.setdefault(original, []).append(video_id)
    for video_id, own in heirs.items():
        for named in stored[video_id].apart:
            if frozenset([video_id, named]) not in board.parted:
                for heir, other in product(own, heirs.get(named, ())):
                    if other not in (heir, *board.videos[heir].apart):
                        yield heir, "apart", other


def _takedowns(
    board: Board, stored: Mapping[str, Video], survivors: list[str], _: Collection[str]
) -> Iterator[_Word]:
    """What was blocked stays blocked, and what was lifted stays lifted."""
    blocked = [v for v in survivors if stored[v].verdict.status == "blocked"]
    rightly = {root(board.videos[video_id]) for video_id in blocked}
    for video_id in survivors:
        if (video := board.videos[video_id]).takedown and root(video) not in rightly:
            yield video_id, "lift", None
    for video_id in blocked:
        if board.videos[video_id].verdict.status != "blocked":
            yield video_id, "block", None
