"""A pair's score: the lowest tolerance at which the real decision calls it a duplicate."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping
from functools import cache

from msgspec.structs import replace

from sameframe.matching.decide.links import links
from sameframe.matching.decide.state import ClusterState
from sameframe.schemas.history import Observation, others
from sameframe.schemas.policy import KNOTS, Policy, compile_policy
from sameframe.schemas.verdict import Match
from sameframe.schemas.video import Video
from sameframe.store.videos import Videos
from sameframe.tuning.records import Key, Pair, Side, key

NO_EVIDENCE = "the search did not bring the two together"


def dial(policy: Policy) -> list[float]:
    """The tolerances that are tried: the whole numbers, and the one in force."""
    return sorted({*map(float, range(KNOTS[0], KNOTS[-1] + 1)), policy.tolerance})


class Scorer:
    """Reads stored evidence only. Corrections do not move a score: they are what it is tried on."""

    def __init__(
        self, policy: Policy, videos: Mapping[str, Video], steps: Mapping[str, Observation]
    ) -> None:
        self._dial = dial(policy)
        self._rules = [
            compile_policy(replace(policy, tolerance=tolerance)) for tolerance in self._dial
        ]
        self.videos, self._steps = videos, steps

    def is_read(self, video_id: str) -> bool:
        return video_id in self._steps

    def pairs(self, wanted: Collection[Key]) -> dict[Key, Pair]:
        """Of videos that were read. Either of two may hold evidence on the other."""
        found: dict[Key, Pair] = {}
        for own_id in sorted({video_id for pair in wanted for video_id in pair}):
            named = {other for other in others(self._steps[own_id]) if key(own_id, other) in wanted}
            for pair in self.of(own_id, named):
                rival = found.get(pair.key)
                if rival is None or (pair.score is not None and not rival.is_called(pair.score)):
                    found[pair.key] = pair
        return {pair: found.get(pair) or self._strangers(pair) for pair in wanted}

    def of(self, own_id: str, other_ids: Collection[str] | None = None) -> Iterator[Pair]:
        """The pairs that one video's evidence makes with those others, or with any."""
        own, step, last = self.videos[own_id], self._steps[own_id], len(self._dial) - 1
        if other_ids is not None and not other_ids:
            return
        candidates = step.evidence.candidates

        @cache  # an upload's candidates are decided together, since they show what is common
        def at(notch: int) -> dict[str, Match]:
            found = links(own, candidates, self.videos, self._rules[notch])
            return {link.match.video_id: link.match for link in found}

        def first_notch(other_id: str) -> int:
            return bisect_left(range(last), True, key=lambda notch: _calls(at(notch)[other_id]))

        for other_id, loosest in at(last).items():
            if other_id == own_id or not (other_ids is None or other_id in other_ids):
                continue
            notch = first_notch(other_id) if _calls(loosest) else last + 1
            entries = (c for c in candidates if c.video_id == other_id)
            seq = max(entries, key=lambda c: (bool(c.timeline and loosest.segments), c.seq)).seq
            yield Pair(
                earlier=self._side(other_id, seq),
                later=self._side(own_id, step.seq),
                score=self._dial[notch] if notch <= last else None,
                reason=at(max(0, notch - 1))[other_id].reason,
                confidence=loosest.confidence,
                identical=loosest.identical,
                segment=max(loosest.segments, key=lambda s: s.end_s - s.start_s, default=None),
            )

    def _strangers(self, pair: Key) -> Pair:
        sides = (self._side(video_id, self._steps[video_id].seq) for video_id in pair)
        earlier, later = sorted(sides, key=lambda side: side.seq)
        return Pair(earlier, later, None, NO_EVIDENCE)

    def _side(self, video_id: str, seq: int) -> Side:
        facts = self.videos[video_id].facts
        return Side(video_id, seq, facts.title, facts.channel_id, facts.duration_s)


def _calls(match: Match) -> bool:
    return match.relation == "duplicate"


class _Clerk(ClusterState):
    """Keeps the step that each video was last judged on, and judges none."""

    def judge(self, own_id: str, frees: bool = False) -> None:
        pass


async def scorer_for(store: Videos, policy: Policy, video_ids: Collection[str]) -> Scorer:
    """Touches those videos and their candidates, and no others."""
    videos, clerk = await store.get(video_ids), _Clerk(policy, {})
    async for page in store.history.of([v for v, video in videos.items() if video.since]):
        for step in page:
            if (
                isinstance(step, Observation) and not step.old
            ):  # that has only an imported table's hashes
                clerk.see(step)
    named = {other for step in clerk.steps.values() for other in others(step)}
    return Scorer(policy, videos | await store.get(named - videos.keys()), clerk.steps)
