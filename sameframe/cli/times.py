"""Periods and times, as they are typed."""

import re
from datetime import UTC, datetime, timedelta

from sameframe.schemas.errors import AmbiguousError, InputError

UNITS = {"s": "seconds", "m": "minutes", "min": "minutes", "h": "hours", "d": "days", "w": "weeks"}
PERIOD = re.compile(r"(\d{1,4}(?:\.\d+)?) ?(min|[smhdw])")
MINUTES_OR_MONTHS = re.compile(r"(\d{1,4}(?:\.\d+)?) ?m", re.IGNORECASE)


def period(text: str) -> timedelta:
    if not (found := PERIOD.fullmatch(text)):
        raise InputError(f"{text!r} is not a period; write it like 90s, 15min, 4h, 30d or 2w")
    return timedelta(**{UNITS[found[2]]: float(found[1])})


def retention(text: str) -> timedelta:
    """A period after which videos are erased, so that a wrong guess at its unit loses them."""
    if found := MINUTES_OR_MONTHS.fullmatch(text):
        count = float(found[1])
        raise AmbiguousError(
            f"{text} could mean minutes or months; write {count:g}min, or {count * 30:g}d"
        )
    return period(text)


def moment(text: str) -> datetime:
    """A time, in UTC unless it names a zone; or a period, meaning that long ago."""
    if PERIOD.fullmatch(text):
        return datetime.now(UTC) - period(text)
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"{text!r} is not a time; write it like 2026-03-31T18:00 or 7d") from None
    return time.replace(tzinfo=time.tzinfo or UTC)
