"""Fill a library with real fingerprints of composed pictures, to match other uploads among.

They are entered as unique without being searched, which is all that makes this quicker than ingest.
"""

import argparse
import asyncio
from contextlib import aclosing
from functools import cache
from pathlib import Path
from random import Random

import cv2

from sameframe.agents.fingerprinter import upload_key
from sameframe.agents.resolver import resolve
from sameframe.fingerprint.picture import fingerprint
from sameframe.pool.workers import InProcess, Workers
from sameframe.schemas.fingerprint import Media
from sameframe.schemas.ledger import Fingerprinted
from sameframe.schemas.upload import Upload
from sameframe.store.folder import Folder
from sameframe.streams.embedded.runtime import Embedded
from training.pictures import Picture, compose, piece, read_folder
from training.stickers import Stickers, make_stickers

BATCH = 500
CROPS = 0.1  # the rest are mosaics, collages, drawn scenes and slides
HOT, HOT_PICTURES = 0.05, 1000  # placeholders and memes: a few pictures, thousands of times each
SHAPES = [(240, 135)] * 4 + [(216, 162), (162, 216)]


@cache
def materials(folder: Path) -> tuple[list[Picture], Stickers]:
    return list(read_folder(folder)), make_stickers(Random(0), 1000)


def batch(folder: Path, model_file: Path, first: int) -> list[Fingerprinted]:
    pictures, stickers = materials(folder)
    events = []
    for number in range(first, first + BATCH):
        dice = Random(number)
        if hot := dice.random() < HOT:
            dice = Random(-int(HOT_PICTURES ** dice.random()))
        shape = dice.choice(SHAPES)
        if dice.random() < CROPS:
            pixels = piece(dice, pictures, *shape)
        else:
            pixels = cv2.resize(compose(dice, pictures, stickers), shape)
        quality = [cv2.IMWRITE_JPEG_QUALITY, 30 + number % 66 if hot else 90]
        data = cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), quality)[1].tobytes()
        video_id = f"{Random(number).getrandbits(64):016x}"  # in no order, as real ones are
        upload = Upload(video_id=video_id, thumbnail_url=f"https://cdn.example/{video_id}/hq.jpg")
        events.append(Fingerprinted(upload_key(upload), upload, fingerprint(data, model_file)))
    return events


async def fill(data: Path, pictures: Path, count: int) -> None:
    from benchmarks.distractors import batch  # under the name that a worker can import

    folder = await Folder.open(data, create=True)
    async with aclosing(folder.database), aclosing(Workers(job_s=600, depth=1)) as workers:
        resolved = await folder.videos.resolved()
        starts = range(resolved - 1, count, BATCH)
        for ahead in (starts[n : n + 40] for n in range(0, len(starts), 40)):
            jobs = [workers.run(batch, pictures, folder.model_file, first) for first in ahead]
            for job in [*map(asyncio.ensure_future, jobs)]:
                await folder.ledger.append(await job)
                entries = await folder.ledger.after(resolved, BATCH)
                await resolve(folder.videos, folder.videos.record, entries, {}, {})
                resolved = entries[-1].seq
            print(f"{resolved - 1:,}", flush=True)
        await leave_snapshot(folder)


async def leave_snapshot(folder: Folder) -> None:
    with folder.owner:  # as the owner does when it stops
        async with aclosing(Embedded(folder, InProcess())) as runtime:
            await runtime.look_up(Media())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.distractors", description=__doc__)
    parser.add_argument("data", type=Path, help="the library to fill; an interrupted run resumes")
    parser.add_argument("pictures", type=Path, help="a folder to compose from")
    parser.add_argument("--count", type=int, default=500_000)
    args = parser.parse_args()
    asyncio.run(fill(args.data, args.pictures.absolute(), args.count))


if __name__ == "__main__":
    main()
