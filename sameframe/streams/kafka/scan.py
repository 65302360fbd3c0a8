"""Replay straight from the outcomes topic. Two passes cost far less than making a local copy."""

from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from datetime import datetime
from typing import Any

from msgspec import Struct, field

from sameframe.replay.dry_run import Amendments, Answers
from sameframe.schemas.history import HistoryStep, Observation, others
from sameframe.schemas.policy import Policy
from sameframe.schemas.reports import PolicyRecord
from sameframe.schemas.video import Sighting
from sameframe.streams.kafka.broker import Broker
from sameframe.streams.kafka.wire import Codec


# The fields of an outcome that a replay reads; the decoder skips the rest.
class _Verdict(Struct, gc=False):
    video_id: str
    status: str
    duplicate_of: str | None


class _Video(Struct, gc=False):
    verdict: _Verdict
    seen_at: datetime | None


class _Outcome(Struct, gc=False):
    seq: int
    part: int = 0
    steps: tuple[HistoryStep, ...] = field(default=(), name="cases")
    rewritten: tuple[Observation, ...] = ()
    videos: tuple[_Video, ...] = ()
    policy: PolicyRecord | None = None
    sighting: Sighting | dict[str, Any] | None = None  # format 2's came with its video's record


class _Outcomes(Struct):
    outcomes: list[_Outcome]


_OUTCOMES = Codec[_Outcomes](_Outcomes)


class ScannedHistory:
    """The `HistorySource` of the outcomes topic, up to the offset `end`."""

    def __init__(self, broker: Broker, end: int) -> None:
        self._broker, self._end = broker, end
        self._tied: set[str] = set()
        self._amendments = Amendments()
        self._latest: dict[str, _Video] = {}

    async def policy(self) -> Policy:
        return await self._broker.policy()

    async def policies(self) -> list[PolicyRecord]:
        """The first pass, which also finds the tied videos."""
        policies: list[PolicyRecord] = []
        async for outcomes in self._outcomes():
            for outcome in outcomes:
                if (record := outcome.policy) and not outcome.part:
                    number = len(policies) + 1
                    policies.append(PolicyRecord(number, record.at, record.policy))
                self._amendments.note(outcome.steps, outcome.rewritten)
                for step in outcome.steps + outcome.rewritten:
                    if tied := others(step):
                        self._tied.update(tied, [step.video_id])
        return policies

    async def tied_steps(self) -> AsyncIterator[Sequence[HistoryStep]]:
        await self.policies()
        tied, latest = self._tied, self._latest
        async for outcomes in self._outcomes():
            steps = [step for o in outcomes for step in o.steps if step.video_id in tied]
            yield self._amendments.applied(steps)
            for outcome in outcomes:
                for video in outcome.videos:
                    if video.verdict.video_id in tied:
                        latest[video.verdict.video_id] = video
                each = outcome.sighting
                if isinstance(each, Sighting) and (own := latest.get(each.video_id)):
                    own.seen_at = max(each.seen_at, own.seen_at or each.seen_at)

    async def answers(self, since: datetime | None, until: datetime | None) -> Answers:
        return {
            video_id: (video.verdict.status, video.verdict.duplicate_of)
            for video_id, video in self._latest.items()
            if (seen := video.seen_at) and (since or seen) <= seen and not (until and seen >= until)
        }

    async def _outcomes(self) -> AsyncIterator[list[_Outcome]]:
        """Each once: a resolver that was being replaced may have sent some again."""
        broker, last = self._broker, (0, 0)
        async with aclosing(broker.read(broker.partition("outcomes"), 0, self._end)) as batches:
            async for messages in batches:
                fresh = []
                for pack in _OUTCOMES.decode_all(messages):
                    for outcome in pack.outcomes:
                        if (outcome.seq, outcome.part) > last:
                            last = outcome.seq, outcome.part
                            fresh.append(outcome)
                yield fresh
