"""How far behind each stage is, read from the broker alone."""

from bisect import bisect_left
from collections import ChainMap
from collections.abc import Mapping
from contextlib import aclosing
from dataclasses import dataclass, field

from sameframe.schemas.reports import KafkaStatus, StageStatus
from sameframe.streams.kafka import wire
from sameframe.streams.kafka.broker import Broker
from sameframe.streams.kafka.reader import Reader
from sameframe.streams.kafka.wire import Partition

INPUTS = {"fingerprinter": "uploads", "retries": "retries", "resolver": "ledger"}
# How much of a backlog is read to count it: about 10,000 uploads, well within a scrape's time.
COUNTED_BYTES = 4 << 20
RECORD_BYTES = 100  # roughly what a message takes beside its value


@dataclass
class _Backlog:
    """A partition's waiting messages. Each offset that was not read is taken to hold one."""

    unread: range
    offsets: list[int] = field(default_factory=list)

    def count(self, start: int = 0) -> int:
        unread = range(max(start, self.unread.start), self.unread.stop)
        return len(self.offsets) - bisect_left(self.offsets, start) + len(unread)


async def kafka_status(broker: Broker) -> KafkaStatus:
    opening, topics = await broker.opening(), broker.topics
    workers, resolved = await members(broker), await broker.resolved()
    kinds = (*INPUTS.values(), "outcomes", "dead-letters")
    spans = await broker.spans(place for kind in kinds for place in broker.partitions(kind))

    async def unfinished(group: str, kind: str) -> dict[Partition, range]:
        done = await _committed(broker, group) if group in workers else {}
        return {
            place: range(max(done.get(place, 0), spans[place].start), spans[place].stop)
            for place in broker.partitions(kind)
        }

    inputs = {group: await unfinished(group, kind) for group, kind in INPUTS.items()}
    backlogs = await _backlogs(broker, dict(ChainMap(*inputs.values())))

    def stage(group: str) -> StageStatus:
        lag = sum(backlogs[place].count() for place in inputs[group])
        return StageStatus(group, lag, workers.get(group, 0))

    stages = [stage("fingerprinter"), stage("retries")]
    for place in broker.partitions("answers"):
        last = await broker.last(wire.ANSWERS, place)
        # A shard answers before the resolver commits, and its answers expire.
        lag = backlogs[broker.partition("ledger")].count(last.offset if last else 0)
        stages.append(StageStatus(f"matcher-{place.partition}", lag, workers.get("matcher", 0)))
    stages.append(stage("resolver"))
    for group in sorted(group for group in workers if group.startswith("writer-")):
        [(place, waiting)] = (await unfinished(group, "outcomes")).items()
        first = await broker.first(wire.OUTCOMES, place, waiting)
        lag = len(range(first.outcomes[0].seq, resolved + 1)) if first else 0
        stages.append(StageStatus(group, lag, workers[group]))
    return KafkaStatus(
        stages=stages,
        ledger=resolved,
        dead_letters=len(spans[broker.partition("dead-letters")]),
        shards=topics.counts.get("shards", 0),
        tolerance=(await broker.policy()).tolerance,
        model=opening.model,
    )


async def members(broker: Broker) -> dict[str, int]:
    """How many workers each of the library's groups has, by its name without the prefix."""
    prefix = broker.topics[""]
    groups = [name for name, *_ in await broker.admin.list_consumer_groups()]
    counts = {}
    for name in groups:
        if name.startswith(prefix) and "." not in (short := name.removeprefix(prefix)):
            [response] = await broker.admin.describe_consumer_groups([name])
            counts[short] = len(response.to_object()["groups"][0]["members"])
    return counts


async def _backlogs(broker: Broker, spans: Mapping[Partition, range]) -> dict[Partition, _Backlog]:
    """Transaction markers and aborted messages take up offsets too, and only reading tells."""
    backlogs = {place: _Backlog(span) for place, span in spans.items()}
    if not (starts := {place: span.start for place, span in spans.items() if span}):
        return backlogs
    async with Reader(broker.settings, starts, expires=True) as reader:
        stable = await reader.stable_ends()
        ends, size = {place: min(stable[place], spans[place].stop) for place in starts}, 0
        async with aclosing(reader.until(ends)) as batches:
            async for messages in batches:
                for topic, partition, offset, value, *_ in messages:
                    backlogs[Partition(topic, partition)].offsets.append(offset)
                    size += RECORD_BYTES + len(value)
                if size > COUNTED_BYTES:
                    break
    for place, end in ends.items():
        offsets = backlogs[place].offsets
        reached = offsets[-1] + 1 if offsets else starts[place]
        backlogs[place].unread = range(reached if size > COUNTED_BYTES else end, end)
    return backlogs


async def _committed(broker: Broker, group: str) -> dict[Partition, int]:
    offsets = await broker.admin.list_consumer_group_offsets(broker.topics[group])
    return {Partition(*place): committed.offset for place, committed in offsets.items()}
