"""What people run instead: a fixed hash, a flat FAISS index and eight threads. Nothing is stored.

recipe  imagehash's 256-bit pHash and dHash, matched on pHash within 12 bits. Ten frames stand for
        a video, and half of them must match.
pdq     PDQ in its eight orientations, within 31 bits. A video follows vPDQ: a frame a second, of
        which 80% must match.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path
from urllib.request import urlopen

import faiss
import numpy as np
from numpy.typing import NDArray
from PIL import Image

Codes = NDArray[np.uint8]  # a row for each orientation; the first is the one that is kept

THREADS = 8
BUSY_LEVELS = 16  # a line that varies less than this is part of a bar
LOWEST_QUALITY = 50


class Recipe:
    radius, share = 12, 0.5

    def codes(self, picture: Image.Image) -> Codes:
        import imagehash

        both = [each(picture, 16).hash.ravel() for each in (imagehash.phash, imagehash.dhash)]
        return np.packbits(both[:1], axis=1)

    def moments(self, duration_s: float) -> list[float]:
        return [duration_s * (n + 0.5) / 10 for n in range(10)]


class Pdq:
    radius, share = 31, 0.8

    def codes(self, picture: Image.Image) -> Codes:
        import pdqhash

        bits, quality = pdqhash.compute_dihedral(np.asarray(picture.convert("RGB")))
        codes = np.packbits(np.array(bits, bool), axis=1)
        return codes if quality >= LOWEST_QUALITY else codes[:0]

    def moments(self, duration_s: float) -> list[float]:
        return [*range(int(duration_s) + 1)]


PEERS: dict[str, Recipe | Pdq] = {"recipe": Recipe(), "pdq": Pdq()}


def trimmed(picture: Image.Image) -> Image.Image:
    grey = np.asarray(picture.convert("L"))
    busy = np.outer(grey.std(1) > BUSY_LEVELS, grey.std(0) > BUSY_LEVELS)
    inner = picture.crop(Image.fromarray(busy).getbbox())
    return inner if inner.width * inner.height > grey.size / 10 else picture


def pictures(peer: Recipe | Pdq, upload: dict[str, str], folder: Path) -> Iterator[Image.Image]:
    if video := upload.get("video_url"):
        import av

        with av.open(str(folder / video)) as file:
            due = peer.moments((file.duration or 0) / av.time_base)[::-1]
            for frame in file.decode(video=0):
                if due and (frame.time or 0) >= due[-1]:
                    due.pop()
                    yield Image.fromarray(frame.to_ndarray(format="rgb24"))
    elif "://" in (address := upload["thumbnail_url"]):
        with urlopen(address) as response:
            yield Image.open(BytesIO(response.read()))
    else:
        yield Image.open(folder / address)


def judge(peer: Recipe | Pdq, file: Path, catalogue: int) -> Iterator[dict[str, str | None]]:
    def hashed(upload: dict[str, str]) -> list[Codes]:
        each = (peer.codes(trimmed(picture)) for picture in pictures(peer, upload, file.parent))
        return [codes for codes in each if len(codes)]

    faiss.omp_set_num_threads(1)
    index, kept = faiss.IndexBinaryFlat(256), [""] * catalogue
    index.add(np.frombuffer(np.random.default_rng(0).bytes(32 * catalogue), "32u1"))
    uploads = [*map(json.loads, file.read_text().splitlines())]
    with ThreadPoolExecutor(THREADS) as threads:
        for upload, frames in zip(uploads, threads.map(hashed, uploads), strict=True):
            near = (index.range_search(codes, peer.radius + 1)[2] for codes in frames)
            votes = Counter(other for rows in near for other in {kept[row] for row in rows})
            original = max(votes, key=votes.__getitem__, default=None)
            if not original or votes[original] < peer.share * len(frames):
                original = None
                for codes in frames:
                    index.add(codes[:1])
                    kept.append(upload["video_id"])
            status = "duplicate" if original else "unique"
            yield {"video_id": upload["video_id"], "status": status, "duplicate_of": original}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("uploads", type=Path)
    parser.add_argument("--catalogue", type=int, default=0, help="random hashes held at the start")
    args = parser.parse_args()
    for verdict in judge(PEERS[args.peer], args.uploads, args.catalogue):
        print(json.dumps(verdict))
