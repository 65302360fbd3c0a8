"""The commands that write a file: a table, a gallery, a tuning report."""

from contextlib import aclosing
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from sameframe.cli.ending import run
from sameframe.cli.options import (
    DEFAULT_DATA,
    Data,
    Json,
    NewTolerance,
    Overwrite,
)

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")

commands = Typer()


@commands.command()
def export(
    what: Annotated[str, Argument(metavar="WHAT", help="verdicts or clusters.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="A .csv or a .jsonl file.")
    ] = None,
    overwrite: Overwrite = False,
    data: Data = DEFAULT_DATA,
    json: Json = False,
) -> None:
    """Write verdicts or clusters as CSV or JSON Lines.

    Example: sameframe export clusters --output clusters.csv
    """
    from sameframe.api.exporting import cluster_table, verdict_table
    from sameframe.cli.saving import saved
    from sameframe.store.folder import Folder

    if not (table := {"verdicts": verdict_table, "clusters": cluster_table}.get(what)):
        raise BadParameter("give verdicts or clusters")
    suffix = output.suffix.lower() if output else None
    if suffix not in (None, ".csv", *JSON_SUFFIXES):
        raise BadParameter("--output must end in .csv or .jsonl")
    as_json = suffix in JSON_SUFFIXES if output else json

    async def work() -> None:
        database = (await Folder.open(data, create=False)).database
        async with aclosing(database), aclosing(table(database.file, as_json)) as pages:
            with saved(output, overwrite) as out:
                async for page in pages:
                    out.write(page)

    run(work())


@commands.command()
def gallery(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Of pictures and videos.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="Where the page goes.")
    ] = Path("duplicates.html"),
    overwrite: Overwrite = False,
    data: Annotated[
        Path | None, Option(metavar="DIR", help="Keep a library here, so the next run is quick.")
    ] = None,
    tolerance: NewTolerance = None,
    json: Json = False,
) -> None:
    """Make a page of a folder's duplicates, and which to keep.

    Example: sameframe gallery photos/
    """
    from sameframe.cli.gallery import run_gallery

    if output.suffix.lower() not in (".html", ".htm"):
        raise BadParameter("--output must end in .html")
    run(run_gallery(folder, output, overwrite, data, tolerance, json))


@commands.command()
def tune(
    labels: Annotated[
        list[Path] | None, Argument(metavar="[CSV]...", help="Columns: video_id, other_id, label.")
    ] = None,
    precision: Annotated[
        str, Option(metavar="SHARE", help="Of the pairs called duplicates, how many must be.")
    ] = "95%",
    corrections: Annotated[bool, Option(help="Count corrections as labels.")] = True,
    pick: Annotated[
        int | None,
        Option(metavar="N", min=0, help="Pairs to offer for labelling; 100 if more are needed."),
    ] = None,
    report: Annotated[Path, Option(metavar="FILE", help="Where the report goes.")] = Path(
        "tuning.html"
    ),
    to_label: Annotated[
        Path, Option(metavar="FILE", help="Where those pairs go. Never overwritten.")
    ] = Path("to-label.csv"),
    data: Data = DEFAULT_DATA,
    json: Json = False,
) -> None:
    """Recommend a tolerance from labels, or pick pairs to label.

    Example: sameframe tune labels.csv --precision 99%
    """
    from sameframe.api.library import AsyncLibrary
    from sameframe.cli.output import plain, print_json
    from sameframe.cli.tune import tuning_lines
    from sameframe.tuning.records import Tuning

    async def work() -> Tuning:
        async with AsyncLibrary(data, create=False) as library:
            return await library.tune(
                *labels or (),
                precision=precision,
                corrections=corrections,
                pick=pick,
                report=report,
                to_label=to_label,
            )

    tuning = run(work())
    if json:
        print_json(tuning)
    else:
        print(*map(plain, tuning_lines(tuning, labels or [], data, corrections)), sep="\n")
