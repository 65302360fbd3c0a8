"""Ledger entries and their evidence in; outcomes, with their verdicts, out."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence

from msgspec.structs import replace

from sameframe.agents.replayer import Amendments, play, replayed
from sameframe.matching.board import Board, newcomer
from sameframe.matching.descriptions import Description, describe
from sameframe.matching.inheritance import inherit
from sameframe.matching.revisions import merged, numbered, removed, with_failure, with_hashes
from sameframe.schemas.cases import Acted, Case, Seen, others
from sameframe.schemas.chart import dated
from sameframe.schemas.ledger import Act, Charted, Entry, PolicySet, Uploaded
from sameframe.schemas.paging import pages
from sameframe.schemas.replay import PolicyRecord
from sameframe.schemas.video import Outcome, Video
from sameframe.store.cases import PAGE
from sameframe.store.videos import Videos

Record = Callable[[list[Outcome]], Awaitable[object]]


class Resolver:
    """Decides consecutive entries from their cases. `record` must put outcomes into `store`.

    The stored records are always what playing every case under the present policy gives. An upload
    is played on the records that it names. Anything else plays the history again, of all the videos
    that are tied to those concerned.
    """

    def __init__(self, store: Videos, record: Record) -> None:
        self.store, self._record = store, record
        self.videos: dict[str, Video] = {}  # those in hand, with the unrecorded outcomes applied
        self._unrecorded: list[Outcome] = []
        self._new_cases = defaultdict[str, list[Seen]](list)

    async def start(self, video_ids: Iterable[str]) -> None:
        """With the videos that the entries are known to name, which are read in one go."""
        self._policy = await self.store.policy()
        self._board = Board(self._policy, self.videos)
        await self.load(video_ids)

    async def decide(
        self,
        entry: Entry,
        cases: Sequence[Case],
        rewritten: Sequence[Seen] = (),
        *,
        inherits: bool = False,
        description: Description | None = None,
    ) -> Outcome:
        """With `inherits`, what people said of videos that are gone is passed on."""
        event = entry.event
        outcome = Outcome(entry.seq, tuple(cases), rewritten=tuple(rewritten))
        if isinstance(event, Uploaded):
            description = description or describe(self.standing(event), entry, event)
            outcome = replace(outcome, sighting=description.sighting)
        elif isinstance(event, PolicySet):
            self._policy, self._board = event.policy, Board(event.policy, self.videos)
            outcome = replace(outcome, policy=PolicyRecord(0, entry.at, event.policy))
        elif isinstance(event, Charted):
            outcome = replace(outcome, chart=dated(event.chart, entry.at))
        elif isinstance(event, Act):
            outcome = replace(outcome, rechecked=event.action == "recheck")

        seen = [case for case in cases if isinstance(case, Seen)]
        if outcome.policy or rewritten or inherits or len(seen) < len(cases):
            await self.flush()
            outcome = await self._replay(entry, outcome, description, inherits)
            self._unrecorded.append(outcome)
            await self.flush()
            return outcome
        await self.load(_named(seen))
        self._unrecorded.append(outcome := self._play(entry, outcome, seen, description))
        for case in seen:
            self._new_cases[case.video_id].append(case)
        return outcome

    async def flush(self) -> None:
        if self._unrecorded:
            await self._record(self._unrecorded)
            self._unrecorded = []
            self._new_cases.clear()

    async def load(self, video_ids: Iterable[str]) -> None:
        """Those records, and the ones that they name."""
        if wanted := {video_id for video_id in video_ids if video_id not in self.videos}:
            self.videos |= (found := await self.store.get(wanted))
            if wanted := _around(found.values()) - self.videos.keys():
                self.videos |= await self.store.get(wanted)

    async def history(self, video_id: str) -> list[Seen]:
        return await self.store.cases.uploads_of([video_id]) + self._new_cases[video_id]

    def standing(self, event: Uploaded) -> Video:
        """The record that an upload adds to. Its video must be in hand."""
        video = self.videos.get(video_id := event.upload.video_id)
        if not video or video.verdict.status == "removed":
            return newcomer(video_id)
        return merged(video, newcomer(video_id)) if event.overwrites else video

    def _play(
        self, entry: Entry, outcome: Outcome, cases: list[Seen], description: Description | None
    ) -> Outcome:
        videos, own = self.videos, description.video if description else None
        near = [own.verdict.video_id] if own else [case.video_id for case in cases]
        near += [each.video_id for case in cases for each in case.evidence.candidates]
        near += [videos[v].verdict.duplicate_of or v for v in near if v in videos]
        before = {video_id: videos.get(video_id) for video_id in near}
        play(self._board, cases)
        if own:
            judged = videos[own.verdict.video_id] if cases else own
            videos[own.verdict.video_id] = _with_upload(merged(own, judged), entry)
        changed = [(videos[v], old) for v, old in before.items() if videos.get(v) is not old]
        return self._with_changes(outcome, changed)

    async def _replay(
        self, entry: Entry, outcome: Outcome, description: Description | None, inherits: bool
    ) -> Outcome:
        store, cases = self.store, outcome.cases
        amendments = Amendments()
        amendments.note(cases, outcome.rewritten)
        ids = _named([*cases, *outcome.rewritten])
        ids |= await store.cases.incomplete() if outcome.rechecked else set()
        ids |= await (store.cases.all_tied() if outcome.policy else store.cases.tied_to(ids))
        [board] = await replayed(store.cases, ids, [self._policy], amendments)
        play(board, cases)
        if inherits:
            cases += tuple(inherit(board, await store.get(ids), entry))

        gone = {c.video_id: None for c in cases if isinstance(c, Acted) and c.action == "remove"}
        changed: list[tuple[Video, Video | None]] = []
        for page in pages([*gone, *board.videos], PAGE):
            stored = await store.get(page)
            for video_id in page:
                old = stored.get(video_id)
                if video_id in gone:
                    new = removed(video_id, old, entry.seq)
                elif description and video_id == description.sighting.video_id:
                    new = _with_upload(merged(description.video, board.videos[video_id]), entry)
                else:
                    new = merged(old or board.videos[video_id], board.videos[video_id])
                if old and new.digest != old.digest and video_id not in amendments.ends:
                    # It goes back to an earlier thumbnail, since the last was a placeholder.
                    held = await store.ledger.contents([video_id], entry.seq)
                    new = with_hashes(new, held[video_id])
                if new != old:
                    changed.append((new, old))
        outcome = self._with_changes(replace(outcome, cases=cases), changed)
        await self.load(_around(outcome.videos))
        return outcome

    def _with_changes(self, outcome: Outcome, changed: list[tuple[Video, Video | None]]) -> Outcome:
        videos, verdicts = [], []
        for video, old in changed:
            new = video if video.verdict.status == "removed" else numbered(video, old)
            self.videos[new.verdict.video_id] = new
            if not old or new.verdict is not old.verdict:
                verdicts.append(new.verdict)
            # Its times alone travel in the sighting.
            if not old or replace(new, seen_at=old.seen_at, latest=old.latest) != old:
                videos.append(new)
        return replace(outcome, videos=tuple(videos), verdicts=tuple(verdicts))


async def redecide(
    store: Videos, entries: Sequence[Entry], cases: Mapping[int, Sequence[Case]]
) -> list[Outcome]:
    """Decides and records entries from their cases as they were made, as a rebuild does."""
    outcomes: list[Outcome] = []

    async def record(some: list[Outcome]) -> None:
        await store.record(some)
        outcomes.extend(some)

    resolver = Resolver(store, record)
    uploads = (e.event.upload.video_id for e in entries if isinstance(e.event, Uploaded))
    await resolver.start({*uploads, *_named(case for each in cases.values() for case in each)})
    for entry in entries:
        await resolver.decide(entry, cases.get(entry.seq, ()))
    await resolver.flush()
    return outcomes


def _with_upload(video: Video, entry: Entry) -> Video:
    event = entry.event
    assert isinstance(event, Uploaded)
    if (content := event.content) and (content.picture == video.digest or event.overwrites):
        return with_hashes(video, [content])
    return with_failure(video, event)


def _named(cases: Iterable[Case]) -> set[str]:
    return {video_id for case in cases for video_id in (case.video_id, *others(case))}


def _around(videos: Iterable[Video]) -> set[str]:
    return {v for video in videos for v in (video.verdict.duplicate_of, *video.apart) if v}
