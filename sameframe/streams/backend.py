"""What a `Library` needs of the runtime under it: the embedded one, or Kafka."""

from collections.abc import AsyncGenerator, AsyncIterable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from sameframe.schemas.chart import Chart
from sameframe.schemas.errors import LibraryError
from sameframe.schemas.ledger import Event, new_act
from sameframe.schemas.policy import Policy
from sameframe.schemas.received import Received
from sameframe.schemas.reports import StageStatus
from sameframe.schemas.upload import Upload
from sameframe.schemas.verdict import Verdict
from sameframe.store.folder import Folder

if TYPE_CHECKING:  # both load NumPy
    from sameframe.replay.dry_run import HistorySource
    from sameframe.streams.local_library import LocalLibrary

Arrivals = AsyncIterable[Upload | Received | Chart]

LEAVE_S = 10  # for a server's background work; a client can wait for ever for a broker that is down


class Backend(Protocol):
    """Writes go to the ledger, wherever it is. Reads come from a folder on this machine."""

    async def open(self, *, serving: bool = False) -> None:
        """When `serving`, the folder and its feeds are kept current in the background."""

    async def watch(self) -> None:
        """Raises whatever stops that background work, and otherwise never returns."""

    async def aclose(self) -> None: ...

    def ingest(self, arrivals: Arrivals, live: bool) -> AsyncGenerator[Verdict, None]:
        """A verdict for each upload, once it is durable."""

    async def submit(self, events: Sequence[Event]) -> list[Verdict]:
        """Appends to the ledger, waits for the outcomes, and gives the verdicts in them.

        The folder then has them too.
        """

    async def local(self) -> "LocalLibrary":
        """The folder, with every verdict that this backend has given so far."""

    def history(self) -> AbstractAsyncContextManager["HistorySource"]:
        """The policies and the measurements, which do not change while the block lasts."""

    def verdicts(self, follow: bool) -> AsyncGenerator[Verdict, None]:
        """Every video's current verdict; with `follow`, new ones for ever after."""

    async def stages(self) -> list[StageStatus]:
        """How far behind each stage is that runs in another process."""

    async def rebuild(self) -> None:
        """Makes the store, the indexes and the feeds again from the ledger, where they are."""


@dataclass(frozen=True, kw_only=True)
class LibraryOptions:
    """`policy` and `model` are those of a new library. An existing one must have them already."""

    data: Path
    policy: Policy | None
    model: Path | None
    allow_hosts: Sequence[str]
    create: bool


async def current_folder(backend: Backend) -> Folder:
    """The library's folder or, on Kafka, this machine's copy as it is now."""
    return (await backend.local()).folder


async def submit_change(backend: Backend, folder: Folder, events: Sequence[Event]) -> list[Verdict]:
    """Submits events that make the history play again, once what it lacks is made up.

    `folder` is the one that the caller has just had from `current_folder`.
    """
    if events and await folder.videos.history.incomplete():
        events = [new_act("recheck"), *events]
    return await backend.submit(events)


async def check_embedded(folder: Folder) -> None:
    if await folder.database.setting("writer"):
        raise LibraryError(f"{folder.path} is a copy of a library on Kafka; use --broker")
