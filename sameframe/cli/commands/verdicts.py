"""`verdicts`: print the library's verdicts, and follow new ones."""

from contextlib import aclosing
from typing import Annotated

from typer import Option

from sameframe.cli.options import Json, LibraryLocation
from sameframe.cli.output import print_verdict
from sameframe.cli.spool import room, spooled


@spooled
async def verdicts(
    *,
    location: LibraryLocation,
    follow: Annotated[bool, Option("--follow", help="Go on printing new verdicts.")] = False,
    json: Json = False,
) -> None:
    """Print every video's current verdict.

    Example: sameframe verdicts --follow --json
    """
    async with location.open() as library, aclosing(library.verdicts(follow=follow)) as stream:
        async for verdict in stream:
            print_verdict(verdict, json)
            await room()
