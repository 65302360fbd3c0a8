"""What a library reports of itself: its status, replays, policies and spam flags."""

from datetime import datetime

from msgspec import Struct

from sameframe.schemas.policy import Policy
from sameframe.schemas.verdict import Verdict

MOST_COPIES = 5  # from one channel into one cluster; one more flags the channel


class LibraryStatus(Struct, frozen=True, kw_only=True):
    """How many videos a library holds of each status, and how far it has got."""

    videos: int
    unique: int
    related: int
    duplicate: int
    failed: int
    blocked: int
    failures: dict[str, int]  # the commonest reasons
    ledger: int  # entries
    waiting: int  # entries not yet judged
    tolerance: float
    model: str


class StageStatus(Struct, frozen=True):
    """How far behind one stage on Kafka is, and how many workers run it."""

    stage: str
    lag: int  # uploads, or ledger events, that it has yet to finish
    workers: int


class KafkaStatus(Struct, frozen=True, kw_only=True):
    """The state of a library on Kafka, as its topics show it."""

    stages: list[StageStatus]
    ledger: int  # entries judged
    dead_letters: int
    shards: int
    tolerance: float
    model: str


class Changes(Struct, frozen=True):
    """How many verdicts a replay changes in one way, with some examples."""

    count: int
    examples: tuple[Verdict, ...]  # as they would be, spread over the history


class ReplayReport(Struct, frozen=True, kw_only=True):
    """What would change, were the history decided again under a policy."""

    policy: Policy
    duplicates: int  # that there would be
    hidden: Changes  # visible now, and would not be
    restored: Changes  # hidden now, and would be visible
    moved: Changes  # would stay hidden, behind another original
    relinked: Changes  # would stay visible, and gain or lose `related`


class PolicyRecord(Struct, frozen=True):
    """A policy that a library has had, and when it was set."""

    number: int  # from 1; the last is in force
    at: datetime
    policy: Policy


class SpamCluster(Struct, frozen=True):
    """A cluster, and how many copies one channel has uploaded into it."""

    cluster_id: str
    copies: int


class Channel(Struct, frozen=True):
    """A channel's count of copies, and whether it is flagged as spam for them."""

    channel_id: str
    flagged: bool  # as spam
    copies: int  # its hidden uploads, in all clusters
    floods: list[SpamCluster]  # the clusters that it is flagged for


class Flag(Struct, frozen=True):
    """The event: a channel was flagged as spam, or no longer is."""

    channel_id: str
    flagged: bool
