"""Charts among uploads, for either runtime."""

from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable
from contextlib import aclosing, nullcontext
from typing import TypeVar

from sameframe.schemas.chart import Chart
from sameframe.schemas.verdict import Verdict

Item = TypeVar("Item")  # an upload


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
