"""What `replay`, `policies`, `correct`, `remove` and `channels` do and print."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from typer import echo

from sameframe.api.library import AsyncLibrary
from sameframe.cli.output import plain, print_json, print_verdict
from sameframe.cli.spool import spooled
from sameframe.cli.times import moment
from sameframe.schemas.errors import InputError
from sameframe.schemas.policy import Policy, policy_for
from sameframe.schemas.reports import ReplayReport
from sameframe.schemas.verdict import Verdict

KINDS = {
    "hidden": "newly hidden",
    "restored": "restored",
    "moved": "moved behind another original",
    "relinked": "linked or unlinked, and visible either way",
}


class Proposal(NamedTuple):
    """Changes to a policy, as they were typed."""

    tolerances: list[str]
    number: int | None
    overrides: list[str]
    edits: list[str]
    never_hide: list[str]
    may_hide: list[str]

    async def policies(self, desk: AsyncLibrary) -> list[Policy]:
        history = [record.policy for record in await desk.policies()]
        if self.number is not None and not 1 <= self.number <= len(history):
            raise InputError(f"there is no policy {self.number}; see `sameframe policies`")
        base = history[(self.number or 0) - 1]
        overrides = _amended(base.overrides, self.overrides, "--set")
        try:
            overrides = {name: float(value) for name, value in overrides.items()}
        except ValueError as error:
            raise InputError(f"a threshold is a number: {error}") from None
        edits = _amended(base.edits, self.edits, "--edit")
        channels = tuple(sorted({*base.never_hide, *self.never_hide} - {*self.may_hide}))
        dials = [policy_for(text).tolerance for text in self.tolerances] or [base.tolerance]
        return [Policy(tolerance, overrides, edits, channels) for tolerance in dials]


def _amended(current: dict[Any, Any], settings: list[str], option: str) -> dict[Any, Any]:
    amended = dict(current)
    for setting in settings:
        name, equals, value = map(str.strip, setting.lower().partition("="))
        if not equals:
            raise InputError(f"{option} takes NAME=VALUE, not {setting!r}")
        amended[name] = value
    return {name: value for name, value in amended.items() if value != ""}


@spooled
async def run_replay(
    desk: AsyncLibrary,
    proposal: Proposal,
    times: tuple[str | None, str | None],
    apply: bool,
    as_json: bool,
) -> None:
    since, until = (moment(text) if text else None for text in times)
    async with desk:
        policies = await proposal.policies(desk)
        if apply:
            revisions = await desk.apply(policies[0])
            records = await desk.policies()
            echo(
                f"Policy {len(records)} is in force: {describe(policies[0])}. {_count(revisions)}\n"
                f"To go back: sameframe replay --policy {len(records) - 1} --apply",
                err=as_json,
            )
        if as_json and len(policies) == 1:
            async for verdict in desk.replay_verdicts(policies[0], since=since, until=until):
                print_json(verdict)
        elif not apply:
            for report in await desk.replay(*policies, since=since, until=until):
                print_json(report) if as_json else _show(report)
            if not as_json:
                echo("Nothing was changed. Add --apply to switch.")


def _show(report: ReplayReport) -> None:
    echo(f"With {describe(report.policy)}: {report.duplicates:,} duplicates")
    for kind, words in KINDS.items():
        changes = getattr(report, kind)
        if changes.count or kind in ("hidden", "restored"):
            echo(f"{changes.count:>8,} {words}")
        for verdict in changes.examples:
            echo(f"{'':>11}{plain(verdict.video_id)}  {plain(verdict.reason)}")
    echo()


def describe(policy: Policy) -> str:
    parts = [f"tolerance {policy.tolerance:g}"]
    parts += [
        f"{name}={value}" for name, value in (*policy.overrides.items(), *policy.edits.items())
    ]
    return plain(", ".join(parts + [f"never hiding {channel}" for channel in policy.never_hide]))


async def show_policies(desk: AsyncLibrary, as_json: bool) -> None:
    async with desk:
        for record in await desk.policies():
            if as_json:
                print_json(record)
            else:
                echo(
                    f"{record.number:>3}  {record.at:%Y-%m-%d %H:%M} UTC  {describe(record.policy)}"
                )


@spooled
async def show_revisions(
    desk: AsyncLibrary, change: Callable[[], Awaitable[list[Verdict]]], as_json: bool
) -> None:
    async with desk:
        revisions = await change()
    for verdict in revisions:
        print_verdict(verdict, as_json)
    echo(_count(revisions), err=True)


async def show_removals(
    desk: AsyncLibrary, dry_run: Callable[[], Awaitable[list[Verdict]]], as_json: bool
) -> None:
    async with desk:
        verdicts = await dry_run()
    for verdict in verdicts:
        print_verdict(verdict, as_json)
    count = f"{len(verdicts):,} video{'s' * (len(verdicts) != 1)}"
    echo(f"{count} would be erased. Nothing was changed.", err=True)


async def show_channels(desk: AsyncLibrary, as_json: bool) -> None:
    async with desk:
        flagged = await desk.flagged_channels()
    for channel in flagged:
        if as_json:
            print_json(channel)
        else:
            floods = ", ".join(f"{f.copies:,} copies of {f.cluster_id}" for f in channel.floods)
            echo(plain(f"spam  {channel.channel_id}  {floods}"))
    if not flagged:
        echo("No channel is flagged.", err=True)


@spooled
async def clear_flag(desk: AsyncLibrary, channel_id: str) -> None:
    async with desk:
        await desk.clear_flag(channel_id)
    echo(f"{plain(channel_id)} is no longer flagged.", err=True)


def _count(revisions: list[Verdict]) -> str:
    return f"{len(revisions):,} verdict{'s' * (len(revisions) != 1)} revised."
