"""`channels`: list the channels that are flagged as spam, and clear a flag."""

from typing import Annotated

from typer import Option, echo

from sameframe.cli.options import Json, LibraryLocation
from sameframe.cli.output import plain, print_json
from sameframe.cli.spool import spooled


@spooled
async def channels(
    *,
    clear: Annotated[
        str | None, Option(metavar="CHANNEL", help="Forgive its copies so far.")
    ] = None,
    location: LibraryLocation,
    json: Json = False,
) -> None:
    """List the channels that are flagged as spam, or clear a flag.

    Example: sameframe channels --clear UC123
    """
    async with location.open() as library:
        if clear is not None:
            await library.clear_flag(clear)
            echo(f"{plain(clear)} is no longer flagged.", err=True)
            return
        flagged = await library.flagged_channels()
    for channel in flagged:
        if json:
            print_json(channel)
        else:
            clusters = ", ".join(f"{f.copies:,} copies of {f.cluster_id}" for f in channel.floods)
            echo(plain(f"spam  {channel.channel_id}  {clusters}"))
    if not flagged:
        echo("No channel is flagged.", err=True)
