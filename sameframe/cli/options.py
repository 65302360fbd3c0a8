"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Option

DEFAULT_DATA = Path("sameframe-data")
DIAL = "0 to 50, or exact, default, search or licence"

Data = Annotated[
    Path, Option("--data", envvar="SAMEFRAME_DATA", metavar="DIR", help="The library's folder.")
]
Json = Annotated[bool, Option("--json", help="Print JSON Lines, and nothing else.")]
AllowHosts = Annotated[
    list[str] | None,
    Option("--allow-host", metavar="HOST", help="Fetch from this private host too. Repeatable."),
]
Model = Annotated[
    Path | None, Option("--model", metavar="FILE", help="A model that you trained yourself.")
]
Tolerance = Annotated[str | None, Option("--tolerance", metavar="N", help=f"{DIAL}.")]
NewTolerance = Annotated[
    str | None, Option("--tolerance", metavar="N", help=f"For a new library: {DIAL}.")
]
