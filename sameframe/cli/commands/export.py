"""`export`: write a table of verdicts or of clusters."""

from contextlib import aclosing
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from sameframe.api.exporting import cluster_table, verdict_table
from sameframe.cli.options import Json, LibraryLocation, Overwrite
from sameframe.cli.output import output_file
from sameframe.streams.backend import current_folder

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")


async def export(
    *,
    what: Annotated[str, Argument(metavar="WHAT", help="verdicts or clusters.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="A .csv or a .jsonl file.")
    ] = None,
    overwrite: Overwrite = False,
    location: LibraryLocation,
    json: Json = False,
) -> None:
    """Write verdicts or clusters as CSV or JSON Lines.

    Example: sameframe export clusters --output clusters.csv
    """
    if not (table := {"verdicts": verdict_table, "clusters": cluster_table}.get(what)):
        raise BadParameter("give verdicts or clusters")
    suffix = output.suffix.lower() if output else None
    if suffix not in (None, ".csv", *JSON_SUFFIXES):
        raise BadParameter("--output must end in .csv or .jsonl")
    as_json = suffix in JSON_SUFFIXES if output else json
    async with location.open() as library:
        folder = await current_folder(library.backend)
        async with aclosing(table(folder.database.file, as_json)) as pages:
            with output_file(output, overwrite) as out:
                async for page in pages:
                    out.write(page)
