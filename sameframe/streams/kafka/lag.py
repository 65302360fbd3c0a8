"""How far behind each stage is, read from the broker alone."""

from bisect import bisect_left
from collections import ChainMap
from collections.abc import Container, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field

from sameframe.schemas.reports import KafkaStatus, StageStatus
from sameframe.streams.kafka import wire
from sameframe.streams.kafka.broker import Broker
from sameframe.streams.kafka.reader import Reader
from sameframe.streams.kafka.wire import Partition
from sameframe.streams.topology import DEAD_LETTERS, SHARDS, STAGES, WRITER, Stage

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
    opening = await broker.opening()
    workers, resolved = await members(broker), await broker.resolved()
    stages = [stage for stage in STAGES if stage.reads]
    # A shard answers before the resolver commits, so its backlog lies within the resolver's.
    waiting = {
        stage: await _uncommitted(broker, stage, stage.name, workers)
        for stage in stages
        if not (stage.sharded or stage is WRITER)
    }
    backlogs = await _backlogs(broker, dict(ChainMap(*waiting.values())))
    statuses = []
    for stage in stages:
        if stage.sharded:
            backlog = backlogs[broker.partition(stage.reads[0].name)]
            for place in broker.partitions(stage.writes[0].name):
                last = await broker.last(wire.ANSWERS, place)
                name, lag = (
                    f"{stage.name}-{place.partition}",
                    backlog.count(last.offset if last else 0),
                )
                statuses.append(StageStatus(name, lag, workers.get(stage.name, 0)))
        elif stage is WRITER:  # it has a group for each folder
            for group in sorted(name for name in workers if name.startswith(f"{stage.name}-")):
                [(place, offsets)] = (await _uncommitted(broker, stage, group, workers)).items()
                first = await broker.first(wire.OUTCOMES, place, offsets)
                lag = len(range(first.outcomes[0].seq, resolved + 1)) if first else 0
                statuses.append(StageStatus(group, lag, workers[group]))
        else:
            lag = sum(backlogs[place].count() for place in waiting[stage])
            statuses.append(StageStatus(stage.name, lag, workers.get(stage.name, 0)))
    return KafkaStatus(
        stages=statuses,
        ledger=resolved,
        dead_letters=len(await broker.span(broker.partition(DEAD_LETTERS.name))),
        shards=broker.topics.counts.get(SHARDS.name, 0),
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


async def _uncommitted(
    broker: Broker, stage: Stage, group: str, known_groups: Container[str]
) -> dict[Partition, range]:
    """The offsets of a stage's input that lie after its group's commits."""
    spans, done = await broker.spans(broker.partitions(stage.reads[0].name)), {}
    if group in known_groups:
        offsets = await broker.admin.list_consumer_group_offsets(broker.topics[group])
        done = {Partition(*place): committed.offset for place, committed in offsets.items()}
    return {
        place: range(max(done.get(place, 0), span.start), span.stop)
        for place, span in spans.items()
    }
