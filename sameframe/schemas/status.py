"""A library at a glance."""

from msgspec import Struct


class LibraryStatus(Struct, frozen=True, kw_only=True):
    videos: int
    unique: int
    related: int
    duplicate: int
    failed: int
    blocked: int
    failures: dict[str, int]  # the commonest causes
    ledger: int  # entries
    waiting: int  # entries not yet judged
    tolerance: float
    model: str
