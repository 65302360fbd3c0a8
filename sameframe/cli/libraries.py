"""The library that a command works on: in a folder or, with `--broker`, on Kafka."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sameframe.api.library import AsyncLibrary
    from sameframe.cli.ingest import Judge


def judge_for(
    data: Path,
    tolerance: str | None,
    model: Path | None,
    allow_hosts: Sequence[str] | None,
    broker: str | None,
    prefix: str,
    kafka_settings: Path | None,
) -> "Judge":
    from typer import echo

    from sameframe.api.library import AsyncLibrary

    if broker is not None and allow_hosts:
        echo("With --broker the workers fetch, so it is their --allow-host that counts.", err=True)
    return AsyncLibrary(
        data,
        broker=broker,
        prefix=prefix,
        kafka_settings=kafka_settings,
        tolerance=tolerance,
        model=model,
        allow_hosts=allow_hosts or (),
    )


def desk_for(data: Path, broker: str | None, prefix: str, settings: Path | None) -> "AsyncLibrary":
    from sameframe.api.library import AsyncLibrary

    return AsyncLibrary(data, broker=broker, prefix=prefix, kafka_settings=settings, create=False)
