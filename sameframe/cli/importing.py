"""`import`: take an old table in, and say where our verdicts differ from it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import aclosing, nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

from typer import echo

from sameframe.api.library import AsyncLibrary
from sameframe.cli.ingest import progress
from sameframe.cli.output import complain, plain, print_json
from sameframe.cli.saving import saved
from sameframe.cli.spool import spooled
from sameframe.feeds.spreadsheet import VERDICT_COLUMNS, header, id_cell, lines, verdict_row
from sameframe.hash_import.importer import Importer, Kind
from sameframe.hash_import.table import OldRow
from sameframe.schemas.errors import InputError

EXAMPLES = 3
MOST_FAULTS = 20  # a table of 64-bit hashes has one in every row
WORDS: dict[Kind, str] = {
    "only_ours": "hidden here, and not in the table",
    "only_theirs": "hidden in the table, and not here",
    "other_original": "hidden in both, behind different videos",
    "unverified": "hidden in the table, with a picture gone",
    "unknown_original": "hidden in the table, behind an id that it lacks",
}


@spooled
async def run_import(
    opened: AsyncLibrary,
    source: str,
    reads: Iterator[OldRow | InputError],
    report: Path | None,
    overwrite: bool,
    trust: bool,
    as_json: bool,
) -> int:
    """Returns how many rows were rejected, or had a needed hash that could not be read."""
    counts = Counter[str]()
    first = [*islice(reads, 1)]  # so that a table that cannot be read makes no library

    def rows() -> Iterator[OldRow]:
        for read in chain(first, reads):
            if isinstance(read, InputError):
                counts["rejected"] += 1
                complain(read)
            else:
                yield read

    with saved(report, overwrite) if report else nullcontext() as out:
        async with opened:
            library = Importer(opened)
            with progress([source], False, as_json) as show:
                async with aclosing(library.read(rows())) as verdicts:
                    async for verdict in verdicts:
                        counts[verdict.status] += 1
                        show(counts)
            faults = await library.keep_hashes()
            for fault in faults[:MOST_FAULTS]:
                complain(fault)
            await _sum_up(library, counts["rejected"], len(faults))
            await _compare(library, out, as_json)
            if trust:
                echo(f"Hidden on the table's word: {await library.trust():,}", err=True)
    return counts["rejected"] + len(faults)


async def _sum_up(library: Importer, rejected: int, faults: int) -> None:
    (read, gone), (fit, tried) = await library.counts(), await library.hashes_fit()
    bad = f", {faults:,} of those with a hash that cannot be read" if faults else ""
    bad += f"; {rejected:,} rejected" if rejected else ""
    echo(f"{read + gone:,} videos: {read:,} with a picture, {gone:,} without{bad}", err=True)
    if fit < tried / 2:
        echo(
            f"Only {fit} of {tried} old hashes fit their thumbnails, so they will find few new "
            "uploads. Are they imagehash's phash and dhash, in those columns?",
            err=True,
        )


async def _compare(library: Importer, out: BinaryIO | None, as_json: bool) -> None:
    kinds, examples = Counter[Kind](), {kind: list[str]() for kind in WORDS}
    if out:
        out.write(header(("difference", "their_duplicate_of", *VERDICT_COLUMNS)))
    async for each, video in library.differences():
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
