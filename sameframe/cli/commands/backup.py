"""`backup`: copy a library into a new folder."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from sameframe.cli.options import LibraryLocation


async def backup(
    *,
    into: Annotated[Path, Argument(metavar="DIR", help="A new folder.")],
    location: LibraryLocation,
) -> None:
    """Copy the library as it is now, even while it is in use.

    Example: sameframe backup backups/monday
    """
    async with location.open() as library:
        await library.backup(into)
    source = location.data if location.kafka.broker is None else "the library on Kafka"
    print(f"Backed up {source} in {into}.")
