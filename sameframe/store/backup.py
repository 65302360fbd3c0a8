"""A copy of a library as it is at one moment, whatever other processes are doing to it."""

import os
import uuid
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sameframe.schemas.errors import LibraryError
from sameframe.store.atomic import replace_file
from sameframe.store.database import Database
from sameframe.store.errors import RESTORE, keeping
from sameframe.store.folder import DATABASE, Folder
from sameframe.store.ledger import Ledger
from sameframe.store.titles import INDEX_COMPLAINT, reindex_titles

BATCH = 2000


@contextmanager
def new_folder(into: Path) -> Iterator[Path]:
    """A folder to fill, which takes that name only when it is whole."""
    into = into.absolute()
    with keeping(into):
        if into.exists() and (into.is_file() or any(into.iterdir())):
            raise LibraryError(f"{into} is in use; give a new folder")
        into.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=f"{into.name}.partial-", dir=into.parent) as scratch:
            (folder := Path(scratch) / "library").mkdir()
            yield folder
            if into.exists():
                into.rmdir()  # it is empty, but Windows renames nothing over a folder
            folder.replace(into)
        if os.name == "posix":  # so that the name outlives a power cut too
            os.fsync(parent := os.open(into.parent, os.O_RDONLY))
            os.close(parent)


async def back_up(source: Folder, into: Path) -> None:
    """The database and the model. The indexes and the feeds are made again from those."""
    model = await source.checked_model()
    with new_folder(into) as folder:
        async with Database.frozen(source.database.file) as frozen:
            await frozen.copy_to(folder / DATABASE)
        async with aclosing(await Database.open(folder / DATABASE)) as copy:
            if (found := await _integrity(copy)) != "ok":
                raise LibraryError(f"{source.database.file} is damaged ({found}); {RESTORE}")
            await _read_through(Ledger(copy))
            # Once restored, its history forks, and the original's snapshots must not pass for its.
            if not await copy.setting("writer"):
                async with copy.transaction() as transaction:
                    await transaction.set(id=uuid.uuid4().hex)
            replace_file(Folder(folder, copy).model_file, lambda o: o.write(model.read_bytes()))


async def _integrity(copy: Database) -> str:
    """SQLite's first complaint, or "ok". One about the title index may be false, so is tested."""
    check = "PRAGMA integrity_check(1)"
    [(found,)] = await copy.read(check)
    if found == INDEX_COMPLAINT:
        async with copy.transaction() as transaction:
            was_sound = await reindex_titles(transaction)
        if was_sound:
            [(found,)] = await copy.read(check)  # it had stopped at that complaint
    return str(found)


async def _read_through(ledger: Ledger) -> None:
    """Finds damage inside the entries, which SQLite's own check cannot see."""
    seq = 0
    while entries := await ledger.after(seq, BATCH):
        seq = entries[-1].seq
