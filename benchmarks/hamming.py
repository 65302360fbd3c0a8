"""Set Hamming thresholds on imagehash's 256-bit pHash beside the dial, on a labelled stream.

It also measures how well an imported hash finds pictures. Ingest the stream first.
"""

import argparse
import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from benchmarks.accuracy import lines
from sameframe import Library
from sameframe.hash_import.framings import framings, hashes_of
from sameframe.matching.decide.imported_hashes import RADII
from sameframe.matching.distances import all_distances
from sameframe.schemas.fingerprint import Hashes
from sameframe.store.cards import Catalogue
from sameframe.store.database import Database
from sameframe.store.folder import DATABASE

THRESHOLDS = 4, 8, 12, 20
TOLERANCES = 0, 2, 4, 10, 25

Truths = Sequence[Mapping[str, str]]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.hamming", description=__doc__)
    parser.add_argument("stream", type=Path, help="a folder with uploads.jsonl and truth.jsonl")
    parser.add_argument("data", type=Path, help="the library that it was ingested into")
    args = parser.parse_args()
    truths = lines(args.stream / "truth.jsonl")
    ids = [truth["video_id"] for truth in truths]
    files = {u["video_id"]: u["thumbnail_url"] for u in lines(args.stream / "uploads.jsonl")}
    whole = [hashes_of(Image.open(args.stream / files[video_id])) for video_id in ids]
    framed = asyncio.run(_framings(args.data, ids))
    trimmed = [each[0] for each in framed]

    for name, hashes in (("whole files", whole), ("bars trimmed", trimmed)):
        distances = _distances(hashes, hashes, "phash")
        for threshold in THRESHOLDS:
            _score(f"pHash {threshold}, {name}", truths, _first_come(ids, distances, threshold))
    with Library(args.data, create=False) as library:
        for tolerance in TOLERANCES:
            hidden = {v.video_id: v.duplicate_of for v in library.replay_verdicts(tolerance)}
            _score(f"tolerance {tolerance}", truths, hidden)

    for name, radius in RADII.items():
        each = [_distances([f[n % len(f)] for f in framed], whole, name) for n in range(3)]
        _hints(f"old {name}, against the trimmed picture", truths, each[0] <= radius)
        _hints(f"old {name}, against every framing", truths, np.min(each, 0) <= radius)


async def _framings(data: Path, ids: Sequence[str]) -> list[list[Hashes]]:
    async with Database.frozen(data / DATABASE) as database:
        media = [await Catalogue(database).media(video_id) for video_id in ids]
    return [framings(each.picture) for each in media if each.picture]


def _distances(a: Sequence[Hashes], b: Sequence[Hashes], name: str) -> NDArray[np.uint8]:
    packed = (b"".join(getattr(hashes, name) for hashes in side) for side in (a, b))
    return all_distances(*(np.frombuffer(side, np.uint8).reshape(-1, 32) for side in packed))


def _first_come(ids: Sequence[str], distances: NDArray[np.uint8], most: int) -> dict[str, str]:
    """The usual recipe: hide an upload behind the nearest earlier one that was kept."""
    kept, hidden = [0], {}
    for row in range(1, len(ids)):
        nearest = kept[distances[row, kept].argmin()]
        if distances[row, nearest] <= most:
            hidden[ids[row]] = ids[nearest]
        else:
            kept.append(row)
    return hidden


def _score(name: str, truths: Truths, hidden: Mapping[str, str | None]) -> None:
    family = {truth["video_id"]: truth["family"] for truth in truths}
    copies = {truth["video_id"] for truth in truths if truth["expect"] == "duplicate"}
    pairs = [(video_id, original) for video_id, original in hidden.items() if original]
    right = sum(v in copies and family[v] == family[original] for v, original in pairs)
    print(f"{name:<26}{right / len(copies):>7.1%} caught{len(pairs) - right:>6} wrongly hidden")


def _hints(name: str, truths: Truths, near: NDArray[np.bool_]) -> None:
    """`near` has a row for each new picture, and a column for each old hash."""
    family, case, expect = (np.array([t[k] for t in truths]) for k in ("family", "case", "expect"))
    akin, first = family[:, None] == family, expect == "visible"
    print(f"{name}: {near.diagonal().mean():.1%} of the same files, ", end="")
    print(f"{(near & akin & first)[~first].any(1).mean():.1%} of re-uploads; strangers linked:")
    for kind in np.unique(case[first]):
        linked = (near & ~akin)[np.ix_(case == kind, case == kind)].any(1)
        print(f"  {kind:<12}{linked.sum():>5} of {len(linked):,}")


if __name__ == "__main__":
    main()
