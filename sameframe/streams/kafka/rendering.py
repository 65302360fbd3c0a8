"""The renderer's role: feed files, from the verdicts that a writer records in the same folder."""

import asyncio
import logging
from contextlib import aclosing
from itertools import count
from pathlib import Path

from sameframe.agents.renderer import Renderer
from sameframe.store.database import Database
from sameframe.store.folder import DATABASE, Folder

POLL_S = 0.1
PATIENT_POLLS = 100

log = logging.getLogger(__name__)


async def render(data: Path) -> None:
    """Until it is cancelled, and then once more, for what the writer recorded as it drained."""
    await until_written(data)
    async with aclosing(await Database.open(data / DATABASE)) as database:
        renderer = Renderer(Folder(data, database))
        try:
            await renderer.follow()
        finally:
            await renderer.catch_up()


async def until_written(data: Path) -> None:
    """Opening a folder before a writer has would start an embedded library in it."""
    for polls in count(1):
        if (data / DATABASE).exists():
            async with aclosing(await Database.open(data / DATABASE)) as database:
                if await database.setting("writer"):
                    return
        if polls == PATIENT_POLLS:
            log.warning("waiting for `sameframe worker writer --data %s`", data)
        await asyncio.sleep(POLL_S)
