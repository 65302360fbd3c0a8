"""A row's cells as an upload, undoing what spreadsheets and exports do to them."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any, TypeVar

from sameframe.schemas.durations import seconds_in
from sameframe.schemas.errors import AmbiguousError, InputError
from sameframe.schemas.upload import Upload, parse_json, upload_from
from sameframe.sources.columns import METADATA, TRENDING_DATE, Read, Reading, Row
from sameframe.sources.spellings import number_in, time_in

Record = TypeVar("Record")

ABSENT = {"", "NULL", "null", "\\N", "None", "NaN", "nan", "NaT", "NA", "N/A", "n/a", "#N/A", "-"}
# What is left of an id that a spreadsheet took for a formula, or for a number.
DAMAGED = re.compile(r"#(?:[A-Z¿/0]+[?!]|N/A|#{3,})|Err:5\d\d|\d(?:[.,]\d+)?E\+\d\d")
KEPT_AS_TEXT = re.compile(r'="([^"]*)"')
KAGGLE_DAY = re.compile(r"\d\d\.\d\d\.\d\d")
WATCH_PAGE = re.compile(r"(?:https?://)?(?:\w+\.)?(?:youtube\.com|youtu\.be)/")
SECONDS = re.compile(r"\s?(?:s|secs?|seconds?)$")


def uploads_in(rows: Iterable[Row | InputError], reading: Reading) -> Iterator[Read]:
    return converted(rows, lambda row: upload_from_cells(row.cells, reading, row.separator))


def converted(
    rows: Iterable[Row | InputError], convert: Callable[[Row], Record]
) -> Iterator[Record | InputError]:
    """A doubt stops the table: judging only its clear rows would change which came first."""
    for row in rows:
        if isinstance(row, InputError):
            yield row
            continue
        try:
            yield convert(row)
        except AmbiguousError as error:
            raise InputError(f"stopped at {row.place}: {error}") from None
        except InputError as error:
            yield InputError(f"{row.place}: {error}")


def upload_from_cells(cells: Mapping[str, Any], reading: Reading, separator: str = "") -> Upload:
    fields: dict[str, Any] = {}
    for name, value in cells.items():
        try:
            if name in ("video_id", "channel_id"):
                value = id_in(value, name) if isinstance(value, str) else value
            elif name in ("published_at", "seen_at", TRENDING_DATE):
                value = _time(value, name, reading.date_order)
            elif isinstance(value, str) and name != "title" and not name.startswith(METADATA):
                value = _text(value.strip(), name, reading.decimal, separator)
        except InputError as error:
            raise type(error)(f"`{name}`: {error}") from None
        fields[name] = value
    if trended := fields.pop(TRENDING_DATE, None):
        fields["seen_at"] = fields.get("seen_at") or trended
    if fields.get("thumbnail_url") and WATCH_PAGE.match(str(fields.get("video_url"))):
        del fields["video_url"]  # a page, which no decoder reads
    if reading.columns and isinstance(own := fields.get("metadata") or {}, dict):
        passed = {n.removeprefix(METADATA): v for n, v in fields.items() if n.startswith(METADATA)}
        fields["metadata"] = own | passed or None
    return upload_from(fields)


def id_in(text: str, name: str) -> str | None:
    if name == "channel_id" and text in ABSENT:
        return None
    if DAMAGED.fullmatch(text):
        raise InputError(
            f"a spreadsheet has made it {text!r}, taking it for a formula or a number; "
            "export the file again, and open that column as text"
        )
    return kept[1] if text[:1] == "=" and (kept := KEPT_AS_TEXT.fullmatch(text)) else text


def _time(value: object, name: str, order: str | None) -> datetime | None:
    if value is None or (text := str(value).strip()) in ABSENT or text == "0":
        return None
    if name == TRENDING_DATE and KAGGLE_DAY.fullmatch(text):
        order = order or "ydm"
    if not (time := time_in(text, order)):
        raise InputError(f"{text!r:.60} is not a time; write it like 2026-03-31T18:00:00+09:00")
    return time


def _text(text: str, name: str, decimal: str | None, separator: str) -> object:
    if text in ABSENT and (name, text) != ("region", "NA"):  # Namibia
        return None
    if name in ("rank", "view_count"):
        plain = text if text.isascii() and text.isdigit() else number_in(text, decimal, whole=True)
        if plain is None:
            raise InputError(f"{text!r:.60} is not a count; write it like 1200")
        return plain
    if name == "duration_s":
        if (seconds := seconds_in(text)) is not None:
            return seconds
        # Where the comma is the decimal mark, commas do not part the cells.
        if not decimal and separator in ("", ",") and "," not in text:
            decimal = "."
        if (plain := number_in(SECONDS.sub("", text), decimal)) is None:
            raise InputError(f"{text!r:.60} is not a duration; write it like 212, 3:32 or PT3M32S")
        return plain
    if name == "aspect_ratio":
        return text.replace(",", ".")  # no ratio is in the thousands
    if name == "metadata":
        return parse_json(text.encode(), "a JSON object")
    return text
