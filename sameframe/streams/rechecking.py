"""Have incomplete evidence searched for again: at once, and then for as long as there is any."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager

from sameframe.schemas.ledger import Event, new_act
from sameframe.store.videos import Videos
from sameframe.streams.batches import in_background

# The wait doubles while evidence stays incomplete, since each try may cost the ledger some seconds.
FIRST_WAIT_S, LONGEST_WAIT_S = 5, 3600


@asynccontextmanager
async def rechecking(
    store: Videos, submit: Callable[[Sequence[Event]], Awaitable[object]]
) -> AsyncIterator[None]:
    """Has incomplete evidence searched for again: at once, and for as long as there is any."""

    async def recheck() -> bool:
        if due := bool(await store.history.incomplete()):
            await submit([new_act("recheck")])
        return due

    async def keep_on() -> None:
        wait_s = FIRST_WAIT_S
        while True:
            await asyncio.sleep(wait_s)
            wait_s = min(2 * wait_s, LONGEST_WAIT_S) if await recheck() else FIRST_WAIT_S

    await recheck()
    # Whatever fails it, the disk or the broker, fails the work in the block too.
    async with in_background(keep_on()):
        yield
