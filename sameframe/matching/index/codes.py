"""256-bit codes in lists around fixed centroids, searched a batch at a time.

Each list is compared with all the queries that probe it in one call to FAISS's Hamming kernel. That
takes 0.4 ns a pair, where FAISS's own inverted index takes 2.4 ns and breaks ties by the order of
its scan. Here ties go to the lower ledger entry, and a query meets lower entries only.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from struct import Struct
from typing import NamedTuple

import faiss
import numpy as np
from numpy.typing import NDArray

from sameframe.matching.distances import CODE_BYTES

Parts = dict[str, bytes | bytearray]
Saved = Callable[[str], bytearray]
Bytes = NDArray[np.uint8]
Numbers = NDArray[np.int64]

# These change speed and memory, and no result. Chosen by judgement, not measured one by one;
# `benchmarks.search` times the search as a whole.
PAIRS_AT_ONCE = 2**17  # their distances stay in a core's own cache
FEWEST_AT_ONCE = 16  # so that a lone query, too, narrows early among many copies
CROWD = 512  # hits for each query, from one list, at which only those that can win are kept
RECENT_MARKS = 20_000  # a set takes ten times the room of a sorted array
SORTED_TO_RECENT = 32  # in a large index, the set may grow until the array is only this much larger

# A hit is one number, so that hits sort by query, then distance, then entry.
SEQ_BITS, DISTANCE_BITS = 40, 9
SEQ_MASK = (1 << SEQ_BITS) - 1

faiss.omp_set_num_threads(1)  # the cores belong to the workers
ROW = Struct("<3q")  # the entry, its video, and a mark that stands for that video's file


class Wanted(NamedTuple):
    """The first `length` entries within a radius: the nearest, or the oldest."""

    radius: int
    length: int
    by_age: bool = False


class Queries(NamedTuple):
    """A batch of codes to search a `CodeIndex` for, with one row for each."""

    codes: Bytes
    owners: Numbers  # codes with one owner share their results
    seqs: Numbers  # each meets entries below its own
    probes: NDArray[np.bool_]  # for each code, the lists to look in


class CodeIndex:
    """Holds codes in lists, and finds those within a Hamming radius of a query."""

    def __init__(self, name: str, lists: int, saved: Saved | None = None) -> None:
        self._name, self.lists = name, lists
        self._codes, self._seqs = (  # entries rise within a list
            [
                saved(f"{name}/{list_id}/{part}") if saved else bytearray()
                for list_id in range(lists)
            ]
            for part in ("codes", "seqs")
        )

    def parts(self) -> Parts:
        return {
            f"{self._name}/{list_id}/{part}": buffer
            for part, buffers in (("codes", self._codes), ("seqs", self._seqs))
            for list_id, buffer in enumerate(buffers)
        }

    def add(self, codes: Bytes, seqs: Numbers, list_ids: Numbers) -> None:
        order = np.argsort(list_ids, kind="stable")
        values, numbers = codes[order].tobytes(), seqs[order].tobytes()
        lists, starts = np.unique(list_ids[order], return_index=True)
        spans = pairwise([*starts.tolist(), len(list_ids)])
        for list_id, (start, end) in zip(lists.tolist(), spans, strict=True):
            self._codes[list_id] += values[start * CODE_BYTES : end * CODE_BYTES]
            self._seqs[list_id] += numbers[start * 8 : end * 8]

    def remove(self, gone: Numbers) -> None:
        """`gone` is in rising order."""
        for list_id in range(self.lists if len(gone) else 0):
            codes, seqs = self.stored(list_id)
            places = np.searchsorted(seqs, gone)
            if len(seqs) and (seqs.take(places, mode="clip") == gone).any():
                kept = ~np.isin(seqs, gone)
                self._codes[list_id] = bytearray(codes[kept].tobytes())
                self._seqs[list_id] = bytearray(seqs[kept].tobytes())

    def stored(self, list_id: int) -> tuple[Bytes, Numbers]:
        """Views, which must be dropped before anything is added."""
        return rows_of(self._codes[list_id]), np.frombuffer(self._seqs[list_id], np.int64)

    def search(self, queries: Queries, wanted: Sequence[Wanted]) -> Numbers:
        """Hits, among them all that are wanted; `winners` picks those."""
        probes = np.ascontiguousarray(queries.probes.T)
        found = [np.empty(0, np.int64)]
        for list_id in np.flatnonzero(probes.any(1)).tolist():
            if self._codes[list_id]:
                found += self._scan(list_id, queries, probes[list_id].nonzero()[0], wanted)
        return np.concatenate(found)

    def within(
        self, list_id: int, asked: Bytes, radii: NDArray[np.int32]
    ) -> Iterator[tuple[Numbers, NDArray[np.int32], Numbers]]:
        """The asking rows, distances and entries of one list's hits, oldest block first.

        `radii` is a column, which the caller may lower between blocks.
        """
        codes, seqs = self.stored(list_id)
        step = max(1, PAIRS_AT_ONCE // max(FEWEST_AT_ONCE, len(asked)))
        for start in range(0, len(codes), step):
            block = codes[start : start + step]
            distances = np.empty((len(asked), len(block)), np.int32)
            pointers = faiss.swig_ptr(asked), faiss.swig_ptr(block)
            faiss.hammings(*pointers, *distances.shape, CODE_BYTES, faiss.swig_ptr(distances))
            places = (distances <= radii).ravel().nonzero()[0]
            rows, columns = np.divmod(places, len(block))
            yield rows, distances.take(places), seqs[start:].take(columns)

    def _scan(
        self, list_id: int, queries: Queries, asking: Numbers, wanted: Sequence[Wanted]
    ) -> list[Numbers]:
        owners, below = queries.owners.take(asking), queries.seqs.take(asking)
        radii = np.full((len(asking), 1), max(want.radius for want in wanted), np.int32)
        found: list[Numbers] = []
        for rows, distances, seqs in self.within(list_id, queries.codes.take(asking, 0), radii):
            if len(rows):
                found.append(packed(owners.take(rows), distances, seqs)[seqs < below.take(rows)])
            if sum(map(len, found)) > CROWD * len(asking):
                kept, radii[:, 0] = _thinned(np.concatenate(found), wanted, owners)
                found = [kept]
        return found


def rows_of(codes: bytes | bytearray) -> Bytes:
    return np.frombuffer(codes, np.uint8).reshape(-1, CODE_BYTES)


def packed(owners: Numbers, distances: NDArray[np.int32], seqs: Numbers) -> Numbers:
    return np.asarray((owners << DISTANCE_BITS | distances) << SEQ_BITS | seqs, np.int64)


def unpacked(hits: Numbers) -> tuple[Numbers, Numbers, Numbers]:
    """Owners, distances and entries."""
    owners, distances = np.divmod(hits >> SEQ_BITS, 1 << DISTANCE_BITS)
    return owners, distances, hits & SEQ_MASK


def winners(hits: Numbers, want: Wanted, repeats: int = 1) -> Numbers:
    """Each owner's wanted hits, in order. An entry may have `repeats`, and counts at its best."""
    hits = hits[hits >> SEQ_BITS & (1 << DISTANCE_BITS) - 1 <= want.radius]
    hits = _first(hits, want.length * repeats, want.by_age)
    if repeats > 1:
        _, best = np.unique(_ageing(hits), return_index=True)
        hits = _first(hits[best], want.length, want.by_age)
    return hits


def _first(hits: Numbers, count: int, by_age: bool) -> Numbers:
    hits = hits[np.argsort(_ageing(hits))] if by_age else np.sort(hits)
    owners = hits >> (SEQ_BITS + DISTANCE_BITS)
    kept = np.ones(len(hits), bool)
    kept[count:] = owners[count:] != owners[:-count]
    return hits[kept]


def _ageing(hits: Numbers) -> Numbers:
    """Without their distances."""
    return hits & ~(((1 << DISTANCE_BITS) - 1) << SEQ_BITS)


def _thinned(hits: Numbers, wanted: Sequence[Wanted], owners: Numbers) -> tuple[Numbers, Numbers]:
    """The winners so far, and how near a later entry must be to join them, for each of `owners`."""
    kept, limits = [], []
    for want in wanted:
        kept.append(best := winners(hits, want))
        their, distances, _ = unpacked(best)
        start, end = (np.searchsorted(their, owners, side) for side in ("left", "right"))
        full = end - start == want.length
        limits.append(np.full(len(owners), want.radius))
        limits[-1][full] = -1 if want.by_age else distances[end[full] - 1]
    return np.unique(np.concatenate(kept)), np.max(limits, axis=0)


class Holdings:
    """Which video each indexed entry belongs to, so that one file is indexed only once."""

    def __init__(self, rows: bytearray) -> None:
        self.rows = rows
        self._sort_marks()

    def add(self, seq: int, video: int, digest: bytes) -> bool:
        """False for a video that is seen again with the same file."""
        mark = video ^ int.from_bytes(digest[:7])
        place = self._marks.searchsorted(mark)
        if mark in self._recent or (place < len(self._marks) and self._marks[place] == mark):
            return False
        self._recent.add(mark)
        self.rows += ROW.pack(seq, video, mark)
        if len(self._recent) > max(RECENT_MARKS, len(self._marks) // SORTED_TO_RECENT):
            self._sort_marks()
        return True

    def remove(self, videos: list[int]) -> Numbers:
        """Returns their entries."""
        table = self.table
        gone = np.isin(table[:, 1], videos)
        if gone.any():
            self.rows = bytearray(table[~gone].data)
            self._sort_marks()
        return np.asarray(table[gone, 0])

    def videos(self, seqs: Numbers) -> Numbers:
        table = self.table
        return np.asarray(table[table[:, 0].searchsorted(seqs), 1])

    @property
    def table(self) -> NDArray[np.int64]:
        return np.frombuffer(self.rows, np.int64).reshape(-1, 3)

    def _sort_marks(self) -> None:
        self._marks, self._recent = np.sort(self.table[:, 2]), set[int]()
