"""The matcher: ledger entries in; one shard's verified candidates out."""

import asyncio
import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Protocol, TypeVar

from threadpoolctl import ThreadpoolController

from sameframe.matching.decide.pictures import is_linked
from sameframe.matching.distances import Measured, candidate
from sameframe.matching.index.screening import screen, to_screen
from sameframe.matching.index.shard import Query, Shard, Shortlists, queries_of
from sameframe.matching.index.shortlists import (
    ALL_SHORTLISTS,
    PICTORIAL_BITS,
    choose,
    may_be_chosen,
    search_params,
    sibling_lists,
)
from sameframe.pool import jobs
from sameframe.pool.workers import Runner, WorkerLostError
from sameframe.schemas.errors import SameframeError
from sameframe.schemas.evidence import Hit, ShardAnswer
from sameframe.schemas.fingerprint import Fingerprint, Media
from sameframe.schemas.ledger import Entry, runs
from sameframe.schemas.paging import pages
from sameframe.schemas.policy import DEFAULT_POLICY, thresholds
from sameframe.store.errors import damaged_record

Others = Mapping[int, tuple[str, Media]]  # by entry, a video's id and its content
# Not the library's, so that the tolerance moves only the decision.
LIMITS = thresholds(DEFAULT_POLICY)


class Stored(Protocol):
    """The content that a shard holds, that of the batch in hand included."""

    async def thumbnails(self, seqs: Collection[int]) -> Mapping[int, Fingerprint]: ...
    async def media(self, seqs: Collection[int]) -> Others: ...
    async def renewals(self, seqs: Collection[int]) -> Mapping[int, list[tuple[int, Media]]]: ...


Part = TypeVar("Part")
Result = TypeVar("Result")

SEARCHED_AT_ONCE = 256
RANKED_AT_ONCE = 48  # siblings
UNRANKED = 1 << 30  # it comes after all that could be ranked
# Before each further try of a pair whose process died. Whatever is killing them may pass.
PAUSES_S = (0, 0.5, 2)

log = logging.getLogger(__name__)
# The cores belong to the workers, and BLAS's idle threads would spin on them.
_one_thread = partial(ThreadpoolController().limit, limits=1)


class Matcher:
    """The stage that searches one shard for each upload, and verifies what it finds."""

    def __init__(self, shard: Shard, stored: Stored, runner: Runner) -> None:
        self.shard, self._stored, self._runner = shard, stored, runner

    async def handle(self, entries: Sequence[Entry]) -> list[ShardAnswer]:
        """Each entry meets lower numbers only. One part is verified while the next is searched."""
        shard, started = self.shard, dict[int, asyncio.Task[ShardAnswer]]()
        for seq, entry in enumerate(entries, shard.seq + 1):
            if entry.seq != seq:
                raise ValueError(f"shard {shard.number} expected entry {seq}, not {entry.seq}")
        try:
            for part in (part for run in runs(entries) for part in pages(run, SEARCHED_AT_ONCE)):
                with _one_thread():
                    shard.apply(part)
                started |= await self._start(queries_of(part))
            answers = {answer.seq: answer for answer in await asyncio.gather(*started.values())}
        finally:
            for task in started.values():
                task.cancel()
        return [answers.get(entry.seq) or ShardAnswer(entry.seq, shard.number) for entry in entries]

    async def search_again(self, entry: Entry, earlier: Sequence[Entry]) -> list[ShardAnswer]:
        """What the earlier entries would have found, had all that is gone by `entry` never come.

        Call it just before `handle` is given that entry.
        """
        self.shard.drop(entry.drops)
        queries = queries_of(earlier)
        if len(queries) < len(earlier):
            raise damaged_record(f"content that ledger entry {entry.seq} needs is gone")
        most = search_params(entry.pictures)
        started = await self._start([q._replace(params=min(q.params, most)) for q in queries])
        try:
            return await asyncio.gather(*started.values())
        finally:
            for task in started.values():
                task.cancel()

    async def look_up(self, media: Media, quickly: Runner | None = None) -> ShardAnswer:
        """Scans everything and verifies all that is shortlisted, or `quickly` the likeliest."""
        query = Query(
            self.shard.seq + 1, 0, media, search_params(self.shard.pictures if quickly else 0)
        )
        shortlists = self.shard.search([query])[query.seq]
        await self._rank_siblings(query, shortlists)
        others = await self._stored.media(choose(shortlists, None, every=True))
        others = await self._renewed(others, query)
        if not quickly:
            return await self._answer(query, shortlists, others)
        await self._screen([query], {query.seq: shortlists})
        found = await quick_lookup(
            media, shortlists, {n: m for n, (_, m) in others.items()}, quickly
        )
        candidates = tuple(
            candidate(media, seq, *other, found.get(seq, (None, None)))
            for seq, other in others.items()
        )
        return ShardAnswer(query.seq, self.shard.number, tuple(shortlists), candidates)

    async def _start(self, queries: Sequence[Query]) -> dict[int, asyncio.Task[ShardAnswer]]:
        with _one_thread():
            found = self.shard.search(queries)
        crowded = [query for query in queries if sibling_lists(found[query.seq])]
        await asyncio.gather(*(self._rank_siblings(each, found[each.seq]) for each in crowded))
        await self._screen(queries, found)
        pick = choose if self.shard.count == 1 else may_be_chosen
        chosen = {query.seq: [*pick(found[query.seq], query.video)] for query in queries}
        stored = await self._stored.media({seq for each in chosen.values() for seq in each})
        try:
            met = {seq: {other: stored[other] for other in each} for seq, each in chosen.items()}
        except KeyError as error:
            raise damaged_record(f"ledger entry {error} is gone") from None
        others = {query.seq: await self._renewed(met[query.seq], query) for query in queries}
        answers = {
            query.seq: asyncio.create_task(self._answer(query, found[query.seq], others[query.seq]))
            for query in queries
        }
        for _ in range(2):  # they reach the workers, which would otherwise wait out the next search
            await asyncio.sleep(0)
        return answers

    async def _rank_siblings(self, query: Query, shortlists: Shortlists) -> None:
        """Counts their contested pixels, and ends each list at the first that has none."""
        if not (own := query.media.picture):
            return
        counts: dict[int, int] = {}
        for hits in sibling_lists(shortlists):
            hits[:] = [hit for hit in hits if own.flat or hit.bits <= PICTORIAL_BITS]
            if len(hits) == 1 and self.shard.count == 1:
                continue
            for place, hit in enumerate(hits):
                if hit.seq not in counts:  # the first few go alone, since one often ends the list
                    ahead = hits[place : place + min(3 * place + 1, RANKED_AT_ONCE)]
                    counts = await self._contested(own, query, ahead) | counts
                hit.contested = counts.setdefault(hit.seq, UNRANKED)
                if not hit.contested:
                    del hits[place + 1 :]

    async def _contested(self, own: Fingerprint, query: Query, hits: list[Hit]) -> dict[int, int]:
        stored = await self._stored.thumbnails([h.seq for h in hits if h.video != query.video])
        in_turn = {hit.seq: ("", Media(stored[hit.seq])) for hit in hits if hit.seq in stored}
        renewed = await self._renewed(in_turn, query)
        pictures = [media.picture for _, media in renewed.values() if media.picture]
        counts = await self._run(jobs.contested, own, pictures, PAUSES_S)
        return dict(zip(in_turn, counts or (), strict=False))

    async def _renewed(self, others: Others, query: Query) -> Others:
        """Content from format 2, with any closer pictures that it had gained by then."""
        if not (old := [seq for seq, (_, media) in others.items() if media.lacks_closer]):
            return others
        renewed = {**others}
        for seq, renewals in (await self._stored.renewals(old)).items():
            for later in (media for number, media in renewals if number < query.seq):
                renewed[seq] = renewed[seq][0], renewed[seq][1].renewed_by(later)
        return renewed

    async def _screen(self, queries: Sequence[Query], found: Mapping[int, Shortlists]) -> None:
        asked = [(q.params, q.media.picture, found[q.seq]) for q in queries if q.media.picture]
        stored = await self._stored.thumbnails({seq for each in asked for seq in to_screen(*each)})
        with _one_thread():
            for each in asked:
                screen(*each, stored)

    async def _answer(self, query: Query, shortlists: Shortlists, others: Others) -> ShardAnswer:
        own, media = query.media, [other for _, other in others.values()]
        measured: Sequence[Measured | None] | None = (
            await self._run(jobs.verify, own, media) if media else []
        )
        if measured is None:  # one bad pair must not cost the others their verification
            alone = [await self._run(jobs.verify, own, [other], PAUSES_S) for other in media]
            measured = [found[0] if found else None for found in alone]
        results = dict(zip(others, measured, strict=True))
        candidates = tuple(
            candidate(own, seq, *others[seq], each or (None, None)) for seq, each in results.items()
        )
        unchecked = tuple(seq for seq, each in results.items() if each is None)
        return ShardAnswer(query.seq, self.shard.number, tuple(shortlists), candidates, unchecked)

    async def _run(
        self,
        job: Callable[[Part, list[Part]], Result],
        own: Part,
        others: list[Part],
        pauses_s: Sequence[float] = (0,),
    ) -> Result | None:
        """None if it could not be done. That must not stop the ledger for good."""
        for pause_s in pauses_s:
            if pause_s:
                await asyncio.sleep(pause_s)
            try:
                return await self._runner.run(job, own, others, pace="urgent")
            except (ImportError, MemoryError, SameframeError):  # the installation is at fault
                raise
            except WorkerLostError as error:
                log.warning("a verifying process %s", error)
                if error.hung:
                    break
            except Exception:
                log.exception("a pair could not be verified")
                break
        return None


async def quick_lookup(
    own: Media, shortlists: Sequence[list[Hit]], others: Mapping[int, Media], runner: Runner
) -> dict[int, Measured]:
    """By ledger entry. Each pair is a job of its own, so that they spread over the cores."""
    measuring: dict[int, asyncio.Task[list[Measured]]] = {}

    async def matches(seq: int) -> bool:
        if seq not in measuring:
            measuring[seq] = asyncio.create_task(runner.run(jobs.verify, own, [others[seq]]))
        [(comparison, timeline)] = await measuring[seq]
        return bool(timeline or (comparison and is_linked(comparison, LIMITS)))

    async def walk(hits: list[Hit], step: int) -> None:
        seqs = [hit.seq for n, hit in enumerate(hits) if n < hit.promising_to and hit.seq in others]
        for start in range(0, len(seqs), step):
            *_, last = await asyncio.gather(*map(matches, seqs[start : start + step]))
            if not last:
                return

    lists = zip(shortlists, ALL_SHORTLISTS, strict=False)
    await asyncio.gather(*(walk(hits, shortlist.verified) for hits, shortlist in lists))
    return {seq: task.result()[0] for seq, task in measuring.items()}
