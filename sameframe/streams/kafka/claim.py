"""A partition, for as long as this worker owns it."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from sameframe.streams.kafka.broker import Broker
from sameframe.streams.kafka.reader import BATCH, FETCH_BYTES
from sameframe.streams.kafka.wire import Message, Partition


class Claim:
    """Faust's agent puts messages in, and a stage takes them out, each once and in order."""

    def __init__(self, place: Partition, start: int) -> None:
        self.place = place
        self.start = start  # what the group had committed: all before it has had its effects
        self.wanted = start  # the next offset to be put
        self.done = start  # the stage moves this on, and it is what gets committed
        self.closed = False
        self._waiting: list[Message] = []
        self._bytes = 0
        self._filled, self._emptied = asyncio.Event(), asyncio.Event()

    async def put(self, message: Message) -> None:
        if self.closed or message.offset < self.wanted:
            return
        self.wanted = message.offset + 1
        self._waiting.append(message)
        self._bytes += len(message.value)
        self._filled.set()
        if len(self._waiting) >= BATCH or self._bytes >= FETCH_BYTES:
            self._emptied.clear()
            await self._emptied.wait()

    async def take(self) -> list[Message]:
        """Whatever has gathered, once something has. Nothing means that the claim is closed."""
        while not (self._waiting or self.closed):
            self._filled.clear()
            await self._filled.wait()
        taken, self._waiting, self._bytes = self._waiting, [], 0
        self._emptied.set()
        return [] if self.closed else taken

    def close(self) -> None:
        self.closed = True
        self._filled.set()
        self._emptied.set()

    async def follow(self, broker: Broker, offset: int) -> AsyncGenerator[list[Message], None]:
        """Every message from where a stage's own state ends. A batch is done when the next is
        asked for. What lies before the stream is read directly, which is many times quicker.
        """
        async with aclosing(broker.read(self.place, offset, self.start)) as earlier:
            async for messages in earlier:
                yield messages
        offset = max(offset, self.start)
        while taken := await self.take():
            end = taken[-1].offset + 1
            messages = [message for message in taken if message.offset >= offset]
            if len(messages) < end - offset:  # offsets are missing; the broker has the last word
                messages = [m async for some in broker.read(self.place, offset, end) for m in some]
            if messages:
                yield messages
            self.done, offset = end, max(offset, end)
