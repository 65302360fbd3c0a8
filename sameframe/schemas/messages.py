"""What travels between the stages on Kafka, besides uploads and verdicts."""

from datetime import datetime

from msgspec import Struct

from sameframe.schemas.evidence import ShardAnswer
from sameframe.schemas.ledger import Event
from sameframe.schemas.policy import Policy
from sameframe.schemas.upload import Upload
from sameframe.schemas.verdict import Verdict
from sameframe.schemas.video import Outcome


class Opening(Struct, frozen=True, tag="opening"):
    """The ledger topic's first message. Workers may race to write one; the rest are ignored."""

    at: datetime
    library: str  # tells these topics from earlier ones of the same names
    model: str
    policy: Policy


class Appended(Struct, frozen=True, tag="appended", omit_defaults=True):
    """Becomes the ledger's next entry, unless it repeats an earlier one."""

    at: datetime
    event: Event
    ticket: bytes | None = None  # asks for a receipt


class Retry(Struct, frozen=True):
    """An upload whose fetch failed for now, and when to try it again."""

    upload: Upload
    attempt: int  # from 1
    due: datetime
    received: int = 0


class Answers(Struct, frozen=True):
    """One shard's answers to consecutive entries, the last of which is `seq`."""

    seq: int
    offset: int  # how far the shard has read the ledger topic
    answers: list[ShardAnswer]
    again: list[ShardAnswer] = []  # to earlier entries, as the entry after `seq` had them searched


class Searches(Struct, frozen=True):
    """The earlier entries that every shard must search for again, when it reaches entry `seq`."""

    seq: int
    page: int
    pages: int
    entries: list[int]


class Outcomes(Struct, frozen=True):
    """Consecutive, and never empty."""

    outcomes: list[Outcome]
    policy: Policy  # in force after them


class Receipts(Struct, frozen=True):
    """For each ticket, the verdict that stood after its upload. A repeat gets one too."""

    verdicts: list[tuple[bytes, Verdict]]


class DeadLetter(Struct, frozen=True, kw_only=True):
    """A message that could not be read, and why."""

    topic: str
    partition: int
    offset: int
    cause: str
    value: bytes  # its start, if it is longer than an upload may be
