"""Jinja, set up so that whatever an upload says stays text."""

import re
from datetime import datetime
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

# XML has no way to write these, even escaped.
FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@cache
def environment(*packages: str) -> Environment:
    """With the feeds' templates, and those of any other packages."""
    jinja = Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in (*packages, "sameframe.feeds")]),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: FORBIDDEN.sub("\ufffd", value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    jinja.filters.update(clock=_clock, day=_day, number="{:,}".format, counted=_counted)
    return jinja


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes > 59 else f"{minutes}:{rest:02}"
    )


def _day(time: datetime) -> str:
    return f"{time.day} {time:%b %Y}"


def _counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
