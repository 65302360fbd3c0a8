"""Letting one stage run ahead of another: background tasks, batches, and charts among uploads."""

import asyncio
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
)
from contextlib import aclosing, asynccontextmanager, nullcontext
from typing import Any, TypeVar

from sameframe.schemas.chart import Chart

Item = TypeVar("Item")
Result = TypeVar("Result")

LOOK_AGAIN_S = 0.015


@asynccontextmanager
async def in_background(
    work: Coroutine[Any, Any, Result], leave_s: float | None = None
) -> AsyncIterator[asyncio.Task[Result]]:
    """The work is cancelled when the block ends. Its failure is raised only to whoever asks."""
    task = asyncio.create_task(work)
    try:
        yield task
    finally:
        task.cancel()
        task.add_done_callback(lambda _: task.cancelled() or task.exception())  # or it is logged
        await asyncio.wait([task], timeout=leave_s)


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

    async with in_background(fill()) as filling:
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


async def between_charts(
    events: AsyncIterable[Item | Chart],
    stage: Callable[[AsyncIterable[Item]], AsyncGenerator[Result, None]],
    publish: Callable[[Chart], Awaitable[object]],
) -> AsyncGenerator[Result, None]:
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
            async with aclosing(stage(until_a_chart())) as results:
                async for result in results:
                    yield result
            if not charts:
                return
            await publish(charts.pop())
