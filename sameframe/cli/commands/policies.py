"""`policies`: list a library's policies, oldest first."""

from typer import echo

from sameframe.cli.options import Json, LibraryLocation
from sameframe.cli.output import plain, print_json
from sameframe.schemas.policy import Policy


async def policies(*, location: LibraryLocation, json: Json = False) -> None:
    """List the policies that have been in force.

    Example: sameframe policies
    """
    async with location.open() as library:
        records = await library.policies()
    for record in records:
        if json:
            print_json(record)
        else:
            echo(f"{record.number:>3}  {record.at:%Y-%m-%d %H:%M} UTC  {describe(record.policy)}")


def describe(policy: Policy) -> str:
    parts = [f"tolerance {policy.tolerance:g}"]
    parts += [
        f"{name}={value}" for name, value in (*policy.overrides.items(), *policy.edits.items())
    ]
    parts += [f"never hiding {channel}" for channel in policy.never_hide]
    return plain(", ".join(parts + [f"{host} is public" for host in policy.public_hosts]))
