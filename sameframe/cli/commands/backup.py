"""`backup`: copy a library into a new folder."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from sameframe.cli.options import LibraryOptions


async def backup(
    *, into: Annotated[Path, Argument(metavar="DIR", help="A new folder.")], options: LibraryOptions
) -> None:
    """Copy the library as it is now, even while it is in use.

    Example: sameframe backup backups/monday
    """
    async with options.open() as library:
        await library.backup(into)
    source = options.data if options.kafka.broker is None else "the library on Kafka"
    print(f"Backed up {source} in {into}.")
