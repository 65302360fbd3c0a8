"""Time candidate search in a large index, and count what it finds beside an exact scan.

A library's fingerprints fill the index. Beyond their number, each comes again with one bit in 20
flipped, which keeps their distribution and their hot values.
"""

import argparse
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import count, islice
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from benchmarks.accuracy import lines
from sameframe.fingerprint.model import read_centroids
from sameframe.fingerprint.picture import fingerprint
from sameframe.matching.index.pictures import Numbered, PictureIndex
from sameframe.matching.index.shortlists import merged, search_params
from sameframe.schemas.evidence import Hit, ShardAnswer
from sameframe.schemas.fingerprint import ZOOMS, Fingerprint
from sameframe.store.folder import DATABASE
from sameframe.store.ledger_rows import PICTURE
from sameframe.streams.embedded.intake import BATCH

FLIPPED = 0.05
MOST = 32 * (1 + ZOOMS)  # bytes of one picture's codes
ADDED_AT_ONCE = 20_000
ALONE = 200  # uploads that are also searched one at a time

Found = list[list[list[Hit]]]


def stored(library: Path) -> Iterator[Fingerprint]:
    query = "SELECT p.body FROM contents JOIN fingerprints p ON p.key = picture ORDER BY seq"
    with closing(sqlite3.connect(library / DATABASE)) as db:
        for (body,) in db.execute(query):
            yield replace(PICTURE.decode(body), sketch=b"", layout=b"")


def _numbered(seq: int, picture: Fingerprint) -> Numbered:
    return Numbered(seq, seq, picture, search_params(seq))


def endless(pictures: list[Fingerprint]) -> Iterator[Fingerprint]:
    yield from pictures
    dice = np.random.default_rng(0)
    noise = np.packbits(dice.random((9973, 8 * MOST)) < FLIPPED, axis=1)
    masks = [int.from_bytes(row.tobytes()) for row in noise]
    for number in count():
        picture, mask = pictures[number % len(pictures)], masks[number % len(masks)]
        codes = (int.from_bytes(both := picture.code + picture.zooms) ^ mask).to_bytes(MOST)
        codes = codes[-len(both) :]
        yield replace(picture, code=codes[:32], zooms=codes[32:])


def searched(
    indexes: list[PictureIndex], uploads: list[Numbered], batch: int
) -> tuple[Found, float]:
    """The shortlists of all shards together, and the slowest one's milliseconds for an upload."""
    answers, times = [], []
    for index in indexes:
        started, batches = time.process_time(), range(0, len(uploads), batch)
        answers.append([each for n in batches for each in index.search(uploads[n : n + batch])])
        times.append((time.process_time() - started) * 1000 / len(uploads))
    shards = zip(*answers, strict=True)
    return [merged([ShardAnswer(0, 0, tuple(s)) for s in each]) for each in shards], max(times)


def measure(library: Path, stream: Path, size: int, shards: int) -> None:
    model = library / "model.onnx"
    indexes = [PictureIndex(lambda: read_centroids(model)) for _ in range(shards)]
    files = (stream / upload["thumbnail_url"] for upload in lines(stream / "uploads.jsonl"))
    uploads = [_numbered(n, fingerprint(file, model)) for n, file in enumerate(files, size + 1)]
    filler = (_numbered(n, each) for n, each in enumerate(endless([*stored(library)]), 1))
    for start in range(0, size + 1, ADDED_AT_ONCE):
        some = [*islice(filler, min(ADDED_AT_ONCE, size - start))]
        for number, index in enumerate(indexes):
            index.add(some[number::shards])
    for number, index in enumerate(indexes):
        index.add(uploads[number::shards])

    first: dict[str, int] = {}
    copies = []
    for upload, truth in zip(uploads, lines(stream / "truth.jsonl"), strict=True):
        if (original := first.setdefault(truth["family"], upload.seq)) != upload.seq:
            copies.append((upload, original))
    found, batched_ms = searched(indexes, uploads, BATCH)
    _, alone_ms = searched(indexes, uploads[-ALONE:], 1)
    scanning = [upload._replace(params=search_params(0)) for upload, _ in copies]
    exact = zip(*(index.search(scanning) for index in indexes), strict=True)
    kept = [
        _holds(found[upload.seq - size - 1], original)
        for (upload, original), each in zip(copies, exact, strict=True)
        if _holds(merged([ShardAnswer(0, 0, tuple(s)) for s in each]), original)
    ]
    held = sum(len(part) for index in indexes for part in index.parts().values())
    print(
        f"{size:,} in {shards}: {batched_ms:.2f} ms an upload in batches of {BATCH}, "
        f"{alone_ms:.2f} ms alone; {held / (size + len(uploads)):.0f} bytes a picture; "
        f"{sum(kept) / len(kept):.2%} of the {len(kept):,} originals that an exact scan finds"
    )


def _holds(shortlists: list[list[Hit]], seq: int) -> bool:
    return any(hit.seq == seq for hits in shortlists for hit in hits)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.search", description=__doc__)
    parser.add_argument("library", type=Path, help="made by benchmarks.distractors")
    parser.add_argument("stream", type=Path, help="a labelled stream of pictures")
    parser.add_argument("--sizes", type=int, nargs="+", default=[500_000, 5_000_000])
    parser.add_argument("--shards", type=int, nargs="+", default=[1])
    args = parser.parse_args()
    with threadpool_limits(1):
        for size in args.sizes:
            for shards in args.shards:
                measure(args.library, args.stream, size, shards)


if __name__ == "__main__":
    main()
