"""One shard's answers, as the resolver needs them: each once, in order, and no sooner."""

import logging
from collections import deque
from collections.abc import Sequence

from sameframe.schemas.evidence import ShardAnswer
from sameframe.schemas.ledger import Entry
from sameframe.streams.kafka import wire
from sameframe.streams.kafka.broker import Broker
from sameframe.streams.kafka.reader import Reader

log = logging.getLogger(__name__)


class AnswerQueue:
    """While one shard is behind, the others' answers wait on the broker and not in memory."""

    def __init__(self, broker: Broker, shard: int) -> None:
        self._broker, self._shard = broker, shard
        starts, group = {broker.partition("answers", shard): None}, broker.topics["answers"]
        self.reader = Reader(broker.settings, starts, group=group, expires=True)
        self._waiting = deque[tuple[int, ShardAnswer]]()  # each with its message's offset
        self._used: int | None = None
        self._missed = 0

    async def to(self, entries: Sequence[Entry]) -> list[ShardAnswer]:
        return [await self._answer(entry.seq) for entry in entries]

    async def commit(self) -> None:
        """Call once the outcomes of every answer so far are on their topic."""
        if self._used is not None:
            await self.reader.commit(self._used)

    async def _answer(self, seq: int) -> ShardAnswer:
        while True:
            while not self._waiting:
                await self._read()
            offset, answer = self._waiting.popleft()
            if answer.seq == seq:
                self._used = offset
                return answer
            if answer.seq > seq and self._missed != seq:
                self._missed = seq
                log.warning(
                    "shard %d's answer to entry %d has expired; restart its matcher, to repeat it",
                    *(self._shard, seq),
                )

    async def _read(self) -> None:
        for message in await self.reader.take():
            if message.foreign:
                await self._broker.reject(message)
            else:
                answers = wire.ANSWERS.decode(message).answers
                self._waiting.extend((message.offset, answer) for answer in answers)
