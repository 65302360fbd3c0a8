"""The commands that act on a library's history."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from sameframe.cli.ending import run
from sameframe.cli.libraries import desk_for
from sameframe.cli.options import (
    DEFAULT_DATA,
    DEFAULT_PREFIX,
    DIAL,
    Broker,
    Data,
    Json,
    KafkaSettings,
    Prefix,
)

commands = Typer()


def _many(name: str, metavar: str, text: str) -> object:
    return Option(name, metavar=metavar, help=f"{text} Repeatable.")


@commands.command()
def replay(
    tolerance: Annotated[list[str] | None, _many("--tolerance", "N", f"{DIAL}.")] = None,
    number: Annotated[
        int | None, Option("--policy", metavar="K", help="Start from this earlier policy.")
    ] = None,
    overrides: Annotated[
        list[str] | None, _many("--set", "NAME=VALUE", "Override one threshold; NAME= undoes that.")
    ] = None,
    edits: Annotated[
        list[str] | None, _many("--edit", "KIND=WAY", "Such as mirrored=related.")
    ] = None,
    never_hide: Annotated[
        list[str] | None, _many("--never-hide", "CHANNEL", "Spare a channel.")
    ] = None,
    may_hide: Annotated[
        list[str] | None, _many("--may-hide", "CHANNEL", "Stop sparing one.")
    ] = None,
    since: Annotated[
        str | None,
        Option(metavar="TIME", help="Report on videos seen from then: 2026-03-31, or 7d."),
    ] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="And before then.")] = None,
    apply: Annotated[bool, Option("--apply", help="Put the policy in force.")] = False,
    data: Data = DEFAULT_DATA,
    broker: Broker = None,
    prefix: Prefix = DEFAULT_PREFIX,
    kafka_settings: KafkaSettings = None,
    json: Json = False,
) -> None:
    """Show what another policy would change, and switch to it.

    Example: sameframe replay --tolerance 4 --tolerance 25
    """
    from sameframe.cli.history import Proposal, run_replay

    if apply and (since or until or len(tolerance or ()) > 1):
        raise BadParameter("--apply takes one policy, for all time")
    proposal = Proposal(
        tolerance or [], number, overrides or [], edits or [], never_hide or [], may_hide or []
    )
    desk = desk_for(data, broker, prefix, kafka_settings)
    run(run_replay(desk, proposal, (since, until), apply, json))


@commands.command()
def policies(
    data: Data = DEFAULT_DATA,
    broker: Broker = None,
    prefix: Prefix = DEFAULT_PREFIX,
    kafka_settings: KafkaSettings = None,
    json: Json = False,
) -> None:
    """List the policies that have been in force.

    Example: sameframe policies
    """
    from sameframe.cli.history import show_policies

    run(show_policies(desk_for(data, broker, prefix, kafka_settings), json))


@commands.command()
def correct(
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
    data: Data = DEFAULT_DATA,
    broker: Broker = None,
    prefix: Prefix = DEFAULT_PREFIX,
    kafka_settings: KafkaSettings = None,
    json: Json = False,
) -> None:
    """Overrule a verdict, for good.

    Example: sameframe correct dQ4 --not-duplicate
    """
    from sameframe.cli.history import show_revisions

    desk = desk_for(data, broker, prefix, kafka_settings)
    choices = [
        (
            not_duplicate or not_duplicate_of,
            lambda: desk.not_duplicate(video_id, not_duplicate_of),
        ),
        (duplicate_of, lambda: desk.duplicate(video_id, duplicate_of or "")),
        (original, lambda: desk.make_original(video_id)),
        (forget, lambda: desk.forget_corrections(video_id)),
    ]
    if len(chosen := [change for given, change in choices if given]) != 1:
        raise BadParameter("give one correction; see --help")
    run(show_revisions(desk, chosen[0], json))


@commands.command()
def remove(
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
    data: Data = DEFAULT_DATA,
    broker: Broker = None,
    prefix: Prefix = DEFAULT_PREFIX,
    kafka_settings: KafkaSettings = None,
    json: Json = False,
) -> None:
    """Erase videos, or take their clusters down.

    Example: sameframe remove --unseen-for 30d
    """
    from sameframe.cli.history import show_removals, show_revisions
    from sameframe.cli.times import retention

    if bool(video_ids) == bool(unseen_for) or block + lift + bool(unseen_for) > 1:
        raise BadParameter("give ids, with --block, --lift or neither; or --unseen-for alone")
    if dry_run and (block or lift):
        raise BadParameter("--dry-run is for erasing; a takedown erases nothing")
    desk, ids = desk_for(data, broker, prefix, kafka_settings), video_ids or []
    if unseen_for:
        change = partial(desk.remove_unseen, retention(unseen_for), dry_run=dry_run)
    elif block or lift:
        change = partial(desk.block if block else desk.lift, *ids)
    else:
        change = partial(desk.remove, *ids, dry_run=dry_run)
    run((show_removals if dry_run else show_revisions)(desk, change, json))


@commands.command()
def channels(
    clear: Annotated[
        str | None, Option(metavar="CHANNEL", help="Forgive its copies so far.")
    ] = None,
    data: Data = DEFAULT_DATA,
    broker: Broker = None,
    prefix: Prefix = DEFAULT_PREFIX,
    kafka_settings: KafkaSettings = None,
    json: Json = False,
) -> None:
    """List the channels that are flagged as spam, or clear a flag.

    Example: sameframe channels --clear UC123
    """
    from sameframe.cli.history import clear_flag, show_channels

    desk = desk_for(data, broker, prefix, kafka_settings)
    run(show_channels(desk, json) if clear is None else clear_flag(desk, clear))


@commands.command()
def rebuild(
    into: Annotated[
        Path | None, Option(metavar="DIR", help="Build a copy in this new folder.")
    ] = None,
    model: Annotated[
        Path | None, Option(metavar="FILE", help="Renew the copy with this model, or built-in.")
    ] = None,
    data: Data = DEFAULT_DATA,
    broker: Broker = None,
    prefix: Prefix = DEFAULT_PREFIX,
    kafka_settings: KafkaSettings = None,
) -> None:
    """Make a library again from its ledger; with --broker, on Kafka.

    Example: sameframe rebuild --model built-in --into renewed
    """
    from sameframe.api.library import AsyncLibrary
    from sameframe.cli.spool import spooled

    if broker is not None:
        from sameframe.cli import kafka

        if into or model:
            raise BadParameter("--broker moves the library as it is; --into makes a folder")
        return run(kafka.move(data, kafka.connection(broker, prefix, kafka_settings)))

    @spooled
    async def work() -> None:
        async with AsyncLibrary(data, create=False) as library:
            await library.rebuild(into=into, model=model)
            print(f"Rebuilt {(await library.status()).videos:,} videos in {into or data}.")

    return run(work())


@commands.command()
def backup(
    into: Annotated[Path, Argument(metavar="DIR", help="A new folder.")], data: Data = DEFAULT_DATA
) -> None:
    """Copy the library as it is now, even while it is in use.

    Example: sameframe backup backups/monday
    """
    from sameframe.api.library import AsyncLibrary

    async def work() -> None:
        async with AsyncLibrary(data, create=False) as library:
            await library.backup(into)
        print(f"Backed up {data} in {into}.")

    run(work())
