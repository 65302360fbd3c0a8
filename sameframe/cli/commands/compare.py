"""`compare`: explain how two files are related, with no library."""

from typing import Annotated

from msgspec.structs import asdict
from typer import Argument, echo

from sameframe.cli.options import AllowHosts, Json, Model, Tolerance
from sameframe.cli.output import badge, plain, print_json
from sameframe.schemas.credentials import masked_address
from sameframe.schemas.fingerprint import Area
from sameframe.schemas.verdict import Match

DIFFERENCES = {
    "characters": "another number or other letters",
    "words": "other words or another logo",
    "scene": "another person or scene",
    "added": "something that the other lacks",
    "missing": "something that only the other has",
}
HASHES = {
    "code": ("code", 256),
    "phash": ("pHash", 256),
    "dhash": ("dHash", 256),
    "region": ("regions", 64),
}


async def compare(
    *,
    a: Annotated[str, Argument(help="The earlier one: a file or a URL.")],
    b: Annotated[str, Argument(help="The one that may be a copy of it.")],
    tolerance: Tolerance = None,
    allow_host: AllowHosts = None,
    model: Model = None,
    json: Json = False,
) -> None:
    """Explain how two pictures or videos are related.

    Example: sameframe compare original.jpg suspect.jpg
    """
    from sameframe.api.compare import compare_async  # loads NumPy

    tolerance, hosts = tolerance or "default", allow_host or ()
    match = await compare_async(
        a, b, tolerance=tolerance, model=model, allow_hosts=hosts, isolated=True
    )
    if json:
        print_json(match)
    else:
        _print_match(match, b)


def _place(area: Area) -> str:
    left, top, right, bottom = area
    return f"{left:.0%} to {right:.0%} across, {top:.0%} to {bottom:.0%} down"


def _print_match(match: Match, copy: str) -> None:
    names = f"{plain(masked_address(copy))} against {plain(match.video_id)}"
    echo(f"{badge(match.relation)}  {names}: {match.reason}")
    lines = {}
    if match.verified:
        lines["confidence"] = f"{match.confidence:.2f}"
        lines["edits"] = ", ".join(match.edits) or "none seen"
    if match.area and "cropped" in match.edits:
        lines["cropped to"] = _place(match.area)
    for number, difference in enumerate(match.differences, 1):
        lines[f"differs {number}"] = f"{DIFFERENCES[difference.kind]}, {_place(difference.area)}"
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
