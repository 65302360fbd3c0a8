"""A shard learns here which uploads a removal has it search for again, and gets their content."""

from collections import deque
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack

from sameframe.agents.matcher import SEARCHED_AT_ONCE
from sameframe.schemas.ledger import Entry
from sameframe.schemas.messages import Searches
from sameframe.schemas.paging import pages
from sameframe.store.ledger import Ledger
from sameframe.store.replica import with_media
from sameframe.streams.kafka import wire
from sameframe.streams.kafka.broker import Broker
from sameframe.streams.kafka.reader import Reader

PICKING_BYTES = 64 * 1024  # in a fetch; the messages that are wanted lie far apart


class SearchRequests:
    def __init__(self, broker: Broker, ledger: Ledger, closers: AsyncExitStack) -> None:
        self._broker, self._ledger, self._closers = broker, ledger, closers
        self._reader: Reader | None = None
        self._waiting = deque[Searches]()

    async def entries_for(self, seq: int) -> AsyncIterator[list[Entry]]:
        """It waits until the resolver has reached that entry, and has named them."""
        page, count = 0, 1
        while page < count:
            request = await self._request(seq, page)
            for seqs in pages(request.entries, SEARCHED_AT_ONCE):
                yield await self._with_media(await self._ledger.entries(seqs))
            page, count = page + 1, request.pages

    async def _request(self, seq: int, page: int) -> Searches:
        if not self._reader:
            starts = {self._broker.partition("searches"): 0}
            reader = Reader(self._broker.settings, starts, expires=True)
            self._reader = await self._closers.enter_async_context(reader)
        while True:
            while not self._waiting:
                self._waiting.extend(wire.SEARCHES.decode_all(await self._reader.take()))
            if (request := self._waiting.popleft()).seq == seq and request.page == page:
                return request

    async def _with_media(self, entries: list[Entry]) -> list[Entry]:
        """Other shards' fingerprints are read from the ledger topic."""
        if not (offsets := await self._ledger.offsets([e.seq for e in entries if not e.media])):
            return entries
        starts = {self._broker.partition("ledger"): min(offsets.values())}
        async with Reader(self._broker.settings, starts, fetch_bytes=PICKING_BYTES) as reader:
            events = {r.offset: r.event for r in wire.appended(await reader.pick(offsets.values()))}
        return [with_media(e, events[offsets[e.seq]]) if e.seq in offsets else e for e in entries]
