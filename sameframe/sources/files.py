"""Whatever a user names or Python code gives, as uploads: which reader a source goes to."""

import os
import re
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    Callable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from copy import copy
from dataclasses import dataclass
from itertools import chain, tee
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from sameframe.media.addresses import local_files
from sameframe.schemas.chart import Chart, event_from
from sameframe.schemas.errors import InputError
from sameframe.schemas.received import Received
from sameframe.schemas.upload import Upload
from sameframe.sources.cells import uploads_in
from sameframe.sources.columns import Read, Reading
from sameframe.sources.folders import (
    bundle_of,
    bundles,
    infos_for,
    is_media,
    read_bundle,
    read_bundles,
    watch_folders,
)
from sameframe.sources.json_files import json_lines, json_values, uploads_among
from sameframe.sources.tables import TITLE_LINES, read_query, splits, table_rows
from sameframe.sources.text import ENCODING, MAX_RECORD, STANDARD_INPUT, name_of, opened, pieces
from sameframe.sources.yt_dlp import INFO

TABLE_SUFFIXES = ".csv", ".tsv", ".tab"
LINES_SUFFIXES = ".jsonl", ".ndjson"
SQLITE = b"SQLite format 3\0"
ARRAY = re.compile(r"\[\s*([{\]]|$)")  # and not a title, such as [Draft]
AS_FOUND = Reading()
UploadLike = Upload | Chart | Mapping[str, Any]
Given = Iterable[UploadLike] | AsyncIterable[UploadLike]


def check_source(source: str) -> None:
    if source != STANDARD_INPUT and not os.access(source, os.R_OK):
        cause = (
            "it may not be read" if os.path.exists(source) else "there is no such file or folder"
        )
        raise InputError(f"cannot read {source}: {cause}")


def is_folder(source: str) -> bool:
    return source != STANDARD_INPUT and os.path.isdir(source)


def read_sources(
    sources: Sequence[str], reading: Reading, *, watch: bool = False
) -> Iterator[Read]:
    """With `watch`, the folders come last, and never end."""
    watched = [source for source in sources if watch and is_folder(source)]
    # `downloads/*` names a video both by its own files and by its `.info.json`.
    beside = {os.path.abspath(source): list[Path]() for source in sources if source.endswith(INFO)}
    alone = []
    for source in sources:
        file = os.path.abspath(source)
        if beside and is_media(Path(file)) and (infos := beside.keys() & infos_for(file)):
            beside[max(infos, key=len)].append(Path(file))
        elif source not in watched:
            alone.append(source)
    for source in alone:
        if (named := beside.get(file := os.path.abspath(source))) and not is_folder(source):
            yield from read_bundle((*dict.fromkeys([*bundle_of(Path(file)), *named]),))
        else:
            yield from read_source(source, reading)
    if watched:
        yield from watch_folders([Path(os.path.abspath(source)) for source in watched])


def read_source(source: str, reading: Reading = AS_FOUND) -> Iterator[Read]:
    """Errors are yielded. One that spoils the rest of the source is its last."""
    path = Path(os.path.abspath(source))
    try:
        if is_folder(source):
            yield from read_bundles(bundles(path))
        elif is_media(path) or source.endswith(INFO):
            yield from read_bundle(bundle_of(path))
        else:
            folder = path.parent
            for read in _uploads_in_file(source, reading):
                yield anchored(read, folder) if isinstance(read, Upload) else read
    except InputError as error:
        yield error


def count_uploads(source: str) -> int | None:
    """Roughly, for a progress bar. None where only reading it would tell."""
    path = Path(source)
    if is_folder(source):
        return sum(1 for _ in bundles(path))
    if is_media(path) or source.endswith(INFO):
        return 1
    if not path.is_file() or path.suffix.lower() not in (*LINES_SUFFIXES, *TABLE_SUFFIXES):
        return None
    with path.open("rb") as file:
        lines = sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b""))
    return max(0, lines - (path.suffix.lower() in TABLE_SUFFIXES))


def anchored(upload: Upload, folder: Path) -> Upload:
    """With its relative paths made absolute."""
    return replace(upload, **{name: str(folder / f) for name, f in local_files(upload).items()})


def is_database(source: str) -> bool:
    if source == STANDARD_INPUT or not os.path.isfile(source):  # a pipe can be read only once
        return False
    try:
        with open(source, "rb") as file:
            return file.read(len(SQLITE)) == SQLITE
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}") from None


def _uploads_in_file(source: str, reading: Reading) -> Iterator[Read]:
    if is_database(source):
        yield from uploads_in(read_query(source, reading.layout, reading.query), reading)
        return
    name = name_of(source)
    if reading.query:
        raise InputError(f"{name} is not an SQLite database, so it takes no --query")
    with opened(source, reading.encoding) as text:
        rest, head = pieces(text, name), list[str]()
        kind = _format(_noted(rest, head), Path(source).suffix.lower(), reading)
        lines = chain(head, rest)
        match kind:
            case "table":
                yield from uploads_in(table_rows(lines, name, reading.layout), reading)
            case "document":
                yield from uploads_among(json_values(lines, name), reading)
            case _:
                yield from uploads_among(json_lines(lines, name), reading)


def _noted(lines: Iterator[str], taken: list[str]) -> Iterator[str]:
    for line in lines:
        taken.append(line)
        yield line


def _format(lines: Iterator[str], suffix: str, reading: Reading) -> str:
    """It reads no further than it must, since a pipe's next line may be hours away."""
    if suffix in TABLE_SUFFIXES:
        return "table"
    [ahead], empty = tee(lines, 1), True
    for _ in range(TITLE_LINES):
        line = next(copy(ahead), "")
        if text := line.strip():
            empty = False
            if ARRAY.match(text) or text == "{" or (suffix == ".json" and text[-1] != "}"):
                return "document"
            if text[0] == "{" or suffix in LINES_SUFFIXES:
                return "lines"
            if len(line) > MAX_RECORD or any(reading.layout.find(n) for _, n in splits(ahead)):
                return "table"
        next(ahead, None)
    return "lines" if empty else "table"


def read_uploads(
    *sources: str | os.PathLike[str],
    columns: Mapping[str, str] | None = None,
    query: str | None = None,
    encoding: str = ENCODING,
    date_order: str | None = None,
    decimal: str | None = None,
    on_error: Callable[[InputError], object] | None = None,
) -> Iterator[Upload | Chart]:
    """Whatever `sameframe ingest` reads, one upload at a time. Nothing is fetched.

    A bad row raises `InputError`, unless `on_error` is there to take it.
    """
    reading = Reading(
        columns=columns or {},
        query=query,
        encoding=encoding,
        date_order=date_order,
        decimal=decimal,
    )
    names = [os.fspath(source) for source in sources]
    for name in names:
        check_source(name)
    for read in read_sources(names, reading):
        if not isinstance(read, InputError):
            yield read
        elif on_error:
            on_error(read)
        else:
            raise read


@dataclass(frozen=True)
class Checked:
    """What the readers of files gave, which a library need not check again."""

    events: AsyncIterable[Upload | Received | Chart]


def checked(given: Given | Checked) -> AsyncIterable[Upload | Received | Chart]:
    """A relative path starts from the current folder. What is malformed raises `InputError`."""
    return given.events if isinstance(given, Checked) else _checking(given, Path.cwd())


def fields_of(event: UploadLike) -> Mapping[str, Any]:
    return msgspec.structs.asdict(event) if isinstance(event, msgspec.Struct) else event


async def _checking(given: Given, folder: Path) -> AsyncGenerator[Upload | Chart, None]:
    def check(each: UploadLike) -> Upload | Chart:
        event = event_from(fields_of(each))
        return anchored(event, folder) if isinstance(event, Upload) else event

    if isinstance(given, AsyncIterable):
        async for each in given:
            yield check(each)
    else:
        for each in given:
            yield check(each)
