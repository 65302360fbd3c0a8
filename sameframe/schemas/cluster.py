"""A library on Kafka at a glance."""

from msgspec import Struct

from sameframe.schemas.errors import SameframeError


class BrokerError(SameframeError):
    """Kafka cannot be reached, or its topics cannot be used as asked."""


class StageStatus(Struct, frozen=True):
    stage: str
    lag: int  # uploads, or ledger events, that it has yet to finish
    workers: int


class ClusterStatus(Struct, frozen=True, kw_only=True):
    stages: list[StageStatus]
    ledger: int  # entries judged
    dead_letters: int
    shards: int
    tolerance: float
    model: str
