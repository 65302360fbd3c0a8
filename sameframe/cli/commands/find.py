"""`find`: look a file up in the library."""

from typing import Annotated

from typer import Argument, echo

from sameframe.cli.options import AllowHosts, Json, LibraryLocation, Tolerance
from sameframe.cli.output import badge, plain, print_json


async def find(
    *,
    file: Annotated[str, Argument(help="A picture or a video: a file or a URL.")],
    location: LibraryLocation,
    tolerance: Tolerance = None,
    allow_host: AllowHosts = None,
    json: Json = False,
) -> None:
    """List the stored videos that a file matches, adding nothing.

    Example: sameframe find still.png --tolerance search
    """
    async with location.open(allow_hosts=allow_host) as library:
        matches = await library.find(file, tolerance=tolerance)
    for match in matches:
        if json:
            print_json(match)
        else:
            sure = f"{match.confidence:.2f}" if match.verified else "   -"
            echo(f"{badge(match.relation)}  {sure}  {plain(match.video_id)}  {match.reason}")
    if not matches:
        hint = "" if tolerance else " Try --tolerance search for look-alikes."
        echo(f"No match.{hint}", err=True)
