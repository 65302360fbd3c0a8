"""Make a long history to replay, with evidence drawn from a real library's.

Only the decisions are recorded. The ledger's entries are blank, since a replay never reads them.
"""

import argparse
import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing
from datetime import UTC, datetime
from pathlib import Path
from random import Random

from msgspec.structs import replace

from sameframe.replay.outcomes import redecide
from sameframe.schemas.evidence import Evidence
from sameframe.schemas.history import Observation
from sameframe.schemas.ledger import Entry, Erased, Uploaded
from sameframe.schemas.upload import Upload
from sameframe.schemas.video import Outcome
from sameframe.store.folder import Folder
from sameframe.store.videos import Videos
from sameframe.streams.kafka import wire
from sameframe.streams.kafka.broker import Broker
from sameframe.streams.kafka.settings import load_settings

BATCH = 4000
DUPLICATES = 0.11


async def samples(source: Path) -> tuple[list[Observation], list[Observation]]:
    """The steps of a library's duplicates, and of the rest."""
    folder = await Folder.open(source, create=False)
    async with aclosing(folder.database):
        recorded = await folder.videos.history.between(0, await folder.videos.resolved())
        steps = [
            step for each in recorded.values() for step in each if isinstance(step, Observation)
        ]
        videos = await folder.videos.get([step.video_id for step in steps])
    kinds: tuple[list[Observation], list[Observation]] = [], []
    for step in steps:
        kinds[videos[step.video_id].verdict.duplicate_of is None].append(step)
    return kinds


async def outcomes(videos: Videos, source: Path, count: int) -> AsyncIterator[list[Outcome]]:
    """Each upload's candidates are random earlier originals: few share one, which is the dearer."""
    copies, others = await samples(source)
    dice, originals, now = Random(0), list[int](), datetime.now(UTC)
    for start in range(2, count + 2, BATCH):
        seen = {}
        for seq in range(start, min(start + BATCH, count + 2)):
            is_copy = bool(originals) and dice.random() < DUPLICATES
            like = dice.choice(copies if is_copy else others)
            candidates = tuple(
                replace(candidate, seq=(earlier := dice.choice(originals)), video_id=_id(earlier))
                for candidate in (like.evidence.candidates if originals else ())
            )
            if not is_copy:  # what kept the real one visible may have been its channel
                originals.append(seq)
                candidates = tuple(
                    c for c in candidates if c.comparison and c.comparison.agreement < 0.68
                )
            seen[seq] = Observation(
                seq,
                now,
                _id(seq),
                like.channel_id,
                None,
                None,
                like.digest,
                None,
                Evidence(candidates),
            )
        uploads = {n: Upload(video_id=c.video_id, thumbnail_url="none") for n, c in seen.items()}
        entries = [Entry(seq, now, Uploaded(upload, 0, 0)) for seq, upload in uploads.items()]
        yield await redecide(videos, entries, {seq: [step] for seq, step in seen.items()})


def _id(seq: int) -> str:
    return f"{seq * 0x9E3779B97F4A7C15 % 2**44:011x}"


async def fill(data: Path, source: Path, count: int, address: str | None) -> None:
    folder = await Folder.open(data, create=True)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(folder.database.aclose)
        await folder.database.read("PRAGMA synchronous = OFF")
        [first] = await folder.videos.policies()
        broker, unsent = None, [Outcome(1, policy=first)]
        if address:
            settings = load_settings(address, "history", None)
            broker = await stack.enter_async_context(Broker.connect(settings))
            await broker.topics.prepare()
            await broker.open_library("none", None)
        async for batch in outcomes(folder.videos, source, count):
            await folder.ledger.append([Erased()] * len(batch))
            if broker:
                packs = wire.outcome_packs([*unsent, *batch], first.policy)
                await broker.send(broker.internal("outcomes", pack) for pack in packs)
                unsent = []


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.history", description=__doc__)
    parser.add_argument("data", type=Path, help="a new library")
    parser.add_argument("source", type=Path, help="a library of real uploads")
    parser.add_argument("--count", type=int, default=1_000_000)
    parser.add_argument("--broker", help="put the outcomes there too, under the prefix `history`")
    args = parser.parse_args()
    asyncio.run(fill(args.data, args.source, args.count, args.broker))
