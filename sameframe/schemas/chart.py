"""A chart: the public event that says which videos a region lists now."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from sameframe.schemas.credentials import public_id
from sameframe.schemas.errors import InputError
from sameframe.schemas.upload import MAX_UPLOAD_BYTES, Id, Upload, spelling, upload_from

MOST_PLACES = 10_000  # YouTube's have 200


class Chart(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A region's whole chart, best first. Videos that it leaves out leave the region's feed."""

    region: Annotated[str, Meta(min_length=1, max_length=1024)]
    chart: Annotated[tuple[Id, ...], Meta(max_length=MOST_PLACES)]
    seen_at: datetime | None = None


def is_chart(fields: object) -> bool:
    """An upload may have a column of that name too, but it has an id beside it."""
    return (
        isinstance(fields, Mapping)
        and "chart" in fields
        and not {"id", "videoid"} & {*map(spelling, fields)}
    )


def event_from(fields: object) -> Upload | Chart:
    return chart_from(fields) if is_chart(fields) else upload_from(fields)


def chart_from(fields: object) -> Chart:
    """Takes the spellings that an upload may have: `seenAt`, whole numbers as ids, no zone."""
    if not isinstance(fields, Mapping):
        raise InputError("a chart must be a JSON object")
    given = {spelling(name): value for name, value in fields.items()}
    region, ids, time = given.get("region"), given.get("chart"), given.get("seenat") or None
    if not isinstance(ids, list | tuple):
        raise InputError("`chart` must be an array of video ids, best first")
    if not (isinstance(region, str) and region.strip()):
        raise InputError("a chart needs its `region`")
    ids = [str(each) if type(each) is int else each for each in ids]
    ids = [public_id(each) if isinstance(each, str) else each for each in ids]
    try:
        chart = msgspec.convert({"region": region.strip(), "chart": ids}, Chart)
        size = len(msgspec.json.encode(chart))
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(str(error).replace("`$.", "`")) from None
    if size > MAX_UPLOAD_BYTES - 64:  # which leaves room for its time
        raise InputError(f"a chart may take at most {MAX_UPLOAD_BYTES:,} bytes")
    if any("\0" in video_id for video_id in chart.chart):
        raise InputError("an id in `chart` may not hold a NUL character")
    return msgspec.structs.replace(chart, seen_at=None if time is None else _moment(time))


def dated(chart: Chart, now: datetime) -> Chart:
    """No later than `now`: one from the future would overrule every chart until then."""
    return msgspec.structs.replace(chart, seen_at=min(chart.seen_at or now, now))


def _moment(given: object) -> datetime:
    try:
        time = given if isinstance(given, datetime) else datetime.fromisoformat(str(given).strip())
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise InputError(
            f"`seen_at` is {given!r:.60}; write it like 2026-03-31T18:00:00Z"
        ) from None
