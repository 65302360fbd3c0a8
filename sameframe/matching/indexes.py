"""FAISS indexes that answer in rows, with ties going to the lower row."""

from array import array
from collections import defaultdict
from collections.abc import Mapping
from itertools import chain, islice

import faiss
import numpy as np
from numpy.typing import NDArray

from sameframe.schemas.fingerprint import CODE_BITS, REGIONS

Bytes = NDArray[np.uint8]
Found = list[tuple[int, int]]  # distance and row, best first

FIRST_BLOCK = 1024  # rows
# Hashes within 3 bits agree on one of four 16-bit parts at least, so lookup is exact to 3 bits.
REGION_TABLES, REGION_KEY_BITS = 4, 16
REMEMBERED_VALUES = 100_000
GONE = 2**32 - 1  # the row of a hash whose picture was removed; FAISS cannot drop it


def _rows(data: bytes, bits: int) -> Bytes:
    return np.frombuffer(data, np.uint8).reshape(-1, bits // 8)


class HashIndex:
    """256-bit values, scanned whole, and so exact at any radius."""

    def __init__(self, saved: Bytes | None = None) -> None:
        empty = saved is None
        self.faiss = (
            faiss.IndexBinaryFlat(CODE_BITS) if empty else faiss.deserialize_index_binary(saved)
        )

    def add(self, value: bytes) -> None:
        self.faiss.add(_rows(value, CODE_BITS))

    def remove(self, rows: NDArray[np.intp]) -> None:
        """Later rows move up."""
        self.faiss.remove_ids(faiss.IDSelectorBatch(rows.astype(np.int64)))

    def nearest(self, value: bytes, radius: int, count: int) -> Found:
        """For several values end to end, each one's nearest."""
        distances, rows = self.faiss.search(_rows(value, CODE_BITS), count)
        return sorted(
            (distance, row)
            for distance, row in zip(distances.ravel().tolist(), rows.ravel().tolist(), strict=True)
            if row >= 0 and distance <= radius
        )

    def oldest(self, value: bytes, radius: int, count: int) -> list[int]:
        """Scans growing blocks and stops early, so that a flood of copies is never listed."""
        rows: list[int] = []
        start, size = 0, FIRST_BLOCK
        while start < self.faiss.ntotal and len(rows) < count:
            distances = self.distances(value, slice(start, start + size))
            rows += (np.flatnonzero(distances <= radius)[:count] + start).tolist()
            start, size = start + size, size * 2
        return rows[:count]

    def distances(self, value: bytes, rows: slice | list[int]) -> NDArray[np.int32]:
        query, total = _rows(value, CODE_BITS), self.faiss.ntotal
        stored = faiss.rev_swig_ptr(self.faiss.xb.data(), total * query.size)
        block = stored.reshape(total, -1)[rows]
        distances = np.empty(len(block), np.int32)
        pointers = map(faiss.swig_ptr, (query, block))
        faiss.hammings(*pointers, 1, len(block), query.size, faiss.swig_ptr(distances))
        return distances


class RegionIndex:
    """64-bit region hashes, found by multi-index lookup. Any region may match any other."""

    def __init__(self, saved: Mapping[str, Bytes]) -> None:
        self.faiss = (
            faiss.deserialize_index_binary(saved["regions"])
            if saved
            else faiss.IndexBinaryMultiHash(64, REGION_TABLES, REGION_KEY_BITS)
        )
        self._rows = array("I", bytes(saved.get("owners", b"")))  # of each hash's first holder
        # A common value is stored once, with a list of its later holders, so that a lookup reads
        # only the first few. Forgetting where a value is costs a copy, and changes no answer.
        self._places: dict[bytes, int] = {}
        self._later = defaultdict[int, "array[int]"](lambda: array("I"))
        for place, row in np.frombuffer(saved.get("later", b""), "<u4").reshape(-1, 2).tolist():
            self._later[place].append(row)

    def arrays(self) -> dict[str, Bytes]:
        later = [(place, row) for place, rows in self._later.items() for row in rows]
        return {
            "regions": faiss.serialize_index_binary(self.faiss),
            "owners": np.array(self._rows, "<u4").view(np.uint8),
            "later": np.array(later, "<u4").ravel().view(np.uint8),
        }

    def add(self, regions: bytes, row: int) -> None:
        if len(self._places) > REMEMBERED_VALUES:
            self._places.clear()
        new = []
        for value in _textured(regions):
            if (place := self._places.setdefault(value, len(self._rows))) < len(self._rows):
                self._later[place].append(row)
            else:
                self._rows.append(row)
                new.append(value)
        if new:
            self.faiss.add(_rows(b"".join(new), 64))

    def remove(self, removed: NDArray[np.intp]) -> None:
        """Later rows move up."""
        for stored in (self._rows, *self._later.values()):
            rows = np.frombuffer(stored, np.uint32)
            earlier = np.searchsorted(removed, rows)
            gone = (rows == GONE) | (removed.take(earlier, mode="clip") == rows)
            rows[:] = np.where(gone, GONE, rows - earlier)

    def nearest(self, regions: bytes, radius: int, count: int) -> Found:
        if not (values := _textured(regions)):
            return []
        _, distances, places = self.faiss.range_search(_rows(b"".join(values), 64), radius + 1)
        best: dict[int, int] = {}
        for distance, place in sorted(zip(map(int, distances), places.tolist(), strict=True)):
            holders = chain([self._rows[place]], self._later.get(place, ()))
            for row in islice((row for row in holders if row != GONE), count):
                best.setdefault(row, distance)
        return sorted((distance, row) for row, distance in best.items())[:count]


def _textured(regions: bytes) -> list[bytes]:
    values = dict.fromkeys(regions[8 * n : 8 * n + 8] for n in range(REGIONS))
    return [value for value in values if any(value)]
