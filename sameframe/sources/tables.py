"""The rows of a table: CSV or TSV as spreadsheets and people save them, or an SQLite database."""

import csv
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from copy import copy
from itertools import tee
from pathlib import Path
from typing import NamedTuple

from sameframe.schemas.errors import InputError
from sameframe.sources.columns import Found, Layout, Row, bare, picked
from sameframe.sources.text import ENCODING, MAX_RECORD, TOO_LONG, File, name_of, opened, pieces

SEPARATORS = ",;\t|"
TITLE_LINES = 100  # how far down the header may be
MAX_LINES = 100_000  # of one row
MAX_HEADER = 100_000  # characters; each of those lines is split once for every separator
TABLES = """SELECT name FROM sqlite_master
    WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name"""


class Header(NamedTuple):
    """The row of a table that names its columns."""

    line: int
    separator: str
    names: list[str]
    found: Found


def read_table(file: File, layout: Layout, encoding: str = ENCODING) -> Iterator[Row | InputError]:
    """A bad row is yielded as its error. What spoils the rest of the file is raised."""
    with opened(file, encoding) as text:
        yield from table_rows(pieces(text, name_of(file)), name_of(file), layout)


def table_rows(lines: Iterator[str], name: str, layout: Layout) -> Iterator[Row | InputError]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD + 1))
    [lines] = tee(lines, 1)  # so that a copy can look ahead
    header = _header(lines, name, layout)
    separator, names, width = header.separator, [*map(bare, header.names)], 0
    records = _records(lines, name, header)
    next(records)
    for line, cells in records:
        place = f"{name}, line {line}"
        try:
            if isinstance(cells, str):
                raise InputError(cells)
            if not any(cell.strip("-") for cell in cells) or _repeats(names, cells):
                continue
            # Some programs end every row with a separator. In one row alone, it is a cell's own.
            width = width or (0 if any(cells[len(names) :]) else max(len(names), len(cells)))
            if len(cells) > max(width, len(names)) or any(cells[len(names) :]):
                raise InputError(
                    f"it has more cells than the header; quote a cell that has {separator!r}"
                )
            if len(cells) == 1 < len(names) and any(other in cells[0] for other in SEPARATORS):
                raise InputError(f"its cells are not parted by {separator!r}, as above")
            yield Row(place, picked(header.found, cells), separator)
        except InputError as error:
            yield InputError(f"{place}: {error}")


def splits(lines: Iterator[str]) -> Iterator[tuple[str, list[str]]]:
    """The next row under each separator. `lines` comes from `tee`, and does not move."""
    for separator in SEPARATORS:
        rows = csv.reader(_within(copy(lines)), delimiter=separator, skipinitialspace=True)
        yield separator, [cell.strip() for cell in next(rows, [])]


def _within(lines: Iterable[str]) -> Iterator[str]:
    size = 0
    for line in lines:
        if (size := size + len(line)) > MAX_HEADER:
            return
        yield line


def _header(lines: Iterator[str], name: str, layout: Layout) -> Header:
    """Passes over titles, up to the first row that some separator splits into the wanted names."""
    widest: list[str] = []
    for line in range(1, TITLE_LINES + 1):
        for separator, names in splits(lines):
            try:
                if found := layout.find(names):
                    return Header(line, separator, names, found)
            except InputError as error:
                raise InputError(f"{name}, line {line}: {error}") from None
            widest = max(widest, [*filter(None, names)], key=len)
        if len(next(lines, "")) > MAX_RECORD:
            raise InputError(f"{name}, line {line}: {TOO_LONG}")
    has = f" (it has {', '.join(widest):.300})" if widest else ""
    raise InputError(f"{name}: no line names the columns{has}; {layout.advice(widest)}")


def _records(
    lines: Iterable[str], name: str, header: Header
) -> Iterator[tuple[int, list[str] | str]]:
    """Each row's first line, with its cells or with what is wrong. The header comes first."""
    line, size, taken = header.line, 0, list[str]()

    def counted() -> Iterator[str]:
        nonlocal size
        for text in lines:
            if (size := size + len(text)) > MAX_RECORD:
                raise InputError(f"{name}, line {line}: {TOO_LONG}; check its quotes")
            if len(taken) == MAX_LINES:
                raise InputError(
                    f"{name}, line {line}: a row may take {MAX_LINES:,} lines; check its quotes"
                )
            taken.append(text)
            yield text

    def is_plain(text: str) -> bool:
        """Many programs write TSV without quoting, so that a quote there is a title's own."""
        return header.separator == "\t" and text.count("\t") == len(header.names) - 1

    # Strict, or a quote that is never closed would swallow the rest of the file.
    reader = csv.reader(counted(), delimiter=header.separator, skipinitialspace=True, strict=True)
    while True:
        cells: list[str] | str
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            cells = f"{error}; check its quotes"
        if (len(taken) > 1 or isinstance(cells, str)) and all(map(is_plain, taken)):
            for number, text in enumerate(taken, line):
                yield number, [cell.strip() for cell in text.split("\t")]
        elif len(taken) > 1 and isinstance(cells, str):  # where the next row starts is unknown
            raise InputError(f"{name}, line {line}: {cells}")
        else:
            yield line, cells
        line, size = line + len(taken), 0
        taken.clear()


def _repeats(names: Sequence[str], cells: Sequence[str]) -> bool:
    """Sheets that were pasted together repeat their header."""
    return len(cells) > 1 and all(bare(c) == n for c, n in zip(cells, names, strict=False))


def read_query(file: File, layout: Layout, query: str | None = None) -> Iterator[Row | InputError]:
    """The database is never written to. Without a query, it reads the one table with the columns.

    A bad row is yielded as its error. What spoils the rest is raised.
    """
    try:
        with closing(_read_only(file)) as database:
            rows = database.execute(query or _only_table(database, layout))
            if not (found := layout.find(names := _names(rows))):
                gives = ", ".join(names) or "no columns"
                raise InputError(f"the query gives {gives:.300}; {layout.advice(names)}")
            for number, values in enumerate(rows, 1):
                place = f"{file}, row {number}"
                try:
                    yield Row(place, picked(found, values))
                except InputError as error:
                    yield InputError(f"{place}: {error}")
    except sqlite3.DataError:
        raise InputError(f"{file}: a value may take at most {MAX_RECORD:,} bytes") from None
    except (sqlite3.Error, InputError) as error:
        raise InputError(f"{file}: {error}") from None


def _read_only(file: File) -> sqlite3.Connection:
    # A reader that is left early may be closed from another thread.
    address = f"{Path(file).absolute().as_uri()}?mode=ro"
    database = sqlite3.connect(address, uri=True, check_same_thread=False)
    database.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # ATTACH and VACUUM INTO make files
    database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_RECORD)
    database.text_factory = lambda text: text.decode(errors="surrogateescape")
    return database


def _only_table(database: sqlite3.Connection, layout: Layout) -> str:
    tables = [name for (name,) in database.execute(TABLES)]
    fitting, widest = list[str](), list[str]()
    for table in tables:
        try:
            names = _names(database.execute(f"{_all_of(table)} LIMIT 0"))
        except sqlite3.OperationalError:  # it needs an extension
            continue
        fitting += [table] if layout.find(names) else []
        widest = max(widest, names, key=len)
    if len(fitting) > 1:
        example = f"--query '{_all_of(fitting[0])}'"
        raise InputError(f"{', '.join(fitting)} all have the columns; choose, as in {example}")
    if not fitting:
        raise InputError(
            f"none of its tables ({', '.join(tables):.300}) has the columns; "
            f"{layout.advice(widest)}, or a --query"
        )
    return _all_of(fitting[0])


def _all_of(table: str) -> str:
    return 'SELECT * FROM "{}"'.format(table.replace('"', '""'))


def _names(rows: sqlite3.Cursor) -> list[str]:
    return [column[0] for column in rows.description or ()]
