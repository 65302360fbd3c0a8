"""The whole flow: the topics, and the stages that read and write them.

    uploads ─▶ fingerprinter ─▶ ledger ─▶ matcher x S ─▶ answers ─▶ resolver ─▶ outcomes ─▶ writer

On Kafka each stage is a Faust agent in a consumer group of its own (`kafka/worker.py`). Embedded,
the ledger is a table, the stages that take its order run in one process (`judge.py`), and the rest
are chained around them (`embedded/backend.py`).
"""

from dataclasses import dataclass
from types import UnionType
from typing import Any, Generic, Literal, TypeVar

from sameframe.schemas.chart import Chart
from sameframe.schemas.messages import (
    Answers,
    Appended,
    DeadLetter,
    Opening,
    Outcomes,
    Receipts,
    Retry,
    Searches,
)
from sameframe.schemas.upload import Upload
from sameframe.schemas.verdict import Verdict

Record = TypeVar("Record")


@dataclass(frozen=True)
class Topic(Generic[Record]):
    """A named stream of one type of record."""

    name: str
    record: type[Record] | UnionType
    partitions: Literal["one", "many", "per shard"] = "one"
    days: int | None = None  # how long a record is kept; None is for ever
    compacted: bool = False  # only each key's last record is kept


@dataclass(frozen=True)
class Stage:
    """One step of the flow. It follows the first topic that it reads, and joins in the others."""

    name: str
    reads: tuple[Topic[Any], ...] = ()
    writes: tuple[Topic[Any], ...] = ()  # its main output first; any stage may write dead letters
    part_of: "Stage | None" = None  # it runs in that stage's role, and has none of its own
    sharded: bool = False  # each partition of SHARDS is one instance, which reads all the input

    @property
    def role(self) -> str:
        """The word by which `sameframe worker` is told to run it."""
        return (self.part_of or self).name


TOPICS: tuple[Topic[Any], ...] = (
    UPLOADS := Topic[Upload | Chart]("uploads", Upload | Chart, "many", days=30),
    RETRIES := Topic("retries", Retry, "many", days=30),
    LEDGER := Topic[Opening | Appended]("ledger", Opening | Appended),
    SHARDS := Topic("shards", type(None), "per shard", days=1),  # stays empty
    ANSWERS := Topic("answers", Answers, "per shard", days=7),
    SEARCHES := Topic("searches", Searches, days=7),  # what a removal has the shards search again
    OUTCOMES := Topic("outcomes", Outcomes),
    VERDICTS := Topic("verdicts", Verdict, "many", compacted=True),
    RECEIPTS := Topic("receipts", Receipts, days=1),
    DEAD_LETTERS := Topic("dead-letters", DeadLetter, days=30),
)

STAGES = (
    FINGERPRINTER := Stage("fingerprinter", reads=(UPLOADS,), writes=(LEDGER, RETRIES)),
    RETRIER := Stage("retries", reads=(RETRIES,), writes=(LEDGER, RETRIES), part_of=FINGERPRINTER),
    MATCHER := Stage("matcher", reads=(LEDGER, SEARCHES), writes=(ANSWERS,), sharded=True),
    RESOLVER := Stage(
        "resolver",
        reads=(LEDGER, ANSWERS),
        writes=(OUTCOMES, VERDICTS, RECEIPTS, SEARCHES, LEDGER),
    ),
    WRITER := Stage("writer", reads=(OUTCOMES, LEDGER)),  # into the library's SQLite file
    RENDERER := Stage("renderer"),  # from that file to the feeds
)

# These take the ledger's entries in its one order, each after the stage before it.
ORDERED_STAGES = tuple(stage for stage in STAGES if LEDGER in stage.reads)
