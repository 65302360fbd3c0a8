"""Tuning from end to end: read the labels, study them, write the files."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from sameframe.schemas.errors import InputError
from sameframe.store.database import Database
from sameframe.store.ledger import Ledger
from sameframe.store.videos import Videos
from sameframe.tuning.advice import target_from
from sameframe.tuning.labels import read_labels, write_pairs
from sameframe.tuning.records import Label, Labels, Tuning
from sameframe.tuning.sketches import sketches_of
from sameframe.tuning.study import study


async def tune(
    library: Path,
    labels: Iterable[Labels],
    precision: float | str,
    corrections: bool,
    pick: int | None,
    report: str | os.PathLike[str] | None,
    to_label: str | os.PathLike[str] | None,
) -> Tuning:
    """`library` is the SQLite file."""
    target, sources = target_from(precision), [(each, [*_read(each)]) for each in labels]
    given = [label for _, found in sources for label in found]
    if pick is not None and pick < 0:
        raise InputError(f"cannot pick {pick} pairs; give 0 or more")
    if report is not None and Path(report).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the report replaces {report}, so its name must end in .html")
    async with Database.frozen(library) as database:
        tuning = await study(Videos(database), given, target, corrections, pick)
        shown = [*tuning.borderline, *tuning.to_label] if report else []
        sketches = await sketches_of(Ledger(database), shown)
    blank = [each for each, found in sources if not found and isinstance(each, str | os.PathLike)]
    notes = [f"{os.fspath(file)} has no label filled in." for file in blank]
    tuning = replace(tuning, notes=(*notes, *tuning.notes))
    try:
        if to_label and tuning.to_label:
            file = write_pairs(Path(to_label), tuning.to_label)
            tuning = replace(tuning, to_label_file=str(file))
        if report:
            from sameframe.tuning.report import render

            tuning = replace(tuning, report_file=os.fspath(report))
            Path(report).write_text(render(tuning, sketches), encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"cannot write {error.filename or report}: {error.strerror}") from None
    return tuning


def _read(labels: Labels) -> Iterator[Label]:
    if isinstance(labels, str | os.PathLike):
        yield from read_labels(Path(labels))
        return
    for number, given in enumerate(labels, 1):
        match given:
            case (str(a), str(b), same) if same in (True, False):
                yield Label(a, b, bool(same), f"pair {number}")
            case _:
                raise InputError(f"pair {number}: give two ids, and True or False; not {given!r}")
