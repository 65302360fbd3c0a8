"""A shard on disk. It only saves time: the ledger can always rebuild it."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from sameframe.matching.shard import Shard
from sameframe.matching.table import Table
from sameframe.store.atomic import replace_file

FORMAT = 1

log = logging.getLogger(__name__)


class Snapshot:
    """`ledger_id` tells this ledger's snapshots from another's left in the same place."""

    def __init__(self, folder: Path, ledger_id: str, number: int, count: int) -> None:
        self.file = folder / f"shard-{number}-of-{count}.npz"
        self._place = number, count
        self._label = f"{FORMAT} {ledger_id} {number}/{count}"
        self.seq = 0  # of what the file holds

    def load(self, last_seq: int) -> Shard:
        """An empty shard if the file is missing, damaged, foreign, or ahead of `last_seq`."""
        shard = Shard(*self._place)
        try:
            # A zip file, so each array's checksum is verified before FAISS reads it.
            with self.file.open("rb") as file, np.load(file) as saved:
                seq = int(saved["seq"])
                if str(saved["label"]) == self._label and seq <= last_seq:
                    for model in saved["models"].tolist():
                        shard.tables[model] = Table({n: saved[f"{model}/{n}"] for n in Table.PARTS})
                    shard.seq = seq
        except FileNotFoundError:
            pass
        except Exception as error:  # zip, numpy and FAISS each have their own
            log.warning("%s is damaged (%s); rebuilding it from the ledger", self.file, error)
            shard = Shard(*self._place)
        self.seq = shard.seq
        return shard

    def save(self, shard: Shard) -> None:
        arrays = {
            f"{model}/{name}": array
            for model, table in shard.tables.items()
            for name, array in table.arrays().items()
        }
        about: dict[str, Any] = {
            "label": self._label,
            "seq": shard.seq,
            "models": list(shard.tables),
        }
        try:
            replace_file(
                self.file, lambda out: np.savez(out, allow_pickle=False, **about, **arrays)
            )
        except OSError as error:
            log.warning("cannot save %s (%s); the next start will be slower", self.file, error)
        self.seq = shard.seq
