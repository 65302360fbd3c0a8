"""JSON files, a value at a time: our events, the YouTube API's, yt-dlp's, and lists of those."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from sameframe.schemas.chart import chart_from, is_chart
from sameframe.schemas.errors import InputError
from sameframe.schemas.upload import MAX_NESTING, TOO_DEEP, Upload, parse_json
from sameframe.sources.cells import upload_from_cells
from sameframe.sources.columns import Columns, Found, Read, Reading, bare, picked
from sameframe.sources.text import MAX_CONTAINERS, MAX_RECORD, TOO_LONG, TOO_MANY, check_decoded
from sameframe.sources.youtube_items import upload_from_item
from sameframe.sources.yt_dlp import is_info, is_playlist, upload_from_info

Placed = tuple[str, object]  # where it is, and the value or an InputError

BLOCK = 1 << 16
SPACE = re.compile(r"\s*")
DECODER = json.JSONDecoder(parse_constant=lambda _: None)  # Python writes NaN for what is absent
CUT_SHORT = 16  # an error this near the end of what was read may be a token that goes on
RESPONSES = "youtube#videoListResponse", "youtube#searchListResponse"
OWN_NAMES = {*Upload.__struct_fields__}
FIELDS = {*map(bare, OWN_NAMES)}


def json_lines(lines: Iterator[str], name: str) -> Iterator[Placed]:
    for number, line in enumerate(lines, 1):
        value: object
        try:
            if len(line) > MAX_RECORD:
                while line and not line.endswith("\n"):
                    line = next(lines, "")
                raise InputError(TOO_LONG)
            if not line or line.isspace():
                continue
            if len(line) > MAX_CONTAINERS and sum(map(line.count, "[{")) > MAX_CONTAINERS:
                raise InputError(TOO_MANY)
            value = parse_json(_encoded(line), "a line of JSON")
        except InputError as error:
            value = error
        yield f"{name}, line {number}", value


def _encoded(line: str) -> bytes:
    if not line.isascii():
        check_decoded("it", line)
    return line.encode()


def json_values(pieces: Iterator[str], name: str) -> Iterator[Placed]:
    """Each value at the top; of an array, each element. An error of syntax ends the file."""
    window = _Window(pieces, name)
    while mark := window.peek():
        if mark != "[":
            yield window.value()
            continue
        window.step()
        while window.peek() != "]":
            yield window.value()
            if (mark := window.peek()) == ",":
                window.step()
            elif mark != "]":
                raise window.error("a comma is missing" if mark else "it ends inside an array")
        window.step()


class _Window:
    """The part of the text that is being decoded, which holds at least one whole value."""

    def __init__(self, pieces: Iterator[str], name: str) -> None:
        self._pieces, self._name = pieces, name
        self._text, self._at, self._line, self._count = "", 0, 1, 0

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while True:
            found = SPACE.match(self._text, self._at)
            self.step(len(found[0]) if found else 0)
            if self._at < len(self._text) or not self._widen():
                return self._text[self._at : self._at + 1]

    def step(self, characters: int = 1) -> None:
        self._line += self._text.count("\n", self._at, self._at + characters)
        self._at += characters

    def value(self) -> Placed:
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
                break
            except RecursionError:
                raise self.error(TOO_DEEP) from None
            except MemoryError:
                raise self.error("there is not enough memory for this value") from None
            except json.JSONDecodeError as error:
                cut = error.pos + CUT_SHORT > len(self._text) or "Unterminated" in error.msg
                if cut and len(self._text) - self._at > MAX_RECORD:
                    raise self.error(TOO_LONG) from None
                if not (cut and self._widen()):
                    self.step(error.pos - self._at)
                    cause = "it ends early" if cut else error.msg.removesuffix(" at")
                    raise self.error(f"not JSON ({cause})") from None
            except ValueError:
                raise self.error("a number has too many digits") from None
        self._count += 1
        place = f"{self._name}, line {self._line}, item {self._count}"
        self.step(end - self._at)
        return place, value

    def error(self, cause: str) -> InputError:
        return InputError(f"{self._name}, line {self._line}: {cause}")

    def _widen(self) -> bool:
        """At least doubles it, so that a long value is decoded only a few times."""
        parts = [self._text[self._at :]]
        wanted = max(BLOCK, len(parts[0]))
        while wanted > 0 and (piece := next(self._pieces, None)) is not None:
            parts.append(piece)
            wanted -= len(piece)
        if len(parts) > 1:
            self._text, self._at = "".join(parts), 0
        return len(parts) > 1


def uploads_among(values: Iterable[Placed], reading: Reading) -> Iterator[Read]:
    for place, value in values:
        yield from _uploads(place, value, reading)


def _uploads(
    place: str, value: object, reading: Reading, region: str | None = None, depth: int = 0
) -> Iterator[Read]:
    try:
        if isinstance(value, InputError):
            raise value
        if not isinstance(value, dict):
            raise InputError("an upload must be a JSON object")
        if depth > MAX_NESTING:
            raise InputError(TOO_DEEP)
        ours = "video_id" in value
        if value.keys() <= OWN_NAMES and not reading.columns:  # as most are; no name to look up
            yield upload_from_cells(value, reading)
        elif is_chart(value):
            yield chart_from(value)
        elif not ours and (inner := _listed(value, reading)) is not None:
            for number, item in enumerate(inner, 1):
                if item is not None:  # as yt-dlp lists a video that is gone
                    within = f"{place}, entry {number}"
                    yield from _uploads(within, item, reading, value.get("regionCode"), depth + 1)
        elif not ours and is_info(value):
            yield upload_from_info(value)
        elif not ours and _is_item(value):
            yield from filter(None, [upload_from_item(value, region=region)])
        else:
            yield upload_from_cells(picked(_fields(value, reading), [*value.values()]), reading)
    except InputError as error:
        yield InputError(f"{place}: {error}")


def _listed(value: dict[str, Any], reading: Reading) -> list[Any] | None:
    """What a response, a playlist or a wrapper such as `{"videos": [...]}` holds."""
    kind, failure = str(value.get("kind")), value.get("error")
    if kind.startswith("youtube#") and kind.endswith("ListResponse"):
        if kind not in RESPONSES:
            raise InputError(f"it is a {kind}; save the answer of videos.list or search.list")
        listed = value.get("items")
    elif is_playlist(value):
        listed = value.get("entries")
    elif isinstance(failure, dict) and "message" in failure:
        raise InputError(f"it is an error that the API answered: {failure['message']!s:.200}")
    else:
        lists = [v for v in value.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        return lists[0] if len(lists) == 1 and "video_id" not in _fields(value, reading) else None
    return listed if isinstance(listed, list) else []


def _is_item(value: dict[str, Any]) -> bool:
    """A flattened item has a `kind` too, and is a row like any other."""
    nested = any(isinstance(part, dict) for part in value.values())
    of_youtube = str(value.get("kind")).startswith("youtube#")
    return isinstance(value.get("snippet"), dict) or (of_youtube and nested)


def _fields(value: dict[str, Any], reading: Reading) -> Found:
    """Someone's `"channel": {...}` is no channel's name, so it counts as an unknown field."""
    names = [
        name
        if not isinstance(part, (dict, list))
        or bare(name) in FIELDS
        or name in reading.columns.values()
        else ""
        for name, part in value.items()
    ]
    return _among(reading.layout, tuple(names))


@lru_cache(16)  # the objects of one file have few shapes
def _among(layout: Columns, names: tuple[str, ...]) -> Found:
    return layout.among(names)
