"""What `compare`, `find`, `verdicts` and `status` print."""

from typing import TYPE_CHECKING

from msgspec.structs import asdict
from typer import echo

from sameframe.cli.output import badge, plain, print_json, print_verdict
from sameframe.cli.spool import room, spooled
from sameframe.schemas.credentials import masked_address
from sameframe.schemas.verdict import Match

if TYPE_CHECKING:
    from sameframe.api.library import AsyncLibrary

HASHES = {
    "code": ("code", 256),
    "phash": ("pHash", 256),
    "dhash": ("dHash", 256),
    "region": ("regions", 64),
}


def show_pair(match: Match, copy: str, as_json: bool) -> None:
    if as_json:
        return print_json(match)
    names = f"{plain(masked_address(copy))} against {plain(match.video_id)}"
    echo(f"{badge(match.relation)}  {names}: {match.reason}")
    lines = {}
    if match.verified:
        lines["confidence"] = f"{match.confidence:.2f}"
        lines["edits"] = ", ".join(match.edits) or "none seen"
    if match.area and "cropped" in match.edits:
        left, top, right, bottom = match.area
        lines["cropped to"] = f"{left:.0%} to {right:.0%} across, {top:.0%} to {bottom:.0%} down"
    if match.covered is not None and match.other_covered is not None:
        lines["covered"] = f"{match.covered:.0%} of this, {match.other_covered:.0%} of the other"
    for number, s in enumerate(match.segments, 1):
        here, there = (
            f"{s.start_s:.1f} to {s.end_s:.1f}",
            f"{s.other_start_s:.1f} to {s.other_end_s:.1f}",
        )
        lines[f"segment {number}"] = f"{here} s is {there} s of the other"
    unaligned = "not measured: nothing aligns"
    lines["agreement"] = unaligned if match.agreement is None else f"{match.agreement:.0%}"
    for field, distance in asdict(match.distances).items():
        name, bits = HASHES[field]
        lines[name] = "not measured" if distance is None else f"{distance} of {bits} bits differ"
    for name, value in lines.items():
        echo(f"  {name:<11} {value}")
    return None


async def show_found(
    library: "AsyncLibrary", file: str, tolerance: str | None, as_json: bool
) -> None:
    async with library:
        matches = await library.find(file, tolerance=tolerance)
    for match in matches:
        if as_json:
            print_json(match)
        else:
            sure = f"{match.confidence:.2f}" if match.verified else "   -"
            echo(f"{badge(match.relation)}  {sure}  {plain(match.video_id)}  {match.reason}")
    if not matches:
        hint = "" if tolerance else " Try --tolerance search for look-alikes."
        echo(f"No match.{hint}", err=True)


@spooled
async def show_verdicts(library: "AsyncLibrary", follow: bool, as_json: bool) -> None:
    async with library:
        async for verdict in library.verdicts(follow=follow):
            print_verdict(verdict, as_json)
            await room()


async def show_status(library: "AsyncLibrary", as_json: bool) -> None:
    async with library:
        status = await library.status()
    if as_json:
        return print_json(status)
    echo(f"{'videos':<9}  {status.videos:,}")
    for name in ("unique", "related", "duplicate", "failed", "blocked"):
        echo(f"{badge(name)}  {getattr(status, name):,}")
    for cause, count in status.failures.items():
        echo(f"{'':<9}  {count:,}: {plain(cause)}")
    echo(f"{'ledger':<9}  {status.ledger:,} entries, {status.waiting:,} waiting")
    echo(f"{'tolerance':<9}  {status.tolerance:g}")
    echo(f"{'model':<9}  {status.model}")
    return None
