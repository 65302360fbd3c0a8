"""The options that several commands share, singly and in groups, and how times are typed."""

import re
from collections.abc import Container, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option, echo

from sameframe.fingerprint.model_file import chosen_model
from sameframe.schemas.errors import AmbiguousError, InputError
from sameframe.sources.columns import Reading
from sameframe.streams.kafka.settings import Settings, load_settings

if TYPE_CHECKING:
    from sameframe.api.library import AsyncLibrary
    from sameframe.streams.kafka.broker import Broker

DEFAULT_DATA = Path("sameframe-data")
DEFAULT_PREFIX = "sameframe"
HOST, PORT = "127.0.0.1", 8377
TOLERANCES = "0 to 50, or exact, default, search or licence"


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
    Option(
        "--model", metavar="FILE", callback=chosen_model, help="One that you trained, or built-in."
    ),
]
Tolerance = Annotated[str | None, Option("--tolerance", metavar="N", help=f"{TOLERANCES}.")]
NewTolerance = Annotated[
    str | None, Option("--tolerance", metavar="N", help=f"For a new library: {TOLERANCES}.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace that file if it exists.")]
Port = Annotated[int, Option(metavar="N", min=0, max=65535, help="0 picks a free one.")]
UNITS = {"s": "seconds", "m": "minutes", "min": "minutes", "h": "hours", "d": "days", "w": "weeks"}
PERIOD = re.compile(r"(\d{1,4}(?:\.\d+)?) ?(min|[smhdw])")
MINUTES_OR_MONTHS = re.compile(r"(\d{1,4}(?:\.\d+)?) ?m", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class KafkaOptions:
    """Where a library's topics are, if it is on Kafka."""

    broker: Annotated[
        str | None, Option(metavar="ADDRESS", help="Use the library on Kafka, at HOST:PORT.")
    ] = None
    prefix: Annotated[str, Option("--prefix", metavar="NAME", help="Of the library's topics.")] = (
        DEFAULT_PREFIX
    )
    kafka_settings: Annotated[
        Path | None, Option(metavar="FILE", help="TLS and SASL, as NAME=VALUE lines.")
    ] = None

    def settings(self) -> Settings:
        return load_settings(self.broker or "", self.prefix, self.kafka_settings)

    def connect(self, *, sends: bool = True) -> AbstractAsyncContextManager["Broker"]:
        from sameframe.streams.kafka.broker import Broker  # loads aiokafka

        return Broker.connect(self.settings(), sends=sends)


@dataclass(frozen=True, kw_only=True)
class RequiredKafkaOptions(KafkaOptions):
    """The same, for a command that works only on Kafka."""

    broker: Annotated[
        str, Option(metavar="ADDRESS", help="HOST:PORT, with commas between several.")
    ] = field()


@dataclass(frozen=True, kw_only=True)
class LibraryLocation:
    """Which library a command works on: the one in a folder or, with `--broker`, one on Kafka."""

    data: Data = DEFAULT_DATA
    kafka: KafkaOptions

    def open(
        self,
        *,
        create: bool = False,
        tolerance: str | None = None,
        model: Path | None = None,
        allow_hosts: Sequence[str] | None = None,
    ) -> "AsyncLibrary":
        """The library, for an `async with` block."""
        from sameframe.api.library import AsyncLibrary  # loads NumPy

        return AsyncLibrary(
            self.data,
            broker=self.kafka.broker,
            prefix=self.kafka.prefix,
            kafka_settings=self.kafka.kafka_settings,
            tolerance=tolerance,
            model=model,
            allow_hosts=allow_hosts or (),
            create=create,
        )

    def flags(self) -> list[str]:
        """The words that choose this library again, for a command line that we suggest."""
        words = []
        if self.data != DEFAULT_DATA:
            words += ["--data", str(self.data)]
        if self.kafka.broker is not None:
            words += ["--broker", self.kafka.broker]
            if self.kafka.prefix != DEFAULT_PREFIX:
                words += ["--prefix", self.kafka.prefix]
            if self.kafka.kafka_settings:
                words += ["--kafka-settings", str(self.kafka.kafka_settings)]
        return words


@dataclass(frozen=True, kw_only=True)
class IngestOptions:
    """The library that a command adds uploads to, and how to make it if there is none."""

    location: LibraryLocation
    tolerance: NewTolerance = None
    allow_host: AllowHosts = None
    model: Model = None

    @property
    def on_kafka(self) -> bool:
        return self.location.kafka.broker is not None

    def open(self) -> "AsyncLibrary":
        """The library, for an `async with` block."""
        return self.location.open(
            create=True, tolerance=self.tolerance, model=self.model, allow_hosts=self.allow_host
        )

    def warn_if_hosts_are_ignored(self) -> None:
        if self.on_kafka and self.allow_host:
            warning = "With --broker the workers fetch, so it is their --allow-host that counts."
            echo(warning, err=True)


@dataclass(frozen=True, kw_only=True)
class ReadingOptions:
    """How to read uploads from a table or a text file."""

    column: Annotated[
        list[str] | None,
        Option(metavar="FIELD=COLUMN", help="Read a field from this column. Repeatable."),
    ] = None
    query: Annotated[
        str | None, Option(metavar="SQL", help="The rows to read from an SQLite database.")
    ] = None
    encoding: Annotated[
        str, Option(metavar="NAME", help="Of text files, such as utf-16 or cp1252.")
    ] = "utf-8"
    date_order: Annotated[
        str | None, Option(metavar="ORDER", help="For a date like 1/2/2024: dmy, mdy, ymd or ydm.")
    ] = None
    decimal: Annotated[
        str | None, Option(metavar="MARK", help="For durations like 1,234: . or ,")
    ] = None

    def columns(self) -> dict[str, str]:
        """Each field that `--column` named, and its column."""
        columns = {}
        for choice in self.column or ():
            name, equals, column = choice.partition("=")
            if not equals:
                raise BadParameter(f"write --column like title=Name, not {choice!r}")
            columns[name.strip()] = column.strip()
        return columns

    def reading(self, *, without: Container[str] = ()) -> Reading:
        """`without` names the fields that the caller reads for itself."""
        return Reading(
            columns={name: each for name, each in self.columns().items() if name not in without},
            query=self.query,
            encoding=self.encoding,
            date_order=self.date_order,
            decimal=self.decimal,
        )


def period(text: str) -> timedelta:
    if not (found := PERIOD.fullmatch(text)):
        raise InputError(f"{text!r} is not a period; write it like 90s, 15min, 4h, 30d or 2w")
    return timedelta(**{UNITS[found[2]]: float(found[1])})


def retention(text: str) -> timedelta:
    """A period after which videos are erased, so that a wrong guess at its unit loses them."""
    if found := MINUTES_OR_MONTHS.fullmatch(text):
        count = float(found[1])
        raise AmbiguousError(
            f"{text} could mean minutes or months; write {count:g}min, or {count * 30:g}d"
        )
    return period(text)


def moment(text: str) -> datetime:
    """A time, in UTC unless it names a zone; or a period, meaning that long ago."""
    if PERIOD.fullmatch(text):
        return datetime.now(UTC) - period(text)
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"{text!r} is not a time; write it like 2026-03-31T18:00 or 7d") from None
    return time.replace(tzinfo=time.tzinfo or UTC)
