"""A downstream consumer: say which videos to hide, and which to show again.

python examples/hide_duplicates.py localhost:9092 [PREFIX]
"""

import asyncio
import json
import sys

from aiokafka import AIOKafkaConsumer


async def main(broker: str, prefix: str = "sameframe") -> None:
    revisions: dict[str, int] = {}
    hidden: set[str] = set()
    async with AIOKafkaConsumer(
        f"{prefix}.verdicts",
        bootstrap_servers=broker,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
    ) as consumer:
        async for message in consumer:
            verdict = json.loads(message.value)
            video_id = verdict["video_id"]
            if verdict["revision"] <= revisions.get(video_id, 0):
                continue  # a verdict can come twice
            revisions[video_id] = verdict["revision"]
            if verdict["status"] == "duplicate":
                hidden.add(video_id)
                print(f"hide {video_id!r} behind {verdict['duplicate_of']!r}", flush=True)
            elif verdict["status"] in ("blocked", "removed"):
                hidden.add(video_id)
                print(f"hide {video_id!r}: it is {verdict['status']}", flush=True)
            elif video_id in hidden:
                hidden.remove(video_id)
                print(f"show {video_id!r}", flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
