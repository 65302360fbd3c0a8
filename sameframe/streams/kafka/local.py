"""What a worker keeps on its own disk. All of it can be rebuilt from the topics."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from sameframe.fingerprint.model_file import BUILT_IN_MODEL, model_name
from sameframe.schemas.errors import LibraryError
from sameframe.schemas.messages import Opening
from sameframe.store.atomic import replace_file
from sameframe.store.database import Database, open_inline
from sameframe.store.replica import Replica
from sameframe.store.schema import FORMAT
from sameframe.streams.kafka import wire
from sameframe.streams.kafka.broker import Broker

log = logging.getLogger(__name__)


def state_folder(data: Path, opening: Opening) -> Path:
    """Where one library's private state lies."""
    folder = data.absolute() / "kafka" / opening.library
    try:
        # Only this one is closed: a web server must pass through `data` to reach the feeds.
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise LibraryError(f"cannot keep state in {data}: {error.strerror}") from None
    return folder


class LocalState:
    """One worker's model file, and its stages' replicas."""

    def __init__(self, data: Path, opening: Opening) -> None:
        self.data, self.opening = data.absolute(), opening
        self._folder = state_folder(data, opening)

    def model(self, given: Path | None) -> Path:
        """The library's model. A copy is kept, so a release with another one cannot strand it."""
        kept, name = self._folder / "model.onnx", self.opening.model
        with FileLock(self._folder / "model.lock"):
            usable = [given] if given else [f for f in (kept, BUILT_IN_MODEL) if f.exists()]
            if not (file := next((f for f in usable if model_name(f) == name), None)):
                raise LibraryError(
                    f"the library uses model {name}, and codes of different models cannot be "
                    "compared; give that one with --model, or start a library with a new --prefix"
                )
            if file != kept:
                replace_file(kept, lambda out: out.write(file.read_bytes()))
        return kept

    @asynccontextmanager
    async def replica(
        self, name: str, keep: Callable[[str], bool]
    ) -> AsyncIterator[tuple[Replica, Path]]:
        """A replica and its folder, for this task alone."""
        folder, lock = self._free_folder(name)
        try:
            async with aclosing(await _open_or_renew(folder)) as database:
                yield await Replica.open(database, keep), folder
        finally:
            lock.release()

    def _free_folder(self, name: str) -> tuple[Path, FileLock]:
        """Workers may share a disk, and the last owner may be frozen with its files open."""
        for spare in count():
            folder = self._folder / (f"{name}.{spare}" if spare else name)
            folder.mkdir(parents=True, exist_ok=True)
            lock = FileLock(folder / "owner.lock", blocking=False, thread_local=False)
            with suppress(Timeout):
                lock.acquire()
                break
        return folder, lock


async def catch_up(replica: Replica, broker: Broker) -> None:
    """Records every outcome that is on the topic now."""
    place = broker.partition("outcomes")
    end = (await broker.span(place)).stop
    async with aclosing(broker.read(place, replica.outcomes_offset, end)) as batches:
        async for messages in batches:
            await replica.record(wire.outcomes(messages), messages[-1].offset + 1)


async def _open_or_renew(folder: Path) -> Database:
    """One of an earlier format is not migrated, since it lacks what it did not need then."""
    file = folder / f"replica-{FORMAT}.db"
    if file.exists():
        try:
            return await open_inline(file)
        except LibraryError as error:
            log.warning("%s; rebuilding it from the topics", error)
    for part in folder.glob("replica*.db*"):
        part.unlink()
    return await open_inline(file)
