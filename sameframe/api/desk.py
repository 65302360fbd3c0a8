"""What an operator does to a library's history: retune, correct, remove. For either runtime."""

from abc import abstractmethod
from collections.abc import AsyncGenerator, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from sameframe.schemas.errors import InputError
from sameframe.schemas.ledger import MOST_IDS, Action, Event, PolicySet, new_act
from sameframe.schemas.paging import pages
from sameframe.schemas.policy import Policy, policy_for
from sameframe.schemas.reports import Channel, PolicyRecord, ReplayReport
from sameframe.schemas.verdict import Verdict
from sameframe.schemas.video import Video
from sameframe.store.videos import Videos

PolicyLike = Policy | float | str  # a tolerance keeps the rest of the policy in force

PAGE = 2000


class Desk(AbstractAsyncContextManager["Desk", None]):
    """Whatever changes something returns the verdicts that it revised, once they are durable."""

    @abstractmethod
    def _history(self) -> AbstractAsyncContextManager[Videos]:
        """The library as it is now, unchanging while the block lasts."""

    @abstractmethod
    async def _submit(self, events: Sequence[Event]) -> list[Verdict]:
        """Appends to the ledger, and waits for the outcomes."""

    async def policy(self, tolerance: float | str | None = None) -> Policy:
        """The policy in force; or that, with another tolerance."""
        policy = await self._in_force()
        return (
            policy
            if tolerance is None
            else replace(policy, tolerance=policy_for(tolerance).tolerance)
        )

    async def policies(self) -> list[PolicyRecord]:
        """Every policy that has been in force, oldest first."""
        async with self._history() as videos:
            return await videos.policies()

    async def replay(
        self, *policies: PolicyLike, since: datetime | None = None, until: datetime | None = None
    ) -> list[ReplayReport]:
        """What each policy would change, among the videos last seen in a range. Changes nothing."""
        from sameframe.replay.dry_run import dry_run

        whole = [await self._whole(policy) for policy in policies]
        async with self._history() as videos:
            return await dry_run(videos, whole, since, until)

    async def replay_verdicts(
        self, policy: PolicyLike, *, since: datetime | None = None, until: datetime | None = None
    ) -> AsyncGenerator[Verdict, None]:
        """Every video's verdict as it would be under a policy. Changes nothing."""
        from sameframe.matching.decide.state import merged, numbered
        from sameframe.replay.dry_run import replayed

        whole, position = await self._whole(policy), 0
        async with self._history() as videos:
            [state] = await replayed(videos.history, await videos.history.all_tied(), [whole])
            while page := await videos.verdicts_after(position, PAGE):
                position, ids = page[-1][0], [verdict.video_id for _, verdict in page]
                wanted = await videos.answers(ids, since, until)
                stored = await videos.get([v for v in wanted if v in state.videos])
                for _, verdict in page:
                    if video := stored.get(verdict.video_id):
                        yield numbered(merged(video, state.videos[verdict.video_id]), video).verdict
                    elif verdict.video_id in wanted:
                        yield verdict

    async def apply(self, policy: PolicyLike) -> list[Verdict]:
        """Puts a policy in force, for all history and from now on."""
        return await self._change([PolicySet(await self._whole(policy))])

    async def not_duplicate(self, video_id: str, of: str | None = None) -> list[Verdict]:
        """Keeps a video out of another's cluster for good; by default, out of its present one."""
        [video, *_] = await self._judged(video_id, of)
        if not (of := of or video.verdict.duplicate_of):
            raise InputError(f"{video_id} is not hidden; name the video that it is not a copy of")
        return await self._act("apart", [video_id], of)

    async def duplicate(self, video_id: str, of: str) -> list[Verdict]:
        """Hides a video in another's cluster. Its own copies go with it."""
        await self._judged(video_id, of)
        return await self._act("same", [video_id], of)

    async def make_original(self, video_id: str) -> list[Verdict]:
        """Shows this member of a cluster, and hides the former original behind it."""
        await self._judged(video_id, None)
        return await self._act("original", [video_id])

    async def forget_corrections(self, video_id: str) -> list[Verdict]:
        await self._judged(video_id, None)
        return await self._act("forget", [video_id])

    async def remove(self, *video_ids: str, dry_run: bool = False) -> list[Verdict]:
        """Erases videos. The rest are judged as if those had never come.

        With `dry_run` nothing changes, and it gives the present verdicts of those that would go.
        """
        videos = await self._present([v for v in dict.fromkeys(video_ids) if not self._awaits(v)])
        return (
            [video.verdict for video in videos] if dry_run else await self._act("remove", video_ids)
        )

    async def remove_unseen(self, period: timedelta, *, dry_run: bool = False) -> list[Verdict]:
        """Removes the videos that no upload or chart has named for that long, but no takedown."""
        if period < timedelta():
            raise InputError("the period is negative, and would remove every video")
        async with self._history() as videos:
            video_ids = await videos.unseen_since(datetime.now(UTC) - period)
            if dry_run:
                found = await videos.get(video_ids)
                return [found[video_id].verdict for video_id in video_ids]
        return await self._act("remove", video_ids)

    async def block(self, *video_ids: str) -> list[Verdict]:
        """Takes down their whole clusters, later copies too."""
        await self._present(video_ids)
        return await self._act("block", video_ids)

    async def lift(self, *video_ids: str) -> list[Verdict]:
        await self._present(video_ids)
        return await self._act("lift", video_ids)

    async def flagged_channels(self) -> list[Channel]:
        """Those flagged as spam: each has more than five copies in one cluster."""
        async with self._history() as videos:
            return await videos.channels.flagged()

    async def clear_flag(self, channel_id: str) -> None:
        """Forgives a channel's copies so far. Six more in one cluster flag it again."""
        async with self._history() as videos:
            witness = await videos.channels.witness(channel_id)
        if not witness:
            raise InputError(f"the channel {channel_id} is not flagged")
        await self._act("clear", [witness])

    def _awaits(self, video_id: str) -> bool:
        """Whether an upload of it is acknowledged, and has no verdict yet."""
        return False

    async def _in_force(self) -> Policy:
        async with self._history() as videos:
            return await videos.policy()

    async def _whole(self, policy: PolicyLike) -> Policy:
        return policy if isinstance(policy, Policy) else await self.policy(policy)

    async def _present(self, video_ids: Sequence[str]) -> list[Video]:
        async with self._history() as videos:
            found = await videos.get(video_ids)
        for video_id in video_ids:
            if video_id not in found or found[video_id].verdict.status == "removed":
                raise InputError(
                    f"there is no video {video_id} in the library; nothing was changed"
                )
        return [found[video_id] for video_id in video_ids]

    async def _judged(self, video_id: str, other: str | None) -> list[Video]:
        if video_id == other:
            raise InputError(f"{video_id} is named twice; name two videos")
        videos = await self._present([video_id, other] if other else [video_id])
        if unread := [video.verdict.video_id for video in videos if not video.since]:
            raise InputError(f"{unread[0]} could not be read, so it is in no cluster")
        return videos

    async def _act(
        self, action: Action, video_ids: Sequence[str], other: str | None = None
    ) -> list[Verdict]:
        groups = map(tuple, pages([*dict.fromkeys(video_ids)], MOST_IDS))
        return await self._change([new_act(action, group, other) for group in groups])

    async def _change(self, events: Sequence[Event]) -> list[Verdict]:
        """History is about to be played again, so what it lacks is made up first."""
        async with self._history() as videos:
            incomplete = bool(events and await videos.history.incomplete())
        return await self._submit([new_act("recheck"), *events] if incomplete else events)
