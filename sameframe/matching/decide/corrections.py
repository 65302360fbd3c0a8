"""What people's corrections and takedowns do to the clusters. The latest word stands.

A removal strikes its video from the history, and every correction that names it then does nothing.
So the replayed state is compared with the records as they stood, and what a person would miss is
said again, as a correction of its own.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import product

from sameframe.matching.decide.clusters import root
from sameframe.matching.decide.state import ClusterState
from sameframe.schemas.history import OperatorAction
from sameframe.schemas.ledger import Action, Entry
from sameframe.schemas.video import Video

_Word = tuple[str, Action, str | None]


def act(state: ClusterState, step: OperatorAction) -> None:
    """An action on a video that is not in the state does nothing."""
    named = [state.videos.get(video_id) for video_id in (step.video_id, step.other) if video_id]
    if not all(named):
        return
    own, other = step.video_id, step.other
    match step.action:
        case "block" | "lift":
            cluster = _cluster(state, own)
            # An inherited takedown must not spread to an original that it never covered.
            marked = {own} if step.inherited else {own, cluster[0]}
            for video_id in marked if step.action == "block" else cluster:
                state.update(video_id, takedown=step.action == "block")
            _settle(state, cluster)
        case _ if not all(video and video.since for video in named) or own == other:
            pass  # a video that was never read is in no cluster
        case "same" if other:
            _join(state, own, other)
        case "apart" if other:
            _part(state, own, other, step.inherited)
        case "original":
            _promote(state, own)
        case "forget":
            former = state.videos[own].apart
            for video_id in former:
                _mark_apart(state, own, video_id, False)
            affected = _cluster(state, own) if state.videos[own].pinned else [own]
            state.update(own, pinned=None)
            _settle(state, [*affected, *former])


def _cluster(state: ClusterState, video_id: str) -> list[str]:
    """Its original first."""
    original = root(state.videos[video_id])
    return [original, *state.members[original]]


def _settle(state: ClusterState, video_ids: Iterable[str]) -> None:
    """Judges videos afresh on their own evidence, oldest first, as if they arrived again."""
    ordered = sorted({*video_ids}, key=lambda v: (state.videos[v].since or 0, v))
    for video_id in ordered:
        if not state.videos[video_id].pinned:
            state.move(video_id, None)
    for video_id in ordered:
        state.judge(video_id)


def _mark_apart(state: ClusterState, a: str, b: str, apart: bool) -> None:
    for own, other in ((a, b), (b, a)):
        marks = {*state.videos[own].apart} - {other} | ({other} if apart else set())
        state.update(own, apart=tuple(sorted(marks)))


def _part(state: ClusterState, own: str, other: str, inherited: bool) -> None:
    _mark_apart(state, own, other, True)
    state.parted.add(frozenset([own, other]))
    original = root(state.videos[own])
    if original != root(state.videos[other]):
        return _settle(state, [own])
    leaver = other if own == original else own
    # Others may have been hidden on their likeness to a video that a person had put there, or may
    # have been copies of the removed one along with it.
    followers = state.mentions[leaver] if state.videos[leaver].pinned or inherited else []
    state.update(leaver, pinned=None)
    return _settle(state, [leaver, *followers])


def _join(state: ClusterState, own: str, other: str) -> None:
    if root(state.videos[other]) == own:
        return _promote(state, other)
    original, followers = root(state.videos[other]), [*state.members[own]]
    for video_id in state.videos[own].apart:
        if root(state.videos[video_id]) == original:
            _mark_apart(state, own, video_id, False)
    affected = [own, *followers, *state.mentions[own]]
    if state.videos[own].takedown:
        state.update(original, takedown=True)
        affected += _cluster(state, original)
    state.update(own, pinned=other)
    for video_id in (own, *followers):
        state.move(video_id, original)
    return _settle(state, affected)


def _promote(state: ClusterState, own: str) -> None:
    if former := state.videos[own].verdict.duplicate_of:
        state.update(own, pinned=None)
        state.move(own, None)
        _join(state, former, own)
        state.judge(own)


def inherit(state: ClusterState, stored: Mapping[str, Video], entry: Entry) -> list[OperatorAction]:
    """Plays those corrections into the state, and returns them. `stored` has the removed too."""
    acts = []
    survivors = sorted(state.videos.keys() & stored.keys(), key=lambda v: (stored[v].since or 0, v))
    for words in (_joins, _partings, _takedowns):
        for video_id, action, other in words(state, stored, survivors, {*entry.drops}):
            acts.append(
                OperatorAction(entry.seq, entry.at, video_id, action, other, inherited=True)
            )
            act(state, acts[-1])
    return acts


def _joins(
    state: ClusterState, stored: Mapping[str, Video], survivors: list[str], gone: Collection[str]
) -> Iterator[_Word]:
    """A video that was put behind a removed copy stays in that copy's cluster."""
    for video_id in survivors:
        was, original = stored[video_id], stored[video_id].verdict.duplicate_of
        lost = was.pinned and (was.pinned in gone or was.pinned not in state.videos)
        if lost and not (state.videos[video_id].pinned or video_id in gone or original in gone):
            yield video_id, "same", original


def _partings(
    state: ClusterState, stored: Mapping[str, Video], survivors: list[str], gone: Collection[str]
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
            if frozenset([video_id, named]) not in state.parted:
                for heir, other in product(own, heirs.get(named, ())):
                    if other not in (heir, *state.videos[heir].apart):
                        yield heir, "apart", other


def _takedowns(
    state: ClusterState, stored: Mapping[str, Video], survivors: list[str], _: Collection[str]
) -> Iterator[_Word]:
    """What was blocked stays blocked, and what was lifted stays lifted."""
    blocked = [v for v in survivors if stored[v].verdict.status == "blocked"]
    rightly = {root(state.videos[video_id]) for video_id in blocked}
    for video_id in survivors:
        if (video := state.videos[video_id]).takedown and root(video) not in rightly:
            yield video_id, "lift", None
    for video_id in blocked:
        if state.videos[video_id].verdict.status != "blocked":
            yield video_id, "block", None
