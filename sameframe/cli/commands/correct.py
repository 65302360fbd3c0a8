"""`correct`: record a person's decision about one video."""

from typing import Annotated

from typer import Argument, BadParameter, Option

from sameframe.cli.options import Json, LibraryLocation
from sameframe.cli.output import print_revisions
from sameframe.cli.spool import spooled


@spooled
async def correct(
    *,
    video_id: Annotated[str, Argument(metavar="ID")],
    not_duplicate: Annotated[
        bool, Option("--not-duplicate", help="Of its present original.")
    ] = False,
    not_duplicate_of: Annotated[
        str | None, Option(metavar="ID", help="Keep the two apart.")
    ] = None,
    duplicate_of: Annotated[
        str | None, Option(metavar="ID", help="Hide it in that cluster.")
    ] = None,
    original: Annotated[bool, Option("--original", help="Make it its cluster's original.")] = False,
    forget: Annotated[bool, Option("--forget", help="Drop its corrections.")] = False,
    location: LibraryLocation,
    json: Json = False,
) -> None:
    """Overrule a verdict, for good.

    Example: sameframe correct dQ4 --not-duplicate
    """
    apart = not_duplicate or not_duplicate_of
    if sum(map(bool, (apart, duplicate_of, original, forget))) != 1:
        raise BadParameter("give one correction; see --help")
    async with location.open() as library:
        if apart:
            revisions = await library.not_duplicate(video_id, not_duplicate_of)
        elif duplicate_of:
            revisions = await library.duplicate(video_id, duplicate_of)
        elif original:
            revisions = await library.make_original(video_id)
        else:
            revisions = await library.forget_corrections(video_id)
    print_revisions(revisions, json)
