"""When an upload was accepted. That, and not the end of its fetch, places it among other events."""

import time
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sameframe.schemas.upload import Upload

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)

_last_ns = 0


class Received(NamedTuple):
    """An upload, with the time at which it was accepted."""

    upload: Upload
    time_ns: int  # since 1970; no two uploads of one video share it


def now_ns() -> int:
    """Later at each call, however coarse the system's clock is."""
    global _last_ns
    _last_ns = max(time.time_ns(), _last_ns + 1)
    return _last_ns


def nanoseconds(moment: datetime) -> int:
    return (moment - EPOCH) // MICROSECOND * 1000


def moment_of(time_ns: int) -> datetime:
    return EPOCH + time_ns // 1000 * MICROSECOND


def received(upload: Upload | Received) -> Received:
    """Now, unless it was accepted earlier and has waited since."""
    return upload if isinstance(upload, Received) else Received(upload, now_ns())
