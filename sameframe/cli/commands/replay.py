"""`replay`: try other policies on the library's history, and put one in force."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import BadParameter, Option, echo

from sameframe.cli.commands.policies import describe
from sameframe.cli.options import TOLERANCES, Json, LibraryLocation, moment
from sameframe.cli.output import counted, plain, print_json
from sameframe.cli.spool import spooled
from sameframe.schemas.errors import InputError
from sameframe.schemas.policy import Policy, policy_for
from sameframe.schemas.reports import PolicyRecord, ReplayReport

KINDS = {
    "hidden": "newly hidden",
    "restored": "restored",
    "moved": "moved behind another original",
    "relinked": "linked or unlinked, and visible either way",
}


def _repeatable(name: str, metavar: str, text: str) -> object:
    return Option(name, metavar=metavar, help=f"{text} Repeatable.")


@dataclass(frozen=True, kw_only=True)
class PolicyOptions:
    """Changes to a policy, as they were typed."""

    tolerance: Annotated[list[str] | None, _repeatable("--tolerance", "N", f"{TOLERANCES}.")] = None
    number: Annotated[
        int | None, Option("--policy", metavar="K", help="Start from this earlier policy.")
    ] = None
    overrides: Annotated[
        list[str] | None,
        _repeatable("--set", "NAME=VALUE", "Override one threshold; NAME= undoes that."),
    ] = None
    edits: Annotated[
        list[str] | None, _repeatable("--edit", "KIND=WAY", "Such as mirrored=related.")
    ] = None
    never_hide: Annotated[
        list[str] | None, _repeatable("--never-hide", "CHANNEL", "Spare a channel.")
    ] = None
    may_hide: Annotated[
        list[str] | None, _repeatable("--may-hide", "CHANNEL", "Stop sparing one.")
    ] = None
    public_host: Annotated[
        list[str] | None, _repeatable("--public-host", "HOST", "Publish its random addresses.")
    ] = None
    private_host: Annotated[
        list[str] | None, _repeatable("--private-host", "HOST", "Stop publishing them.")
    ] = None

    def policies(self, history: list[PolicyRecord]) -> list[Policy]:
        """One for each tolerance. They start from the policy in force, or from `--policy`."""
        if self.number is None:
            base = history[-1].policy
        elif 1 <= self.number <= len(history):
            base = history[self.number - 1].policy
        else:
            raise InputError(f"there is no policy {self.number}; see `sameframe policies`")
        overrides = _amended(base.overrides, self.overrides, "--set")
        try:
            overrides = {name: float(value) for name, value in overrides.items()}
        except ValueError as error:
            raise InputError(f"a threshold is a number: {error}") from None
        edits = _amended(base.edits, self.edits, "--edit")
        channels = {*base.never_hide, *(self.never_hide or ())} - {*(self.may_hide or ())}
        hosts = {*base.public_hosts, *map(str.lower, self.public_host or ())}
        hosts -= {*map(str.lower, self.private_host or ())}
        tolerances = [policy_for(text).tolerance for text in self.tolerance or ()]
        return [
            Policy(tolerance, overrides, edits, tuple(sorted(channels)), tuple(sorted(hosts)))
            for tolerance in tolerances or [base.tolerance]
        ]


@spooled
async def replay(
    *,
    changes: PolicyOptions,
    since: Annotated[
        str | None,
        Option(metavar="TIME", help="Report on videos seen from then: 2026-03-31, or 7d."),
    ] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="And before then.")] = None,
    apply: Annotated[bool, Option("--apply", help="Put the policy in force.")] = False,
    location: LibraryLocation,
    json: Json = False,
) -> None:
    """Show what another policy would change, and switch to it.

    Example: sameframe replay --tolerance 4 --tolerance 25
    """
    if apply and (since or until or len(changes.tolerance or ()) > 1):
        raise BadParameter("--apply takes one policy, for all time")
    start, end = (moment(text) if text else None for text in (since, until))
    async with location.open() as library:
        policies = changes.policies(await library.policies())
        if apply:
            revised = counted(len(await library.apply(policies[0])), "verdict")
            number = len(await library.policies())
            echo(
                f"Policy {number} is in force: {describe(policies[0])}. {revised} revised.\n"
                f"To go back: sameframe replay --policy {number - 1} --apply",
                err=json,
            )
        if json and len(policies) == 1:
            async for verdict in library.replay_verdicts(policies[0], since=start, until=end):
                print_json(verdict)
        elif not apply:
            for report in await library.replay(*policies, since=start, until=end):
                if json:
                    print_json(report)
                else:
                    _print_report(report)
            if not json:
                echo("Nothing was changed. Add --apply to switch.")


def _amended(current: dict[Any, Any], settings: list[str] | None, option: str) -> dict[Any, Any]:
    amended = dict(current)
    for setting in settings or ():
        name, equals, value = map(str.strip, setting.lower().partition("="))
        if not equals:
            raise InputError(f"{option} takes NAME=VALUE, not {setting!r}")
        amended[name] = value
    return {name: value for name, value in amended.items() if value != ""}


def _print_report(report: ReplayReport) -> None:
    echo(f"With {describe(report.policy)}: {report.duplicates:,} duplicates")
    for kind, words in KINDS.items():
        changes = getattr(report, kind)
        if changes.count or kind in ("hidden", "restored"):
            echo(f"{changes.count:>8,} {words}")
        for verdict in changes.examples:
            echo(f"{'':>11}{plain(verdict.video_id)}  {plain(verdict.reason)}")
    echo()
