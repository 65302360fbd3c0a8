"""`status`: what a library holds, or how far its Kafka workers have got."""

from typer import echo

from sameframe.cli.options import Json, KafkaOptions, LibraryLocation
from sameframe.cli.output import badge, plain, print_json


async def status(*, location: LibraryLocation, json: Json = False) -> None:
    """Count the videos; with --broker, show each stage's lag.

    Example: sameframe status
    """
    if location.kafka.broker is None:
        await _print_counts(location, json)
    else:
        await _print_lag(location.kafka, json)


async def _print_counts(location: LibraryLocation, as_json: bool) -> None:
    async with location.open() as library:
        status = await library.status()
    if as_json:
        print_json(status)
        return
    echo(f"{'videos':<9}  {status.videos:,}")
    for name in ("unique", "related", "duplicate", "failed", "blocked"):
        echo(f"{badge(name)}  {getattr(status, name):,}")
    for cause, count in status.failures.items():
        echo(f"{'':<9}  {count:,}: {plain(cause)}")
    echo(f"{'ledger':<9}  {status.ledger:,} entries, {status.waiting:,} waiting")
    echo(f"{'tolerance':<9}  {status.tolerance:g}")
    echo(f"{'model':<9}  {status.model}")


async def _print_lag(kafka: KafkaOptions, as_json: bool) -> None:
    from sameframe.streams.kafka.lag import kafka_status  # loads aiokafka

    async with kafka.connect(sends=False) as broker:
        status = await kafka_status(broker)
    if as_json:
        print_json(status)
        return
    echo(f"{'stage':<15}  {'lag':>9}  workers")
    for stage in status.stages:
        echo(f"{stage.stage:<15}  {stage.lag:>9,}  {stage.workers}")
    echo(f"\n{'ledger':<15}  {status.ledger:,} entries judged")
    echo(f"{'dead letters':<15}  {status.dead_letters:,}")
    echo(f"{'tolerance':<15}  {status.tolerance:g}")
    echo(f"{'model':<15}  {status.model}")
