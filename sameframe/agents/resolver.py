"""Every shard's answers in; outcomes, with their verdicts, out."""

from collections.abc import Sequence

from sameframe.matching.resolve import resolve
from sameframe.matching.shortlists import combine
from sameframe.schemas.evidence import ShardAnswer
from sameframe.schemas.ledger import Entry, PolicySet
from sameframe.schemas.upload import video_key
from sameframe.schemas.video import Outcome
from sameframe.store.videos import Videos


class Resolver:
    """`videos` must hold every earlier outcome: record each batch before asking for the next."""

    def __init__(self, videos: Videos) -> None:
        self._videos = videos

    async def handle(
        self, entries: Sequence[Entry], answers: Sequence[Sequence[ShardAnswer]]
    ) -> list[Outcome]:
        """`answers` has, for each entry, one answer from each shard."""
        own_ids = [
            None if isinstance(entry.event, PolicySet) else entry.event.upload.video_id
            for entry in entries
        ]
        evidence = [
            combine(each, video_key(video_id) if video_id else None)
            for video_id, each in zip(own_ids, answers, strict=True)
        ]
        ids = {*filter(None, own_ids), *(c.video_id for e in evidence for c in e.candidates)}
        videos = await self._videos.get(ids)
        originals = {videos[i].verdict.duplicate_of for i in own_ids if i in videos}
        videos |= await self._videos.get({*filter(None, originals)} - ids)

        policy, outcomes = await self._videos.policy(), []
        for entry, measured in zip(entries, evidence, strict=True):
            outcomes.append(outcome := resolve(entry, measured, videos, policy))
            videos |= {video.verdict.video_id: video for video in outcome.videos}
            policy = outcome.policy or policy
        return outcomes
