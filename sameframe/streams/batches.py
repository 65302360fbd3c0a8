"""Shaping async streams: batches that let one stage run ahead, and charts among uploads."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable
from contextlib import aclosing, nullcontext
from typing import TypeVar

from sameframe.schemas.chart import Chart
from sameframe.schemas.verdict import Verdict

Item = TypeVar("Item")

LOOK_AGAIN_S = 0.015


async def batches(
    source: AsyncIterable[Item],
    *,
    ahead: int,
    most: int,
    linger_s: float = 0,
    more_due: Callable[[], bool] = lambda: True,
) -> AsyncGenerator[list[Item], None]:
    """Reads up to `ahead` items in the background, and yields whatever has gathered.

    A batch that is not full waits up to `linger_s`, while more are due. If the source fails,
    the items before the failure are yielded first.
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
            for _ in range(round(linger_s / LOOK_AGAIN_S)):
                await asyncio.sleep(LOOK_AGAIN_S)
                if queue.qsize() >= most - 1 or filling.done() or not more_due():
                    break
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


async def between_charts(
    events: AsyncIterable[Item | Chart],
    judge: Callable[[AsyncIterable[Item]], AsyncGenerator[Verdict, None]],
    publish: Callable[[Chart], Awaitable[object]],
) -> AsyncGenerator[Verdict, None]:
    """A chart waits for the uploads before it, so that a feed goes from one chart to the next."""
    rest, charts = aiter(events), list[Chart]()

    async def until_a_chart() -> AsyncGenerator[Item, None]:
        async for event in rest:
            if isinstance(event, Chart):
                charts.append(event)
                return
            yield event

    async with aclosing(rest) if isinstance(rest, AsyncGenerator) else nullcontext():
        while True:
            async with aclosing(judge(until_a_chart())) as verdicts:
                async for verdict in verdicts:
                    yield verdict
            if not charts:
                return
            await publish(charts.pop())
