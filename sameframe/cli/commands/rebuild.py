"""`rebuild`: make a library again from its ledger, in place, in a new folder or on Kafka."""

from contextlib import aclosing
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option, echo

from sameframe.cli.options import LibraryLocation
from sameframe.cli.spool import spooled
from sameframe.store.folder import Folder


@spooled
async def rebuild(
    *,
    into: Annotated[
        Path | None, Option(metavar="DIR", help="Build a copy in this new folder.")
    ] = None,
    model: Annotated[
        Path | None, Option(metavar="FILE", help="Renew the copy with this model, or built-in.")
    ] = None,
    location: LibraryLocation,
) -> None:
    """Make a library again from its ledger; with --broker, on Kafka.

    Without --into, --broker moves the library in --data onto Kafka. With it, the library on Kafka
    is copied into that folder.

    Example: sameframe rebuild --model built-in --into renewed
    """
    if location.kafka.broker is not None and into is None:
        if model:
            raise BadParameter("--broker moves the library as it is; another model needs --into")
        await _move_to_kafka(location)
        return
    async with location.open() as library:
        await library.rebuild(into=into, model=model)
        print(f"Rebuilt {(await library.status()).videos:,} videos in {into or location.data}.")


async def _move_to_kafka(location: LibraryLocation) -> None:
    from sameframe.streams.kafka.moving import move_to_kafka  # loads FAISS

    connection = location.kafka.connect()
    folder = await Folder.open(location.data, create=False)
    async with aclosing(folder.database), connection as broker:
        await move_to_kafka(folder, broker)
        copied = await broker.resolved()
    echo(f"Copied {copied:,} ledger entries. Now start the workers.")
