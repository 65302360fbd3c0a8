"""The shards, as the resolver meets them on Kafka: each answer once, in order, and no sooner."""

import logging
import math
from collections import deque
from collections.abc import AsyncIterator, Sequence

from sameframe.schemas.evidence import ShardAnswer
from sameframe.schemas.ledger import Entry
from sameframe.schemas.messages import Searches
from sameframe.schemas.paging import pages
from sameframe.streams.kafka import wire
from sameframe.streams.kafka.broker import Broker
from sameframe.streams.kafka.reader import Reader

SEARCHES_A_MESSAGE = 50_000

# An entry, and the earlier one that it had searched for again. Its own answer follows all those.
_Turn = tuple[int, float]

log = logging.getLogger(__name__)


class RemoteShards:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self.queues = [AnswerQueue(broker, n) for n in range(broker.topics.counts["shards"])]
        # The last entries' answers, in step some of them have to be decided a second time.
        self._last: dict[int, list[ShardAnswer]] = {}

    async def answer(self, entries: Sequence[Entry]) -> list[list[ShardAnswer]]:
        self._last = {
            entry.seq: self._last.get(entry.seq) or await self._take((entry.seq, math.inf))
            for entry in entries
        }
        return [*self._last.values()]

    async def search_again(
        self, entry: Entry, earlier: Sequence[int]
    ) -> AsyncIterator[list[ShardAnswer]]:
        """Even with nothing to search for, since every shard waits at that entry to be told."""
        broker, parts = self._broker, [*pages(earlier, SEARCHES_A_MESSAGE)] or [[]]
        await broker.send(
            broker.internal("searches", Searches(entry.seq, number, len(parts), [*part]))
            for number, part in enumerate(parts)
        )
        for seq in earlier:
            yield await self._take((entry.seq, seq))

    async def _take(self, turn: _Turn) -> list[ShardAnswer]:
        return [await queue.take(turn) for queue in self.queues]


class AnswerQueue:
    """While one shard is behind, the others' answers wait on the broker and not in memory."""

    def __init__(self, broker: Broker, shard: int) -> None:
        self._broker, self._shard = broker, shard
        starts, group = {broker.partition("answers", shard): None}, broker.topics["answers"]
        self.reader = Reader(broker.settings, starts, group=group, expires=True)
        self._waiting = deque[tuple[int, _Turn, ShardAnswer]]()  # each with its message's offset
        self._used: int | None = None
        self._missed = 0

    async def take(self, wanted: _Turn) -> ShardAnswer:
        while True:
            while not self._waiting:
                await self._read()
            offset, turn, answer = self._waiting.popleft()
            if turn == wanted:
                self._used = offset
                return answer
            if turn > wanted and self._missed != wanted[0]:
                self._missed = wanted[0]
                log.warning(
                    "shard %d's answer to entry %d has expired; restart its matcher, to repeat it",
                    *(self._shard, wanted[0]),
                )

    async def commit(self) -> None:
        """Call once the outcomes of every answer so far are on their topic."""
        if self._used is not None:
            await self.reader.commit(self._used)

    async def _read(self) -> None:
        for message in await self.reader.take():
            if message.foreign:
                await self._broker.reject(message)
            else:
                pack, offset = wire.ANSWERS.decode(message), message.offset
                self._waiting.extend((offset, (pack.seq + 1, a.seq), a) for a in pack.again)
                self._waiting.extend((offset, (a.seq, math.inf), a) for a in pack.answers)
