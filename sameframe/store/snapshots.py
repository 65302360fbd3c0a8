"""A shard on disk. It only saves time: the ledger can always rebuild it."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import BinaryIO
from zipfile import ZipFile

import msgspec

from sameframe.matching.index.shard import Shard, Table
from sameframe.store.atomic import replace_file

FORMAT = 3
# A snapshot rewrites the whole shard, so it waits until the entries since the last one are this
# share of it. While running, it also waits for this many.
SHARE, FEWEST_RUNNING = 0.02, 50_000

log = logging.getLogger(__name__)


class _About(msgspec.Struct):
    label: str
    seq: int
    models: list[str]
    pictures: int = 0


class Snapshot:
    """`ledger_id` tells this ledger's snapshots from another's left in the same place."""

    def __init__(self, folder: Path, ledger_id: str, number: int, count: int) -> None:
        self.file = folder / f"shard-{number}-of-{count}.zip"
        self._place = number, count
        self._label = f"{FORMAT} {ledger_id} {number}/{count}"
        self._seq = 0  # of what the file holds

    def load(self, last_seq: int, model_file: Path) -> Shard:
        """An empty shard if the file is missing, damaged, foreign, or ahead of `last_seq`."""
        shard = Shard(centroids := partial(_centroids, model_file), *self._place)
        try:
            with ZipFile(self.file) as saved:  # which checks each part as it is read
                about = msgspec.json.decode(saved.read("about"), type=_About)
                if about.label == self._label and about.seq <= last_seq:
                    tables = {m: Table(centroids, _reader(saved, m)) for m in about.models}
                    shard.tables, shard.seq, shard.pictures = tables, about.seq, about.pictures
        except FileNotFoundError:
            pass
        except Exception as error:  # damage shows under many types
            log.warning("%s is damaged (%s); rebuilding it from the ledger", self.file, error)
        self._seq = shard.seq
        return shard

    def save_if_due(self, shard: Shard, *, leaving: bool = False) -> None:
        if shard.seq - self._seq < max(1 if leaving else FEWEST_RUNNING, self._seq * SHARE):
            return

        def write(out: BinaryIO) -> None:
            with ZipFile(out, "w") as saved:
                about = _About(self._label, shard.seq, [*shard.tables], shard.pictures)
                saved.writestr("about", msgspec.json.encode(about))
                for model, table in shard.tables.items():
                    for name, part in table.parts().items():
                        saved.writestr(f"{model}/{name}", part)

        try:
            replace_file(self.file, write, private=True)
        except OSError as error:
            log.warning("cannot save %s (%s); the next start will be slower", self.file, error)
        self._seq = shard.seq


def _reader(saved: ZipFile, model: str) -> Callable[[str], bytearray]:
    return lambda name: bytearray(saved.read(f"{model}/{name}"))


def _centroids(model_file: Path) -> bytes:
    from sameframe.fingerprint.model import read_centroids  # slow to import, and seldom needed

    return read_centroids(model_file)
