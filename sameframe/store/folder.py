"""A library's folder: its SQLite file, its model, and who owns it."""

import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from filelock import FileLock

from sameframe.fingerprint.model_file import BUILT_IN_MODEL, model_name
from sameframe.schemas.errors import LibraryError
from sameframe.schemas.ledger import PolicySet
from sameframe.schemas.policy import DEFAULT_POLICY, Policy
from sameframe.schemas.replay import PolicyRecord
from sameframe.schemas.video import Outcome
from sameframe.store.atomic import replace_file
from sameframe.store.database import Database
from sameframe.store.ledger import Ledger, append_within
from sameframe.store.videos import Videos, record_within

DATABASE = "sameframe.db"


class Folder:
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
        if model:
            from sameframe.fingerprint.model import Model  # slow to import, and seldom needed

            Model(model)
        try:
            if not (create or (path / DATABASE).exists()):
                raise LibraryError(f"there is no library in {path}; `sameframe ingest` makes one")
            path.mkdir(parents=True, exist_ok=True)
            folder = cls(path, await Database.open(path / DATABASE))
            try:
                await folder._start(policy or DEFAULT_POLICY, model or BUILT_IN_MODEL)
                await folder._check(policy, model)
            except BaseException:
                await folder.database.aclose()
                raise
        except OSError as error:
            raise LibraryError(f"cannot keep a library in {path}: {error.strerror}") from None
        return folder

    async def checked_model(self) -> Path:
        """The library's copy of its model, or the package's if that is the same model."""
        name = await self.database.setting("model")
        for file in (self.model_file, BUILT_IN_MODEL):
            if file.exists() and model_name(file) == name:
                return file
        raise LibraryError(f"{self.model_file} is missing or changed; restore model {name}")

    async def _start(self, policy: Policy, model: Path) -> None:
        if await self.database.setting("id"):
            return
        async with self.database.transaction() as transaction:
            if await transaction.run("SELECT 1 FROM settings WHERE name = 'id'"):
                return  # another process was quicker
            replace_file(self.model_file, lambda out: out.write(model.read_bytes()))
            await append_within(transaction, [PolicySet(policy)])
            first = PolicyRecord(1, datetime.now(UTC), policy)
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
                "cannot be compared; renew them with `sameframe rebuild --model FILE --into DIR`"
            )
