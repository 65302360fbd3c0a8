"""Ledger entries and their evidence in; outcomes, with their verdicts, out."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence

from msgspec.structs import replace

from sameframe.matching.decide.corrections import inherit
from sameframe.matching.decide.state import (
    ClusterState,
    merged,
    newcomer,
    numbered,
    removed,
    with_failure,
    with_hashes,
)
from sameframe.matching.decide.uploads import Description, describe
from sameframe.replay.dry_run import Amendments, play, replayed
from sameframe.schemas.chart import dated
from sameframe.schemas.history import HistoryStep, Observation, OperatorAction, others
from sameframe.schemas.ledger import Act, Charted, Entry, PolicySet, Uploaded
from sameframe.schemas.paging import pages
from sameframe.schemas.reports import PolicyRecord
from sameframe.schemas.video import Outcome, Video
from sameframe.store.history import PAGE
from sameframe.store.videos import Videos

Record = Callable[[list[Outcome]], Awaitable[object]]


class Resolver:
    """Decides consecutive entries from their steps. `record` must put outcomes into `store`.

    The stored records are always what playing every step under the present policy gives. An upload
    is played on the records that it names. Anything else plays the history again, of all the videos
    that are tied to those concerned.
    """

    def __init__(self, store: Videos, record: Record) -> None:
        self.store, self._record = store, record
        self.videos: dict[str, Video] = {}  # those in hand, with the unrecorded outcomes applied
        self._unrecorded: list[Outcome] = []
        self._new_steps = defaultdict[str, list[Observation]](list)

    async def start(self, video_ids: Iterable[str]) -> None:
        """With the videos that the entries are known to name, which are read in one go."""
        self._policy = await self.store.policy()
        self._state = ClusterState(self._policy, self.videos)
        await self.load(video_ids)

    async def decide(
        self,
        entry: Entry,
        steps: Sequence[HistoryStep],
        rewritten: Sequence[Observation] = (),
        *,
        inherits: bool = False,
        description: Description | None = None,
    ) -> Outcome:
        """With `inherits`, what people said of videos that are gone is passed on."""
        event = entry.event
        outcome = Outcome(entry.seq, tuple(steps), rewritten=tuple(rewritten))
        if isinstance(event, Uploaded):
            description = description or describe(self.standing(event), entry, event)
            outcome = replace(outcome, sighting=description.sighting)
        elif isinstance(event, PolicySet):
            self._policy, self._state = event.policy, ClusterState(event.policy, self.videos)
            outcome = replace(outcome, policy=PolicyRecord(0, entry.at, event.policy))
        elif isinstance(event, Charted):
            outcome = replace(outcome, chart=dated(event.chart, entry.at))
        elif isinstance(event, Act):
            outcome = replace(outcome, rechecked=event.action == "recheck")

        observations = [step for step in steps if isinstance(step, Observation)]
        if outcome.policy or rewritten or inherits or len(observations) < len(steps):
            await self.flush()
            outcome = await self._replay(entry, outcome, description, inherits)
            self._unrecorded.append(outcome)
            await self.flush()
            return outcome
        await self.load(_named(observations))
        self._unrecorded.append(outcome := self._play(entry, outcome, observations, description))
        for step in observations:
            self._new_steps[step.video_id].append(step)
        return outcome

    async def flush(self) -> None:
        if self._unrecorded:
            await self._record(self._unrecorded)
            self._unrecorded = []
            self._new_steps.clear()

    async def load(self, video_ids: Iterable[str]) -> None:
        """Those records, and the ones that they name."""
        if wanted := {video_id for video_id in video_ids if video_id not in self.videos}:
            self.videos |= (found := await self.store.get(wanted))
            if wanted := _around(found.values()) - self.videos.keys():
                self.videos |= await self.store.get(wanted)

    async def history(self, video_id: str) -> list[Observation]:
        return await self.store.history.uploads_of([video_id]) + self._new_steps[video_id]

    def standing(self, event: Uploaded) -> Video:
        """The record that an upload adds to. Its video must be in hand."""
        video = self.videos.get(video_id := event.upload.video_id)
        if not video or video.verdict.status == "removed":
            return newcomer(video_id)
        return merged(video, newcomer(video_id)) if event.overwrites else video

    def _play(
        self,
        entry: Entry,
        outcome: Outcome,
        steps: list[Observation],
        description: Description | None,
    ) -> Outcome:
        videos, own = self.videos, description.video if description else None
        near = [own.verdict.video_id] if own else [step.video_id for step in steps]
        near += [each.video_id for step in steps for each in step.evidence.candidates]
        near += [videos[v].verdict.duplicate_of or v for v in near if v in videos]
        before = {video_id: videos.get(video_id) for video_id in near}
        play(self._state, steps)
        if own:
            judged = videos[own.verdict.video_id] if steps else own
            videos[own.verdict.video_id] = _with_upload(merged(own, judged), entry)
        changed = [(videos[v], old) for v, old in before.items() if videos.get(v) is not old]
        return self._with_changes(outcome, changed)

    async def _replay(
        self, entry: Entry, outcome: Outcome, description: Description | None, inherits: bool
    ) -> Outcome:
        store, steps = self.store, outcome.steps
        amendments = Amendments()
        amendments.note(steps, outcome.rewritten)
        ids = _named([*steps, *outcome.rewritten])
        ids |= await store.history.incomplete() if outcome.rechecked else set()
        ids |= await (store.history.all_tied() if outcome.policy else store.history.tied_to(ids))
        state = await replayed(store.history, ids, self._policy, amendments)
        play(state, steps)
        if inherits:
            steps += tuple(inherit(state, await store.get(ids), entry))

        gone = {
            step.video_id: None
            for step in steps
            if isinstance(step, OperatorAction) and step.action == "remove"
        }
        changed: list[tuple[Video, Video | None]] = []
        for page in pages([*gone, *state.videos], PAGE):
            stored = await store.get(page)
            for video_id in page:
                old = stored.get(video_id)
                if video_id in gone:
                    new = removed(video_id, old, entry.seq)
                elif description and video_id == description.sighting.video_id:
                    new = _with_upload(merged(description.video, state.videos[video_id]), entry)
                else:
                    new = merged(old or state.videos[video_id], state.videos[video_id])
                if old and new.digest != old.digest and video_id not in amendments.ends:
                    # It goes back to an earlier thumbnail, since the last was a placeholder.
                    held = await store.ledger.contents([video_id], entry.seq)
                    new = with_hashes(new, held[video_id])
                if new != old:
                    changed.append((new, old))
        outcome = self._with_changes(replace(outcome, steps=steps), changed)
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
    store: Videos, entries: Sequence[Entry], steps: Mapping[int, Sequence[HistoryStep]]
) -> list[Outcome]:
    """Decides and records entries from their steps as they were made, as a rebuild does."""
    outcomes: list[Outcome] = []

    async def record(some: list[Outcome]) -> None:
        await store.record(some)
        outcomes.extend(some)

    resolver = Resolver(store, record)
    uploads = (e.event.upload.video_id for e in entries if isinstance(e.event, Uploaded))
    await resolver.start({*uploads, *_named(step for each in steps.values() for step in each)})
    for entry in entries:
        await resolver.decide(entry, steps.get(entry.seq, ()))
    await resolver.flush()
    return outcomes


def _with_upload(video: Video, entry: Entry) -> Video:
    event = entry.event
    assert isinstance(event, Uploaded)
    if (content := event.content) and (content.picture == video.digest or event.overwrites):
        return with_hashes(video, [content])
    return with_failure(video, event)


def _named(steps: Iterable[HistoryStep]) -> set[str]:
    return {video_id for step in steps for video_id in (step.video_id, *others(step))}


def _around(videos: Iterable[Video]) -> set[str]:
    return {v for video in videos for v in (video.verdict.duplicate_of, *video.apart) if v}
