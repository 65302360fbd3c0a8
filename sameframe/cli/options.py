"""What several commands share: options, and a way to run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

DEFAULT_DATA = Path("sameframe-data")
DEFAULT_PREFIX = "sameframe"
DEFAULT_ENCODING = "utf-8"
HOST, PORT = "127.0.0.1", 8377
DIAL = "0 to 50, or exact, default, search or licence"


def _model(given: Path | None) -> Path | None:
    from sameframe.fingerprint.model_file import chosen_model

    return chosen_model(given)


Data = Annotated[Path, Option("--data", metavar="DIR", help="The library's folder.")]
Json = Annotated[
    bool, Option("--json/--no-json", show_default=False, help="Print JSON Lines, and nothing else.")
]
AllowHosts = Annotated[
    list[str] | None,
    Option("--allow-host", metavar="HOST", help="Fetch from this private host too. Repeatable."),
]
Model = Annotated[
    Path | None,
    Option("--model", metavar="FILE", callback=_model, help="One that you trained, or built-in."),
]
Tolerance = Annotated[str | None, Option("--tolerance", metavar="N", help=f"{DIAL}.")]
NewTolerance = Annotated[
    str | None, Option("--tolerance", metavar="N", help=f"For a new library: {DIAL}.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace that file if it exists.")]
Port = Annotated[int, Option(metavar="N", min=0, max=65535, help="0 picks a free one.")]

Broker = Annotated[
    str | None,
    Option("--broker", metavar="ADDRESS", help="Use the library on Kafka, at HOST:PORT."),
]
NeededBroker = Annotated[
    str, Option("--broker", metavar="ADDRESS", help="HOST:PORT, with commas between several.")
]
Prefix = Annotated[
    str,
    Option("--prefix", metavar="NAME", help="Of the library's topics."),
]
KafkaSettings = Annotated[
    Path | None,
    Option(
        "--kafka-settings",
        metavar="FILE",
        help="TLS and SASL, as NAME=VALUE lines.",
    ),
]

Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="FIELD=COLUMN", help="Read a field from this column. Repeatable."),
]
Query = Annotated[
    str | None, Option("--query", metavar="SQL", help="The rows to read from an SQLite database.")
]
Encoding = Annotated[
    str, Option("--encoding", metavar="NAME", help="Of text files, such as utf-16 or cp1252.")
]
DateOrder = Annotated[
    str | None,
    Option("--date-order", metavar="ORDER", help="For a date like 1/2/2024: dmy, mdy, ymd or ydm."),
]
Decimal = Annotated[
    str | None, Option("--decimal", metavar="MARK", help="For durations like 1,234: . or ,")
]


def column_choices(given: Sequence[str] | None) -> dict[str, str]:
    """What `--column` said."""
    pairs = [each.partition("=") for each in given or ()]
    if wrong := [field for field, mark, _ in pairs if not mark]:
        raise BadParameter(f"write --column like title=Name, not {wrong[0]!r}")
    return {field.strip(): column.strip() for field, _, column in pairs}
