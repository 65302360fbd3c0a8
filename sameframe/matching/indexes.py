"""FAISS indexes that answer in rows, with ties going to the lower row."""

from collections import Counter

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

    def nearest(self, value: bytes, radius: int, count: int) -> Found:
        distances, rows = self.faiss.search(_rows(value, CODE_BITS), count)
        return sorted(
            (distance, row)
            for distance, row in zip(distances[0].tolist(), rows[0].tolist(), strict=True)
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

    def __init__(self, holders: int, saved: Bytes | None = None, rows: bytes = b"") -> None:
        self.faiss = (
            faiss.IndexBinaryMultiHash(64, REGION_TABLES, REGION_KEY_BITS)
            if saved is None
            else faiss.deserialize_index_binary(saved)
        )
        self.rows = bytearray(rows)  # the picture's row for each hash, as 32-bit numbers
        self._holders = holders
        self._seen = Counter[bytes]()

    def add(self, regions: bytes, row: int) -> None:
        # A shortlist can never reach past a value's first few holders, so a common value is not
        # stored again. Forgetting the counts costs a few more copies, and changes no answer.
        if len(self._seen) > REMEMBERED_VALUES:
            self._seen.clear()
        values = [value for value in _textured(regions) if self._seen[value] < self._holders]
        if values:
            self._seen.update(values)
            self.faiss.add(_rows(b"".join(values), 64))
            self.rows += row.to_bytes(4, "little") * len(values)

    def nearest(self, regions: bytes, radius: int, count: int) -> Found:
        if not (values := _textured(regions)):
            return []
        _, distances, places = self.faiss.range_search(_rows(b"".join(values), 64), radius + 1)
        rows = np.frombuffer(self.rows, "<u4")[places]
        best: dict[int, int] = {}
        for place in np.lexsort((rows, distances)):
            best.setdefault(int(rows[place]), int(distances[place]))
            if len(best) == count:
                break
        return [(distance, row) for row, distance in best.items()]


def _textured(regions: bytes) -> list[bytes]:
    values = dict.fromkeys(regions[8 * n : 8 * n + 8] for n in range(REGIONS))
    return [value for value in values if any(value)]
