"""Ledger entries in; one shard's verified candidates out."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from sameframe.agents import jobs
from sameframe.agents.workers import Runner
from sameframe.matching.distances import Measured, candidate
from sameframe.matching.shard import Shard
from sameframe.matching.shortlists import choose
from sameframe.schemas.errors import SameframeError
from sameframe.schemas.evidence import Hit, ShardAnswer
from sameframe.schemas.fingerprint import Media
from sameframe.schemas.ledger import Entry, Fingerprinted
from sameframe.schemas.upload import video_key

# Looks up entries that the shard holds, those of the batch in hand included.
Pictures = Callable[[Collection[int]], Awaitable[Mapping[int, Fingerprinted]]]

log = logging.getLogger(__name__)


class _Query(NamedTuple):
    media: Media
    shortlists: tuple[list[Hit], ...]
    chosen: list[int]
    passed_over: Collection[int] = ()  # chosen for their distances alone


class Matcher:
    def __init__(self, shard: Shard, pictures: Pictures, runner: Runner) -> None:
        self.shard, self._pictures, self._runner = shard, pictures, runner

    async def handle(self, entries: Sequence[Entry]) -> list[ShardAnswer]:
        """Each entry is searched before it is added, so it meets lower numbers only."""
        queries = {}
        for entry in entries:
            if isinstance(event := entry.event, Fingerprinted):
                shortlists = self.shard.search(event.media)
                chosen = choose(shortlists, video_key(event.upload.video_id))
                queries[entry.seq] = _Query(event.media, shortlists, [*chosen])
            self.shard.apply(entry)
            await asyncio.sleep(0)  # lets fetches and workers be served between searches
        pictures = await self._pictures({seq for query in queries.values() for seq in query.chosen})
        return await asyncio.gather(
            *(self._answer(entry.seq, queries.get(entry.seq), pictures) for entry in entries)
        )

    async def look_up(self, media: Media, thorough: bool = True) -> ShardAnswer:
        """Verifies everything shortlisted, or else only what is promising. Adds nothing."""
        shortlists = self.shard.search(media)
        chosen = choose(shortlists, None, every=True)
        wanted = {hit.seq for hits in shortlists for hit in hits if thorough or hit.promising}
        query = _Query(media, shortlists, [*chosen], chosen.keys() - wanted)
        return await self._answer(0, query, await self._pictures(query.chosen))

    async def _answer(
        self, seq: int, query: _Query | None, pictures: Mapping[int, Fingerprinted]
    ) -> ShardAnswer:
        if query is None:
            return ShardAnswer(seq, self.shard.number)
        own, shortlists, chosen, passed_over = query
        chosen = sorted(chosen, key=lambda other: other in passed_over)
        others = [pictures[other].media for other in chosen]
        measured: list[Measured] = [(None, None)] * len(others)
        try:
            if wanted := others[: len(others) - len(passed_over)]:
                done = await self._runner.run(jobs.verify, own, wanted, pace="urgent")
                measured[: len(done)] = done
        except (ImportError, MemoryError, SameframeError):  # the installation is at fault
            raise
        except Exception:  # one bad pair must not stop the ledger for good; unverified is visible
            log.exception("ledger entry %d could not be verified", seq)
        candidates = tuple(
            candidate(own, other, pictures[other].upload.video_id, media, found)
            for other, media, found in zip(chosen, others, measured, strict=True)
        )
        return ShardAnswer(seq, self.shard.number, shortlists, candidates)
