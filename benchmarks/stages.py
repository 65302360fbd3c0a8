"""The CPU time that each stage spends on an upload, and how shards share theirs."""

import argparse
import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import aclosing, contextmanager
from pathlib import Path
from typing import TypeVar, TypeVarTuple

from threadpoolctl import threadpool_limits

from benchmarks.timing import scratch_library
from sameframe.agents.fingerprinter import Fingerprinter, upload_key
from sameframe.agents.matcher import Matcher
from sameframe.agents.resolver import resolve
from sameframe.matching.index.shortlists import combine
from sameframe.pool.workers import Pace
from sameframe.schemas.evidence import ShardAnswer
from sameframe.schemas.ledger import Entry
from sameframe.schemas.received import now_ns
from sameframe.schemas.upload import Upload
from sameframe.schemas.video import Outcome
from sameframe.sources.files import read_uploads
from sameframe.store.folder import Folder
from sameframe.store.snapshots import Snapshot
from sameframe.streams.embedded.intake import BATCH
from sameframe.streams.embedded.runtime import REBUILD_BATCH

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")


class Clock:
    """Also a runner, which does jobs at once and counts their time under their own names."""

    def __init__(self) -> None:
        self.seconds = defaultdict[str, float](float)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started = time.process_time() - sum(self.seconds.values())
        yield
        self.seconds[name] += time.process_time() - sum(self.seconds.values()) - started

    async def run(
        self, function: Callable[[*Arguments], Result], *arguments: *Arguments, pace: Pace = "usual"
    ) -> Result:
        with self.stage(function.__name__):
            return function(*arguments)

    def report(self, title: str, uploads: int) -> None:
        each = (f"{name} {seconds * 1000 / uploads:.2f}" for name, seconds in self.seconds.items())
        print(f"{title}, ms an upload: {', '.join(each)}", flush=True)
        self.seconds.clear()


async def answered(
    folder: Folder, batches: list[list[Entry]], count: int, clock: Clock
) -> list[list[list[ShardAnswer]]]:
    """By shard, then by batch."""
    library, last = await folder.database.setting("id"), batches[0][0].seq - 1
    snapshots = (Snapshot(folder.path, library, number, count) for number in range(count))
    shards = [snapshot.load(last, folder.model_file) for snapshot in snapshots]
    while (done := shards[0].seq) < last:
        entries = await folder.ledger.after(done, min(REBUILD_BATCH, last - done))
        for shard in shards:
            shard.apply(entries)
    with clock.stage("search and screen"):
        matchers = [Matcher(shard, folder.ledger, clock) for shard in shards]
        return [[await matcher.handle(batch) for batch in batches] for matcher in matchers]


async def measure(data: Path, stream: Path, counts: list[int]) -> None:
    uploads = [read for read in read_uploads(stream / "uploads.jsonl") if isinstance(read, Upload)]
    folder, clock, batches = await Folder.open(data, create=True), Clock(), []
    async with aclosing(folder.database):
        fingerprinter = Fingerprinter(clock, folder.model_file)
        for start in range(0, len(uploads), BATCH):
            some = uploads[start : start + BATCH]
            with clock.stage("ledger"):
                events = [await fingerprinter.handle(u, upload_key(u), now_ns()) for u in some]
                batches.append(await folder.ledger.entries(await folder.ledger.append(events)))
        clock.report("Before the ledger", len(uploads))
        for count in counts:
            answers = await answered(folder, batches, count, clock)
            clock.report(f"Each of {count} shards", len(uploads) * count)

        async def record(outcomes: list[Outcome]) -> None:
            with clock.stage("record"):
                await folder.videos.record(outcomes)

        for entries, *each in zip(batches, *answers, strict=True):
            with clock.stage("resolve"):
                evidence = {found[0].seq: combine(found, None) for found in zip(*each, strict=True)}
                await resolve(folder.videos, record, entries, evidence, {})
        clock.report(f"After {counts[-1]} shards", len(uploads))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.stages", description=__doc__)
    parser.add_argument("stream", type=Path, help="a folder with uploads.jsonl")
    parser.add_argument("--library", type=Path, help="to start from")
    parser.add_argument("--shards", type=int, nargs="+", default=[1])
    args = parser.parse_args()
    with scratch_library(args.library) as data, threadpool_limits(1):
        asyncio.run(measure(data, args.stream, args.shards))


if __name__ == "__main__":
    main()
