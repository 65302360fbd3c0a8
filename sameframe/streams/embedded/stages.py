"""The stages after the ledger, in one process. Their topics are calls, and hold one batch."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from sameframe.agents.resolver import resolve
from sameframe.schemas.ledger import Entry, runs
from sameframe.schemas.video import Outcome
from sameframe.store.videos import Videos
from sameframe.streams.judge import Findings, Shards, match, searches_for
from sameframe.streams.topology import (
    ANSWERS,
    LEDGER,
    MATCHER,
    ORDERED_STAGES,
    OUTCOMES,
    RESOLVER,
    SEARCHES,
    WRITER,
    Stage,
    Topic,
)


class InProcessStages:
    """Publishing a batch runs each stage that follows its topic, in the topology's order.

    A stage is given the latest batch of each topic that it reads. The writer has recorded an
    outcome by the time that publishing it returns, so the resolver needs no store of its own.
    """

    def __init__(self, shards: Shards, store: Videos) -> None:
        self._shards, self._store = shards, store
        self._latest: dict[Topic[Any], object] = {}
        self._agents: dict[Stage, Callable[..., Awaitable[None]]] = {
            MATCHER: self._matcher,
            RESOLVER: self._resolver,
            WRITER: self._writer,
        }

    async def judge(self, entries: Sequence[Entry]) -> None:
        """Takes the numbered steps of `streams.judge.judge`, with the same result after a crash."""
        for run in runs(entries):
            await self._publish(SEARCHES, await searches_for(self._store, run))  # 1
            await self._publish(LEDGER, run)  # 2, 3

    async def _publish(self, topic: Topic[Any], batch: object) -> None:
        self._latest[topic] = batch
        for stage in ORDERED_STAGES:
            if stage.reads[0] is topic:
                await self._agents[stage](*(self._latest[each] for each in stage.reads))

    async def _matcher(self, run: Sequence[Entry], searches: dict[int, str]) -> None:
        await self._publish(ANSWERS, await match(self._shards, run, searches))

    async def _resolver(self, run: Sequence[Entry], answers: Findings) -> None:
        await resolve(self._store, partial(self._publish, OUTCOMES), run, *answers)

    async def _writer(self, outcomes: list[Outcome], _: Sequence[Entry]) -> None:
        """The entries themselves are in its file already."""
        await self._store.record(outcomes)
