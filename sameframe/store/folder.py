"""A library's folder: its SQLite file, its model, and who owns it."""

import shlex
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from sameframe.fingerprint.model_file import BUILT_IN, BUILT_IN_MODEL, model_name
from sameframe.schemas.errors import InputError, LibraryError
from sameframe.schemas.ledger import PolicySet
from sameframe.schemas.policy import DEFAULT_POLICY, Policy
from sameframe.schemas.reports import PolicyRecord
from sameframe.schemas.video import Outcome
from sameframe.store.admission import Sent, admit
from sameframe.store.atomic import replace_file
from sameframe.store.database import Database
from sameframe.store.errors import RESTORE, keeping
from sameframe.store.ledger import Ledger
from sameframe.store.videos import Videos, record_within

DATABASE = "sameframe.db"


class Folder:
    """An open library folder, with the stores that are in it."""

    def __init__(self, path: Path, database: Database) -> None:
        self.path, self.database = path, database
        self.ledger, self.videos = Ledger(database), Videos(database)
        # The library keeps its own copy, so a release with another model cannot strand its codes.
        self.model_file = path / "model.onnx"
        # The system frees the lock when its holder dies, however it dies.
        self.owner = FileLock(path / "owner.lock", blocking=False, thread_local=False)

    @classmethod
    async def open(
        cls, path: Path, *, create: bool, policy: Policy | None = None, model: Path | None = None
    ) -> Self:
        """`policy` and `model` start a new library; an existing one must already have them."""
        path = path.absolute()
        file = path / DATABASE
        if model:
            from sameframe.fingerprint.model import Model  # slow to import, and seldom needed

            Model(model)
        with keeping(path):
            if not (create or file.exists()):
                raise LibraryError(f"there is no library in {path}; `sameframe ingest` makes one")
            path.mkdir(parents=True, exist_ok=True)
            if any(path.glob("shard-*.zip")) and file.exists() and not file.stat().st_size:
                raise LibraryError(f"{file} is damaged (it is empty); {RESTORE}")
            folder = cls(path, await (Database.open if create else Database.open_to_read)(file))
            try:
                await folder._start(policy or DEFAULT_POLICY, model or BUILT_IN_MODEL)
                await folder._check(policy, model)
            except BaseException:
                await folder.database.aclose()
                raise
        return folder

    def take_ownership(self) -> bool:
        """Whether this process has it now."""
        if not self.owner.is_locked:
            with keeping(self.path), suppress(Timeout):
                self.owner.acquire()
        return self.owner.is_locked

    async def checked_model(self) -> Path:
        """The library's copy of its model, or the package's if that is the same model."""
        name = await self.database.setting("model")
        for file in (self.model_file, BUILT_IN_MODEL):
            if file.exists() and model_name(file) == name:
                return file
        raise LibraryError(
            f"{self.model_file} is missing or changed; restore model {name}, or {self._renewal()}"
        )

    async def usable_model(self) -> Path:
        """The same, once it is known that this release can describe pictures with it."""
        file = await self.checked_model()
        if await self.database.setting("model") != model_name(BUILT_IN_MODEL):
            from sameframe.fingerprint.model import Model  # slow to import, and seldom needed

            try:
                Model(file)
            except InputError:
                raise LibraryError(
                    f"the library in {self.path} has a model that this release cannot run; "
                    + self._renewal()
                ) from None
        return file

    def _renewal(self, model: Path = BUILT_IN_MODEL) -> str:
        named = BUILT_IN if model == BUILT_IN_MODEL else model
        words = "--data", self.path, "--model", named, "--into", f"{self.path}-renewed"
        return f"renew its codes with `sameframe rebuild {shlex.join(map(str, words))}`"

    async def _start(self, policy: Policy, model: Path) -> None:
        if await self.database.setting("id"):
            return
        async with self.database.transaction() as transaction:
            if await transaction.run("SELECT 1 FROM settings WHERE name = 'id'"):
                return  # another process was quicker
            replace_file(self.model_file, lambda out: out.write(model.read_bytes()))
            first = PolicyRecord(1, datetime.now(UTC), policy)
            await admit(transaction, [Sent(first.at, PolicySet(policy))])
            await record_within(transaction, [Outcome(1, policy=first)])
            await transaction.set(id=uuid.uuid4().hex, model=model_name(model))

    async def _check(self, policy: Policy | None, model: Path | None) -> None:
        if policy and policy.tolerance != (kept := await self.videos.policy()).tolerance:
            raise LibraryError(
                f"the library in {self.path} has tolerance {kept.tolerance:g}; "
                "change it with `sameframe replay --tolerance N --apply`"
            )
        if model and model_name(model) != (name := await self.database.setting("model")):
            raise LibraryError(
                f"the library in {self.path} uses model {name}, and codes of different models "
                f"cannot be compared; {self._renewal(model)}"
            )
