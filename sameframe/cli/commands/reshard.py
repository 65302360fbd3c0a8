"""`reshard`: change how many shards a library on Kafka has."""

from typing import Annotated

from typer import Argument, echo

from sameframe.cli.options import RequiredKafkaOptions


async def reshard(
    *,
    shards: Annotated[int, Argument(metavar="S", min=1, help="The new number of shards.")],
    kafka: RequiredKafkaOptions,
) -> None:
    """Change the number of shards, while the workers are stopped.

    Example: sameframe reshard 8 --broker localhost:9092
    """
    from sameframe.streams.kafka import client  # loads aiokafka

    async with kafka.connect(sends=False) as broker:
        await client.reshard(broker, shards)
    echo(f"Shards: {shards}. Start the workers; each shard rebuilds itself from the ledger.")
