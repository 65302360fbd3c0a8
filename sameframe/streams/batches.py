"""Let one stage of a stream run ahead of the next."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import aclosing, nullcontext
from typing import TypeVar

Item = TypeVar("Item")


async def batches(
    source: AsyncIterable[Item], *, ahead: int, most: int, linger_s: float = 0
) -> AsyncGenerator[list[Item], None]:
    """Reads up to `ahead` items in the background, and yields whatever has gathered.

    If the source fails, the items before the failure are yielded first.
    """
    queue = asyncio.Queue[list[Item] | Exception | None](ahead)

    async def fill() -> None:
        try:
            async with aclosing(source) if isinstance(source, AsyncGenerator) else nullcontext():
                async for item in source:
                    await queue.put([item])
        except Exception as error:
            await queue.put(error)
        else:
            await queue.put(None)

    filling = asyncio.create_task(fill())
    try:
        while True:
            batch: list[Item] = []
            taken = await queue.get()
            if linger_s and queue.qsize() < most:
                await asyncio.sleep(linger_s)
            while isinstance(taken, list):
                batch += taken
                if len(batch) == most or queue.empty():
                    break
                taken = queue.get_nowait()
            if batch:
                yield batch
            if isinstance(taken, Exception):
                raise taken
            if taken is None:
                return
    finally:
        filling.cancel()
        await asyncio.wait([filling])
