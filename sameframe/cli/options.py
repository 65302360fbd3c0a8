"""What several commands share: options, and a way to run."""

from collections.abc import Coroutine
from pathlib import Path
from typing import Annotated, TypeVar

from typer import Option

Result = TypeVar("Result")

DEFAULT_DATA = Path("sameframe-data")
DEFAULT_PREFIX = "sameframe"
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

Broker = Annotated[
    str | None,
    Option("--broker", metavar="ADDRESS", help="Use the library on Kafka, at HOST:PORT."),
]
NeededBroker = Annotated[
    str, Option("--broker", metavar="ADDRESS", help="HOST:PORT, with commas between several.")
]
Prefix = Annotated[
    str,
    Option("--prefix", envvar="SAMEFRAME_PREFIX", metavar="NAME", help="Of the library's topics."),
]
KafkaSettings = Annotated[
    Path | None,
    Option(
        "--kafka-settings",
        envvar="SAMEFRAME_KAFKA_SETTINGS",
        metavar="FILE",
        help="TLS and SASL, as NAME=VALUE lines.",
    ),
]


def run(work: Coroutine[None, None, Result]) -> Result:
    import asyncio  # slow to import, and `--help` has no need of it

    return asyncio.run(work)
