"""Make the topology's topics on a broker, and check those that are there."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import InvalidPartitionsError, TopicAlreadyExistsError, for_code

from sameframe.schemas.errors import BrokerError
from sameframe.streams.kafka.wire import MAX_MESSAGE_BYTES
from sameframe.streams.topology import RETRIES, TOPICS, UPLOADS, Topic

PARTITIONS = 8  # of the uploads, so the most fingerprinters that can share the work
DAY_MS, FOR_EVER = 86_400_000, -1
SETTLE_S, SETTLE_TRIES = 0.1, 300  # a broker learns of a new topic a moment after it is made
UPLOAD_MESSAGE_BYTES = 1024 * 1024  # on the topics whose messages hold one upload

DECLARED = {topic.name: topic for topic in TOPICS}
SHARDED = [topic.name for topic in TOPICS if topic.partitions == "per shard"]


class Topics:
    """One library's topics, under its prefix."""

    def __init__(self, admin: AIOKafkaAdminClient, prefix: str) -> None:
        self._admin, self.prefix = admin, prefix
        self.counts: dict[str, int] = {}  # partitions of each kind of topic that exists

    def __getitem__(self, kind: str) -> str:
        """The name of a topic, or of a consumer group."""
        return f"{self.prefix}.{kind}"

    async def look(self) -> None:
        # Asking for them by name would have some brokers make them, with the wrong settings.
        described = {topic["topic"]: topic for topic in await self._admin.describe_topics()}
        found = {kind: described.get(self[kind], {}).get("partitions") for kind in DECLARED}
        self.counts = {kind: len(partitions) for kind, partitions in found.items() if partitions}

    async def prepare(self, shards: int | None = None, partitions: int | None = None) -> None:
        """Makes those that are missing, and checks them all. The shards' only if given a number."""
        await self.look()
        counts = {"one": 1, "many": partitions or PARTITIONS, "per shard": shards}
        wanted = {topic.name: counts[topic.partitions] for topic in TOPICS}
        await self._create({k: n for k, n in wanted.items() if n and k not in self.counts})
        for kind, count in self.counts.items():
            if DECLARED[kind].partitions == "one" and count > 1:
                raise BrokerError(f"{self[kind]} has {count} partitions; its order needs just one")
            if kind in SHARDED and shards and count != shards:
                raise BrokerError(
                    f"the library has {count} shards, not {shards}; to change that, "
                    f"stop the workers and run `sameframe reshard {shards}`"
                )
        await self._check_settings()
        if partitions and partitions > self.counts[UPLOADS.name]:
            with suppress(InvalidPartitionsError):  # another worker was quicker
                await self._admin.create_partitions({self[UPLOADS.name]: NewPartitions(partitions)})

    async def replace_shards(self, shards: int) -> None:
        await self._admin.delete_topics([self[kind] for kind in SHARDED if kind in self.counts])
        await self._settle(dict.fromkeys(SHARDED, False))
        await self.prepare(shards)

    async def _create(self, counts: Mapping[str, int]) -> None:
        if not counts:
            return
        topics = [
            NewTopic(self[k], n, 1, topic_configs=_configs(DECLARED[k])) for k, n in counts.items()
        ]
        for topic in topics:
            topic.replication_factor = -1  # the broker's default, which NewTopic will not take
        for name, code, cause in (await self._admin.create_topics(topics)).topic_errors:
            if code and for_code(code) is not TopicAlreadyExistsError:
                raise BrokerError(f"cannot make the topic {name}: {cause}")
        await self._settle(dict.fromkeys(counts, True))

    async def _settle(self, exists: Mapping[str, bool]) -> None:
        for _ in range(SETTLE_TRIES):
            await self.look()
            if all((kind in self.counts) == wanted for kind, wanted in exists.items()):
                return
            await asyncio.sleep(SETTLE_S)
        raise BrokerError(f"the broker did not change {', '.join(map(self.__getitem__, exists))}")

    async def _check_settings(self) -> None:
        topics = {self[kind]: DECLARED[kind] for kind in self.counts}
        asked = [ConfigResource(ConfigResourceType.TOPIC, name) for name in topics]
        for response in await self._admin.describe_configs(asked):
            for code, cause, _, name, entries in response.resources:
                if code:
                    raise BrokerError(f"cannot check the topic {name}: {cause or for_code(code)}")
                if fault := _fault(topics[name], {entry[0]: entry[1] for entry in entries}):
                    raise BrokerError(f"the topic {name} has {fault}")


def _configs(topic: Topic[Any]) -> dict[str, str]:
    # A video's last verdict outlives the earlier ones, so a removal erases their metadata.
    compacted = {"cleanup.policy": "compact", "max.compaction.lag.ms": str(DAY_MS)}
    message_bytes = UPLOAD_MESSAGE_BYTES if topic in (UPLOADS, RETRIES) else MAX_MESSAGE_BYTES
    return {
        **(compacted if topic.compacted else {"cleanup.policy": "delete"}),
        "retention.ms": str(topic.days * DAY_MS if topic.days else FOR_EVER),
        "retention.bytes": str(FOR_EVER),
        "max.message.bytes": str(message_bytes),
    }


def _fault(topic: Topic[Any], actual: Mapping[str, str]) -> str | None:
    wanted, wrong = _configs(topic), []
    if not (topic.days or topic.compacted):  # state is rebuilt from it, so nothing may leave it
        fixed = "cleanup.policy", "retention.ms", "retention.bytes"
        wrong = [name for name in fixed if actual[name] != wanted[name]]
    if topic != UPLOADS and int(actual["max.message.bytes"]) < int(wanted["max.message.bytes"]):
        wrong.append("max.message.bytes")
    if not wrong:
        return None
    return f"{wrong[0]}={actual[wrong[0]]}, which would lose events; set it to {wanted[wrong[0]]}"
