"""Ledger entries in; one shard's verified candidates out."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from sameframe.agents import jobs
from sameframe.agents.glance import glance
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

    async def look_up(self, media: Media, quickly: Runner | None = None) -> ShardAnswer:
        """Verifies everything shortlisted, or `quickly` the likeliest. Adds nothing."""
        shortlists = self.shard.search(media)
        query = _Query(media, shortlists, [*choose(shortlists, None, every=True)])
        pictures = await self._pictures(query.chosen)
        if not quickly:
            return await self._answer(0, query, pictures)
        others = {seq: event.media for seq, event in pictures.items()}
        found = await glance(media, shortlists, others, quickly)
        candidates = tuple(
            candidate(media, seq, event.upload.video_id, event.media, found.get(seq, (None, None)))
            for seq, event in pictures.items()
        )
        return ShardAnswer(0, self.shard.number, shortlists, candidates)

    async def _answer(
        self, seq: int, query: _Query | None, pictures: Mapping[int, Fingerprinted]
    ) -> ShardAnswer:
        if query is None:
            return ShardAnswer(seq, self.shard.number)
        own, shortlists, chosen = query
        others = [pictures[other].media for other in chosen]
        measured: list[Measured] = [(None, None)] * len(others)
        try:
            if others:
                measured = await self._runner.run(jobs.verify, own, others, pace="urgent")
        except (ImportError, MemoryError, SameframeError):  # the installation is at fault
            raise
        except Exception:  # one bad pair must not stop the ledger for good; unverified is visible
            log.exception("ledger entry %d could not be verified", seq)
        candidates = tuple(
            candidate(own, other, pictures[other].upload.video_id, media, found)
            for other, media, found in zip(chosen, others, measured, strict=True)
        )
        return ShardAnswer(seq, self.shard.number, shortlists, candidates)
