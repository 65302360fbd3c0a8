"""Pairs in CSV files: those to label go out, and labels come back."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from unicodedata import normalize
from urllib.parse import quote, unquote

from sameframe.schemas.errors import InputError
from sameframe.tuning.records import Label, Pair

# A spreadsheet makes 007 a number and -x a formula, and some drop a leading apostrophe. None
# touches a word. What follows the mark is percent-encoded, so no separator or encoding splits it.
MARK = "id:"
SEPARATORS = ",;\t|"
LABEL_COLUMNS = {"label", "same", "issame", "duplicate", "isduplicate"}
ID_COLUMN = re.compile(
    r"(video|upload)?(id)?[ab12]|(video|upload)?[ab12]?id"
    r"|(other|original|copy|first|second|left|right|earlier|later)(video)?(id)?|video"
    r"|duplicate(of|id)"
)
SAME = {"yes", "y", "true", "1", "same", "duplicate", "dup", "copy"}
DIFFERENT = {"no", "n", "false", "0", "different", "distinct", "unique", "related"}
DIFFERENT |= {"not duplicate", "not a duplicate", "not same"}
UNLABELLED = {"", "?", "unsure", "skip"}

Row = tuple[int, list[str]]  # its first line, and its cells


def read_labels(file: Path) -> list[Label]:
    try:
        text = file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    if not (found := _header(text)):
        raise InputError(
            f"{file}: no line names the columns; save it as CSV in UTF-8, "
            "with a header such as video_id,other_id,label"
        )
    separator, (start, header) = found
    columns, labels = _columns(header, f"{file}, line {start}"), []
    names = [*map(_name, header)]  # sheets that were pasted together repeat it
    for line, cells in _rows(text, separator, file):
        if line <= start or not any(cells) or [*map(_name, cells)] == names:
            continue
        origin = f"{file}, line {line}"
        if any(cells[len(header) :]):
            raise InputError(
                f"{origin}: it has more cells than the header; quote a cell that has {separator!r}"
            )
        if len(cells) == 1 and any(other in cells[0] for other in SEPARATORS):
            raise InputError(f"{origin}: its cells are not parted by {separator!r}, as above")
        a, b, word = (cells[column] if column < len(cells) else "" for column in columns)
        if (same := _meaning(word, origin)) is not None:
            labels.append(Label(_id(a, origin), _id(b, origin), same, origin))
    return labels


def write_pairs(file: Path, pairs: Sequence[Pair]) -> Path:
    """Never over a file, which may hold someone's work: it takes the next free name."""
    content = "pair,video_id,other_id,label\r\n" + "".join(
        f"{number},{_cell(pair.earlier.video_id)},{_cell(pair.later.video_id)},\r\n"
        for number, pair in enumerate(pairs, 1)
    )
    names, free = (file.with_stem(f"{file.stem}-{number}") for number in count(2)), file
    while free.exists():
        if free.read_bytes() == content.encode():
            return free
        free = next(names)
    with free.open("xb") as out:
        out.write(content.encode())
    return free


def _header(text: str) -> tuple[str, Row] | None:
    """The first line that some separator splits into a label's column and two more."""
    for line, content in enumerate(text.split("\n"), 1):
        for separator in SEPARATORS:
            if separator in content and len(content) < csv.field_size_limit():
                cells = _cells(next(csv.reader([content], delimiter=separator)))
                names = [name for name in map(_name, cells) if name]
                if len(names) > 2 and LABEL_COLUMNS & {*names} and any(map(_is_id, names)):
                    return separator, (line, cells)
    return None


def _columns(header: list[str], origin: str) -> list[int]:
    names = [*map(_name, header)]
    ids = [place for place, name in enumerate(names) if _is_id(name)]
    if len(ids) > 2:  # beside two others, a bare `id` numbers the rows
        ids = [place for place in ids if names[place] != "id"]
    labels = [place for place, name in enumerate(names) if name in LABEL_COLUMNS]
    if len(ids) != 2 or len(labels) != 1:
        raise InputError(
            f"{origin}: cannot tell which of {', '.join(filter(None, header))} are the two ids and "
            "the label; name them video_id, other_id and label, and the rest otherwise"
        )
    return [*ids, *labels]


def _rows(text: str, separator: str, file: Path) -> Iterator[Row]:
    # Strict, or a quote that is never closed would swallow the rest of the file.
    rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in rows:
            yield line, _cells(cells)
            line = rows.line_num + 1
    except csv.Error as error:
        raise InputError(f"{file}, line {line}: {error}; check its quotes") from None


def _cells(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells]


def _name(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.casefold())


def _is_id(name: str) -> bool:
    return bool(ID_COLUMN.fullmatch(name))


def _meaning(cell: str, origin: str) -> bool | None:
    word = normalize("NFKC", cell).casefold().removesuffix(".")
    word = re.sub(r"^([01])[.,]0+$", r"\1", re.sub(r"(?<=\w)[\s_-]+(?=\w)", " ", word))
    if word in UNLABELLED:
        return None
    if word not in SAME and word not in DIFFERENT:
        raise InputError(f"{origin}: the label is {cell!r}; write same or different, or nothing")
    return word in SAME


def _cell(video_id: str) -> str:
    return MARK + quote(video_id, safe="/:")


def _id(cell: str, origin: str) -> str:
    if "\ufffd" in cell:
        raise InputError(f"{origin}: an id is not in UTF-8; save the file as CSV in UTF-8")
    if not (video_id := unquote(cell.removeprefix(MARK)) if cell.startswith(MARK) else cell):
        raise InputError(f"{origin}: it has a label, and lacks one of the two ids")
    return video_id
