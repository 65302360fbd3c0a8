"""`import`: take an old table of hashes in, and say where our verdicts differ from it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import aclosing, nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

from typer import Argument, BadParameter, Exit, Option, echo

from sameframe.cli.ending import run
from sameframe.cli.options import IngestOptions, Json, Overwrite, ReadingOptions
from sameframe.cli.output import output_file, plain, print_error, print_json, progress_bar
from sameframe.cli.spool import spooled
from sameframe.feeds.spreadsheet import VERDICT_COLUMNS, header, id_cell, lines, verdict_row
from sameframe.hash_import.table import NAMES, OldRow, read_old_table
from sameframe.schemas.errors import InputError
from sameframe.sources.files import check_source, count_uploads

if TYPE_CHECKING:
    from sameframe.api.library import AsyncLibrary
    from sameframe.hash_import.importer import Importer, Kind


EXAMPLES = 3
MOST_FAULTS = 20  # a table of 64-bit hashes has one in every row
WORDS: dict["Kind", str] = {
    "only_ours": "hidden here, and not in the table",
    "only_theirs": "hidden in the table, and not here",
    "other_original": "hidden in both, behind different videos",
    "unverified": "hidden in the table, with a picture gone",
    "unknown_original": "hidden in the table, behind an id that it lacks",
}


def import_(
    *,
    table: Annotated[str, Argument(metavar="TABLE", help="An SQLite database, or CSV.")],
    report: Annotated[
        Path | None, Option(metavar="FILE", help="List where our verdicts differ, as CSV.")
    ] = None,
    overwrite: Overwrite = False,
    trust: Annotated[
        bool, Option("--trust", help="Hide what the table hid, verified or not.")
    ] = False,
    reading_options: ReadingOptions,
    options: IngestOptions,
    json: Json = False,
) -> None:
    """Move over from a table of imagehash's pHash and dHash.

    Example: sameframe import old.db --report differences.csv
    """
    if report and report.suffix.lower() != ".csv":
        raise BadParameter("--report must end in .csv")
    check_source(table)
    own = {name: column for name, column in reading_options.columns().items() if name in NAMES}
    reading = reading_options.reading(without=NAMES)
    options.warn_if_hosts_are_ignored()
    library, rows = options.open(), read_old_table(table, reading, own)
    if run(_import_rows(library, table, rows, report, overwrite, trust, json)):
        raise Exit(1)


@spooled
async def _import_rows(
    library: "AsyncLibrary",
    source: str,
    reads: Iterator[OldRow | InputError],
    report: Path | None,
    overwrite: bool,
    trust: bool,
    as_json: bool,
) -> int:
    """Returns how many rows were rejected, or had a needed hash that could not be read."""
    from sameframe.hash_import.importer import Importer  # loads OpenCV

    counts = Counter[str]()
    first = [*islice(reads, 1)]  # so that a table that cannot be read makes no library

    def rows() -> Iterator[OldRow]:
        for read in chain(first, reads):
            if isinstance(read, InputError):
                counts["rejected"] += 1
                print_error(read)
            else:
                yield read

    with output_file(report, overwrite) if report else nullcontext() as out:
        async with library:
            importer = Importer(library)
            with progress_bar(map(count_uploads, [source]), as_json) as show:
                async with aclosing(importer.read(rows())) as verdicts:
                    async for verdict in verdicts:
                        counts[verdict.status] += 1
                        show(counts)
            faults = await importer.keep_hashes()
            for fault in faults[:MOST_FAULTS]:
                print_error(fault)
            await _print_totals(importer, counts["rejected"], len(faults))
            await _print_differences(importer, out, as_json)
            if trust:
                echo(f"Hidden on the table's word: {await importer.trust():,}", err=True)
    return counts["rejected"] + len(faults)


async def _print_totals(importer: "Importer", rejected: int, faults: int) -> None:
    (read, gone), (fit, tried) = await importer.counts(), await importer.hashes_fit()
    bad = f", {faults:,} of those with a hash that cannot be read" if faults else ""
    bad += f"; {rejected:,} rejected" if rejected else ""
    echo(f"{read + gone:,} videos: {read:,} with a picture, {gone:,} without{bad}", err=True)
    if fit < tried / 2:
        echo(
            f"Only {fit} of {tried} old hashes fit their thumbnails, so they will find few new "
            "uploads. Are they imagehash's phash and dhash, in those columns?",
            err=True,
        )


async def _print_differences(importer: "Importer", out: BinaryIO | None, as_json: bool) -> None:
    kinds: Counter[Kind] = Counter()
    examples = {kind: list[str]() for kind in WORDS}
    if out:
        out.write(header(("difference", "their_duplicate_of", *VERDICT_COLUMNS)))
    async for each, video in importer.differences():
        kind, verdict, theirs = each.difference, each.verdict, each.their_duplicate_of
        kinds[kind] += 1
        if out:
            out.write(lines([[kind, id_cell(theirs), *verdict_row(video)]]))
        if as_json:
            print_json(each)
        elif len(examples[kind]) < EXAMPLES:
            behind = f" (behind {theirs})" if theirs else ""
            examples[kind].append(plain(f"{verdict.video_id}{behind}  {verdict.reason}"))
    echo(f"Verdicts that differ from the table's: {kinds.total():,}", err=as_json)
    for kind in (kind for kind in WORDS if kinds[kind]):
        echo("\n    ".join([f"  {kinds[kind]:,} {WORDS[kind]}", *examples[kind]]), err=as_json)
