"""Ledger entries to verdicts: the matcher's and the resolver's steps, with no transport."""

from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple, Protocol

from sameframe.agents.resolver import resolve, to_search_again
from sameframe.matching.index.shortlists import combine
from sameframe.replay.outcomes import Record
from sameframe.schemas.evidence import Evidence, ShardAnswer
from sameframe.schemas.ledger import Entry, Uploaded, runs
from sameframe.schemas.upload import video_key
from sameframe.store.videos import Videos


class Shards(Protocol):
    """All the shards, as the resolver sees them. For an entry, each gives one answer."""

    async def answer(self, entries: Sequence[Entry]) -> Sequence[Sequence[ShardAnswer]]: ...

    def search_again(
        self, entry: Entry, earlier: Sequence[int]
    ) -> AsyncIterator[Sequence[ShardAnswer]]: ...


class Findings(NamedTuple):
    """What the shards found for one run of entries."""

    evidence: dict[int, Evidence]  # by entry
    searched_again: dict[int, str]  # the earlier entries among those, each with its video


async def judge(entries: Sequence[Entry], shards: Shards, store: Videos, record: Record) -> None:
    """Take durable ledger entries to recorded verdicts.

    1. Where an entry takes content away, the resolver names the uploads that met it.
    2. Each shard searches for those again. Then it searches for the entries, verifies, and adds
       its own pictures, in memory.
    3. The resolver decides, in order. One transaction records the evidence, the verdicts and the
       place reached.

    A crash before 3 ends loses nothing: the entries are judged again, to the same result.
    """
    for run in runs(entries):
        again = await searches_for(store, run)  # 1
        findings = await match(shards, run, again)  # 2
        await resolve(store, record, run, *findings)  # 3


async def searches_for(store: Videos, run: Sequence[Entry]) -> dict[int, str]:
    """The earlier entries that must be searched for again before this run is decided."""
    return await to_search_again(store, run[0]) if run[0].searches_again else {}


async def match(shards: Shards, run: Sequence[Entry], again: dict[int, str]) -> Findings:
    """Combines every shard's answers, to the earlier entries and then to the run's own."""
    evidence = {}
    if run[0].searches_again:
        async for answers in shards.search_again(run[0], [*again]):
            seq = answers[0].seq
            evidence[seq] = combine(answers, video_key(again[seq]))
    for entry, answers in zip(run, await shards.answer(run), strict=True):
        if isinstance(event := entry.event, Uploaded) and event.media:
            evidence[entry.seq] = combine(answers, video_key(event.upload.video_id))
    return Findings(evidence, again)
