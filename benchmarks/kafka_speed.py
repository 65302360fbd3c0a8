"""Latency at a steady rate, and throughput beside the embedded runtime, with slow fetches."""

import argparse
import asyncio
import json
import statistics
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.accuracy import lines
from benchmarks.cdn import ALLOW, served
from benchmarks.timing import SAMEFRAME
from sameframe.streams.kafka.broker import Broker, Outgoing
from sameframe.streams.kafka.reader import Reader
from tests.support.kafka import Fields, Node, Rig

WARM_UP_S = 5  # not counted: processes start and load their libraries on first use


@asynccontextmanager
async def working(node: Node, folder: Path, shards: int) -> AsyncIterator[Rig]:
    """An empty library, with one worker that has every role."""
    with Rig(node.address, folder) as rig:
        rig.worker("--shards", shards, *ALLOW, data=rig.prefix)
        await asyncio.to_thread(rig.settle)
        yield rig


async def latencies(rig: Rig, uploads: Sequence[Fields], rate: float) -> list[float]:
    """From when each upload was due to be published, until its verdict is read from the topic."""
    async with Broker.connect(rig.settings) as broker, asyncio.TaskGroup() as tasks:
        await broker.topics.look()
        start = time.monotonic() + 1
        due = {upload["video_id"]: start + n / rate for n, upload in enumerate(uploads)}

        async def publish() -> None:
            for upload in uploads:
                await asyncio.sleep(due[upload["video_id"]] - time.monotonic())
                value, key = json.dumps(upload).encode(), upload["video_id"].encode()
                tasks.create_task(broker.send([Outgoing(broker.topics["uploads"], value, key)]))

        tasks.create_task(publish())
        took: dict[str, float] = {}
        async with Reader(rig.settings, dict.fromkeys(broker.partitions("verdicts"), 0)) as reader:
            while len(took) < len(uploads):
                for verdict in (json.loads(message.value) for message in await reader.take()):
                    assert verdict["status"] != "failed", verdict
                    took[verdict["video_id"]] = time.monotonic() - due[verdict["video_id"]]
    return [seconds for key, seconds in took.items() if due[key] >= start + WARM_UP_S]


async def ingest_rate(file: Path, count: int, *words: str) -> float:
    """Uploads a second, over the whole of `sameframe ingest`."""
    started, out = time.monotonic(), file.with_name("verdicts.jsonl")
    with out.open("wb") as verdicts:
        process = await asyncio.create_subprocess_exec(
            *SAMEFRAME, "ingest", file, "--json", *words, stdout=verdicts
        )
        await process.wait()
    seconds = time.monotonic() - started
    statuses = [json.loads(line)["status"] for line in out.read_text().splitlines()]
    assert len(statuses) == count and "failed" not in statuses
    return count / seconds


async def measure(args: argparse.Namespace, node: Node, scratch: Path) -> None:
    async with served(args.stream, args.delay_ms / 1000, scratch) as file:
        uploads = lines(file)
        embedded, kafka = [], []
        for run in range(args.runs):
            data = str(scratch / f"embedded-{run}")
            embedded.append(await ingest_rate(file, len(uploads), "--data", data, *ALLOW))
            async with working(node, scratch, args.shards) as rig:
                kafka.append(await ingest_rate(file, len(uploads), *rig.options))
        if args.runs:
            alone, shared = statistics.median(embedded), statistics.median(kafka)
            print(f"embedded {alone:.0f}/s, on Kafka {shared:.0f}/s: {shared / alone:.0%}")
        if args.rate:
            async with working(node, scratch, args.shards) as rig:
                took = await latencies(rig, uploads, args.rate)
            cuts = statistics.quantiles(took, n=100)
            print(
                f"{len(took):,} uploads at {args.rate:g}/s: median {cuts[49] * 1000:.0f} ms, "
                f"p99 {cuts[98] * 1000:.0f} ms, slowest {max(took) * 1000:.0f} ms"
            )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.kafka_speed", description=__doc__)
    parser.add_argument("stream", type=Path, help="a folder with uploads.jsonl")
    parser.add_argument("--rate", type=float, default=100, help="uploads a second, for latency")
    parser.add_argument("--runs", type=int, default=3, help="of each runtime, for throughput")
    parser.add_argument("--delay-ms", type=float, default=25, help="of each fetch")
    parser.add_argument("--shards", type=int, default=1)
    args = parser.parse_args()
    with TemporaryDirectory() as scratch, Node(Path(scratch, "broker")) as node:
        asyncio.run(measure(args, node, Path(scratch)))


if __name__ == "__main__":
    main()
