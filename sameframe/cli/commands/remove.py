"""`remove`: erase videos, take clusters down, and lift takedowns."""

from typing import Annotated

from typer import Argument, BadParameter, Option, echo

from sameframe.cli.options import Json, LibraryLocation, retention
from sameframe.cli.output import counted, print_revisions, print_verdict
from sameframe.cli.spool import spooled


@spooled
async def remove(
    *,
    video_ids: Annotated[list[str] | None, Argument(metavar="ID...")] = None,
    unseen_for: Annotated[
        str | None, Option(metavar="PERIOD", help="Instead of ids: all not seen for, say, 30d.")
    ] = None,
    block: Annotated[
        bool, Option("--block", help="Take down their clusters, and keep them.")
    ] = False,
    lift: Annotated[bool, Option("--lift", help="End such a takedown.")] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="List what would be erased, and change nothing.")
    ] = False,
    location: LibraryLocation,
    json: Json = False,
) -> None:
    """Erase videos, or take their clusters down.

    Example: sameframe remove --unseen-for 30d
    """
    if bool(video_ids) == bool(unseen_for) or sum(map(bool, (block, lift, unseen_for))) > 1:
        raise BadParameter("give ids, with --block, --lift or neither; or --unseen-for alone")
    if dry_run and (block or lift):
        raise BadParameter("--dry-run is for erasing; a takedown erases nothing")
    ids, unseen = video_ids or [], retention(unseen_for) if unseen_for else None
    async with location.open() as library:
        if unseen is not None:
            verdicts = await library.remove_unseen(unseen, dry_run=dry_run)
        elif block:
            verdicts = await library.block(*ids)
        elif lift:
            verdicts = await library.lift(*ids)
        else:
            verdicts = await library.remove(*ids, dry_run=dry_run)
    if dry_run:
        for verdict in verdicts:
            print_verdict(verdict, json)
        echo(f"{counted(len(verdicts), 'video')} would be erased. Nothing was changed.", err=True)
    else:
        print_revisions(verdicts, json)
