"""A library of videos, for async code. It works the same on either backend."""

import os
from collections.abc import AsyncGenerator, AsyncIterator, Container, Iterable, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self
from weakref import WeakSet

from msgspec.structs import replace

from sameframe.api.compare import File, Lookups, media_of
from sameframe.fingerprint.model_file import chosen_model
from sameframe.replay.dry_run import dry_run, replayed_verdicts
from sameframe.schemas.chart import Chart, chart_from
from sameframe.schemas.credentials import public_id
from sameframe.schemas.errors import InputError, LibraryError
from sameframe.schemas.ledger import MOST_IDS, Action, Charted, PolicySet, new_act
from sameframe.schemas.paging import pages
from sameframe.schemas.policy import Policy, policy_for
from sameframe.schemas.reports import Channel, LibraryStatus, PolicyRecord, ReplayReport
from sameframe.schemas.verdict import Match, Verdict
from sameframe.schemas.video import Video
from sameframe.sources.files import Checked, Given, checked, fields_of
from sameframe.store.backup import back_up
from sameframe.store.database import Database
from sameframe.store.folder import Folder
from sameframe.store.status import status_of
from sameframe.store.videos import Videos
from sameframe.streams.backend import Backend, LibraryOptions, current_folder, submit_change
from sameframe.streams.embedded.backend import EmbeddedBackend
from sameframe.tuning.records import Labels, Tuning

PolicyLike = Policy | float | str  # a tolerance keeps the rest of the policy in force


class AsyncLibrary:
    """Use it as `async with AsyncLibrary("data") as library`.

    With `broker` the library is on Kafka, and `data` holds this machine's copy of it.
    `tolerance` and `model` are those of a new library. Given for an existing one, they must be
    what it already has. A change returns the verdicts that it revised, once they are durable.
    """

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
        options = LibraryOptions(
            data=Path(data),
            policy=None if tolerance is None else policy_for(tolerance),
            model=chosen_model(model),
            allow_hosts=list(allow_hosts),
            create=create,
        )
        self._backend: Backend = EmbeddedBackend(options)
        if broker is not None:  # aiokafka is slow to import
            from sameframe.streams.kafka.backend import KafkaBackend
            from sameframe.streams.kafka.settings import load_settings

            file = None if kafka_settings is None else Path(kafka_settings)
            self._backend = KafkaBackend(options, load_settings(broker, prefix, file))
        # A `Service` sets these. The pending videos are acknowledged, and not yet judged.
        self.serving = False
        self.pending: Container[str] = ()
        self._is_open = False
        self._lookups: Lookups | None = None
        self._streams = WeakSet[AsyncGenerator[Verdict, None]]()

    async def __aenter__(self) -> Self:
        await self._backend.open(serving=self.serving)
        self._is_open = True
        return self

    async def __aexit__(self, *_: object) -> None:
        self._is_open, self._lookups = False, None
        for stream in [*self._streams]:  # those that a caller left early
            with suppress(RuntimeError):  # it is being closed already
                await stream.aclose()
        await self._backend.aclose()

    @property
    def backend(self) -> Backend:
        if not self._is_open:
            raise LibraryError("the library is not open; use it in a `with` block")
        return self._backend

    # Adding, and asking.

    async def ingest(
        self, uploads: Given | Checked, *, live: bool = False
    ) -> AsyncGenerator[Verdict, None]:
        """Yields a verdict for each upload, in input order, once it is safely on disk.

        With `live`, each is judged when it is ready, so that a long video holds nothing up.
        A chart among them has no verdict, and takes effect after the uploads before it.
        """
        async with self._closed_on_exit(self.backend.ingest(checked(uploads), live)) as verdicts:
            async for verdict in verdicts:
                yield verdict

    async def set_chart(self, chart: Chart | Mapping[str, Any]) -> None:
        """Says which videos a region lists now. The rest leave its feed."""
        await self.backend.submit([Charted(chart_from(fields_of(chart)))])

    async def find(self, file: File, *, tolerance: float | str | None = None) -> list[Match]:
        """The stored videos that a file matches, best first. Nothing is added."""
        local = await self.backend.local()
        policy, runtime = _whole(tolerance, await local.folder.videos.policy()), local.runtime()
        media = await media_of(file, await local.fingerprinter())
        self._lookups = self._lookups or Lookups(local.folder.videos)
        return await self._lookups.matches(media, await runtime.look_up(media), policy)

    async def verdict(self, video_id: str) -> Verdict | None:
        video = (await (await current_folder(self.backend)).videos.get([video_id])).get(video_id)
        return video.verdict if video else None

    async def verdicts(self, *, follow: bool = False) -> AsyncGenerator[Verdict, None]:
        """Every video's current verdict, oldest first; with `follow`, new ones for ever after."""
        async with self._closed_on_exit(self.backend.verdicts(follow)) as verdicts:
            async for verdict in verdicts:
                yield verdict

    async def status(self) -> LibraryStatus:
        return await status_of(await current_folder(self.backend))

    # Policies, and replay.

    async def policy(self, tolerance: float | str | None = None) -> Policy:
        """The policy in force; or that, with another tolerance."""
        async with self.backend.history() as history:
            return _whole(tolerance, await history.policy())

    async def policies(self) -> list[PolicyRecord]:
        """Every policy that has been in force, oldest first."""
        async with self.backend.history() as history:
            return await history.policies()

    async def replay(
        self, *policies: PolicyLike, since: datetime | None = None, until: datetime | None = None
    ) -> list[ReplayReport]:
        """What each policy would change, among the videos last seen in a range. Changes nothing."""
        async with self.backend.history() as history:
            in_force = await history.policy()
            return await dry_run(history, [_whole(p, in_force) for p in policies], since, until)

    async def replay_verdicts(
        self, policy: PolicyLike, *, since: datetime | None = None, until: datetime | None = None
    ) -> AsyncGenerator[Verdict, None]:
        """Every video's verdict as it would be under a policy. Changes nothing."""
        folder = await current_folder(self.backend)
        whole = _whole(policy, await folder.videos.policy())
        async with _snapshot(folder) as videos:
            async for verdict in replayed_verdicts(videos, whole, since, until):
                yield verdict

    async def apply(self, policy: PolicyLike) -> list[Verdict]:
        """Puts a policy in force, for all history and from now on."""
        folder = await current_folder(self.backend)
        whole = _whole(policy, await folder.videos.policy())
        return await submit_change(self.backend, folder, [PolicySet(whole)])

    # Corrections, removals and spam flags.

    async def not_duplicate(self, video_id: str, of: str | None = None) -> list[Verdict]:
        """Keeps a video out of another's cluster for good; by default, out of its present one."""
        return await self._correct("apart", video_id, of)

    async def duplicate(self, video_id: str, of: str) -> list[Verdict]:
        """Hides a video in another's cluster. Its own copies go with it."""
        return await self._correct("same", video_id, of)

    async def make_original(self, video_id: str) -> list[Verdict]:
        """Shows this member of a cluster, and hides the former original behind it."""
        return await self._correct("original", video_id)

    async def forget_corrections(self, video_id: str) -> list[Verdict]:
        return await self._correct("forget", video_id)

    async def remove(self, *video_ids: str, dry_run: bool = False) -> list[Verdict]:
        """Erases videos. The rest are judged as if those had never come.

        With `dry_run` nothing changes, and it gives the present verdicts of those that would go.
        """
        folder = await current_folder(self.backend)
        judged = [v for v in dict.fromkeys(video_ids) if public_id(v) not in self.pending]
        verdicts = [video.verdict for video in await _present(folder, judged)]
        return verdicts if dry_run else await self._act(folder, "remove", video_ids)

    async def remove_unseen(self, period: timedelta, *, dry_run: bool = False) -> list[Verdict]:
        """Removes the videos that no upload or chart has named for that long, but no takedown."""
        if period < timedelta():
            raise InputError("the period is negative, and would remove every video")
        async with _snapshot(folder := await current_folder(self.backend)) as videos:
            video_ids = await videos.unseen_since(datetime.now(UTC) - period)
            if dry_run:
                found = await videos.get(video_ids)
                return [found[video_id].verdict for video_id in video_ids]
        return await self._act(folder, "remove", video_ids)

    async def block(self, *video_ids: str) -> list[Verdict]:
        """Takes down their whole clusters, later copies too."""
        await _present(folder := await current_folder(self.backend), video_ids)
        return await self._act(folder, "block", video_ids)

    async def lift(self, *video_ids: str) -> list[Verdict]:
        await _present(folder := await current_folder(self.backend), video_ids)
        return await self._act(folder, "lift", video_ids)

    async def flagged_channels(self) -> list[Channel]:
        """Those flagged as spam: each has more than five copies in one cluster."""
        async with _snapshot(await current_folder(self.backend)) as videos:
            return await videos.channels.flagged()

    async def clear_flag(self, channel_id: str) -> None:
        """Forgives a channel's copies so far. Six more in one cluster flag it again."""
        async with _snapshot(folder := await current_folder(self.backend)) as videos:
            witness = await videos.channels.witness(channel_id)
        if not witness:
            raise InputError(f"the channel {channel_id} is not flagged")
        await self._act(folder, "clear", [witness])

    # Tuning, and copies.

    async def tune(
        self,
        *labels: Labels,
        precision: float | str = 0.95,
        corrections: bool = True,
        pick: int | None = None,
        report: str | os.PathLike[str] | None = None,
        to_label: str | os.PathLike[str] | None = None,
    ) -> Tuning:
        """Recommends a tolerance from labelled pairs. It writes only the files that are named."""
        from sameframe.tuning.run import tune

        file = (await current_folder(self.backend)).database.file
        return await tune(file, labels, precision, corrections, pick, report, to_label)

    async def rebuild(
        self,
        *,
        into: str | os.PathLike[str] | None = None,
        model: str | os.PathLike[str] | None = None,
    ) -> None:
        """Makes the store and the indexes again from the ledger, here or in a new folder.

        With `model`, the new folder's fingerprints are renewed from the stored sketches.
        """
        if into is not None:
            from sameframe.streams.embedded.copying import copy_library

            return await copy_library(
                await current_folder(self.backend), Path(into), chosen_model(model)
            )
        if model:
            raise InputError("another model needs a new folder: give --into too")
        return await self.backend.rebuild()

    async def backup(self, into: str | os.PathLike[str]) -> None:
        """Copies all that is acknowledged into a new folder, which is itself a library."""
        await back_up(await current_folder(self.backend), Path(into))

    async def _correct(
        self, action: Action, video_id: str, other: str | None = None
    ) -> list[Verdict]:
        if video_id == other:
            raise InputError(f"{video_id} is named twice; name two videos")
        folder = await current_folder(self.backend)
        videos = await _present(folder, [video_id, other] if other else [video_id])
        if unread := [video.verdict.video_id for video in videos if not video.since]:
            raise InputError(f"{unread[0]} could not be read, so it is in no cluster")
        if action == "apart" and not (other := other or videos[0].verdict.duplicate_of):
            raise InputError(f"{video_id} is not hidden; name the video that it is not a copy of")
        return await self._act(folder, action, [video_id], other)

    async def _act(
        self, folder: Folder, action: Action, video_ids: Sequence[str], other: str | None = None
    ) -> list[Verdict]:
        groups = pages([*dict.fromkeys(map(public_id, video_ids))], MOST_IDS)
        acts = [new_act(action, tuple(group), other and public_id(other)) for group in groups]
        return await submit_change(self.backend, folder, acts)

    def _closed_on_exit(
        self, verdicts: AsyncGenerator[Verdict, None]
    ) -> aclosing[AsyncGenerator[Verdict, None]]:
        self._streams.add(verdicts)
        return aclosing(verdicts)


def _whole(policy: PolicyLike | None, in_force: Policy) -> Policy:
    if policy is None or isinstance(policy, Policy):
        return policy or in_force
    return replace(in_force, tolerance=policy_for(policy).tolerance)


@asynccontextmanager
async def _snapshot(folder: Folder) -> AsyncIterator[Videos]:
    """The library as it is now, unchanging while the block lasts."""
    async with Database.frozen(folder.database.file) as database:
        yield Videos(database)


async def _present(folder: Folder, video_ids: Sequence[str]) -> list[Video]:
    async with _snapshot(folder) as videos:
        found = await videos.get(video_ids)
    for video_id in video_ids:
        if video_id not in found or found[video_id].verdict.status == "removed":
            raise InputError(f"there is no video {video_id} in the library; nothing was changed")
    return [found[video_id] for video_id in video_ids]
