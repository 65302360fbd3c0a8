"""The pictures of one shard, and the shortlists that an upload's codes draw from them."""

from collections.abc import Callable, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sameframe.matching.distances import CODE_BYTES
from sameframe.matching.index.codes import (
    Bytes,
    CodeIndex,
    Holdings,
    Numbers,
    Parts,
    Queries,
    Saved,
    Wanted,
    rows_of,
    unpacked,
    winners,
)
from sameframe.matching.index.shortlists import (
    BY_CODE,
    BY_ZOOM,
    SHORTLISTS,
    SearchParams,
    Shortlist,
    search_params,
)
from sameframe.schemas.evidence import Hit
from sameframe.schemas.fingerprint import CODE_BITS, LISTS, ZOOMS, Fingerprint

# Chosen by judgement, not measured. It changes no result.
SORTED_AT_ONCE = 16_384  # codes; their nearness to every list takes 16 MB


class Numbered(NamedTuple):
    """A picture to index or search for, with its ledger entry and its video's key."""

    seq: int
    video: int
    picture: Fingerprint
    params: SearchParams


class PictureIndex:
    """Finds the earlier pictures whose codes or zooms are close to an upload's.

    While every search is exact, all codes are in one list, which is the quickest to scan.
    """

    def __init__(self, centroids: Callable[[], bytes], saved: Saved | None = None) -> None:
        self._read_centroids = centroids
        self._centroids = bytes(saved("centroids")) if saved else b""
        self._directions = _as_matrix(self._centroids)
        self._holdings = Holdings(saved("pictures") if saved else bytearray())
        self._codes, self._zooms = _indexes(LISTS if self._centroids else 1, saved)

    def parts(self) -> Parts:
        own: Parts = {"centroids": self._centroids, "pictures": self._holdings.rows}
        return own | self._codes.parts() | self._zooms.parts()

    def add(self, pictures: Sequence[Numbered]) -> None:
        if new := [p for p in pictures if self._holdings.add(p.seq, p.video, p.picture.digest)]:
            self._sort_into_lists_for(new[-1].params)
            seqs, codes, zooms, zoomed = _arrays(new)
            self._codes.add(codes, seqs, self._list_ids(codes))
            self._zooms.add(zooms, seqs[zoomed], self._list_ids(zooms))

    def remove(self, videos: list[int]) -> None:
        self._codes.remove(gone := self._holdings.remove(videos))
        self._zooms.remove(gone)

    def search(self, pictures: Sequence[Numbered]) -> list[list[list[Hit]]]:
        """Each picture's SHORTLISTS, from the entries before its own. None is promising yet."""
        found: list[list[list[Hit]]] = []
        for params, run in groupby(pictures, lambda each: each.params):
            self._sort_into_lists_for(params)
            found += self._search(*_arrays([*run]), params)
        return found

    def _search(
        self, seqs: Numbers, codes: Bytes, zooms: Bytes, zoomed: Numbers, params: SearchParams
    ) -> list[list[list[Hit]]]:
        def wanted(shortlist: Shortlist, times: int = 1) -> Wanted:
            radius = shortlist.radius if shortlist.by_age else shortlist.radius - params.narrower
            return Wanted(radius, shortlist.length * times, shortlist.by_age)

        def queries(asked: Bytes, owners: Numbers, lists: int) -> Queries:
            return Queries(asked, owners, seqs[owners], self._probes(asked, lists))

        rows, by_code = np.arange(len(seqs)), [*map(wanted, BY_CODE)]
        alike = self._codes.search(queries(codes, rows, params.code_lists), by_code)
        # It is a small crop of an earlier picture, or the other way.
        by_zoom, lists = [wanted(BY_ZOOM, ZOOMS)], params.zoom_lists
        within = self._zooms.search(queries(codes, rows, lists), by_zoom)
        around = self._codes.search(queries(zooms, zoomed, lists), by_zoom)
        best = [winners(alike, want) for want in by_code]
        best.append(winners(np.concatenate([within, around]), wanted(BY_ZOOM), 2 * ZOOMS))
        each = (
            self._listed(h, shortlist, len(seqs))
            for h, shortlist in zip(best, SHORTLISTS, strict=True)
        )
        return [[*shortlists] for shortlists in zip(*each, strict=True)]

    def _listed(self, best: Numbers, shortlist: Shortlist, count: int) -> list[list[Hit]]:
        owners, distances, seqs = unpacked(best)
        rows = np.stack([distances, seqs, self._holdings.videos(seqs)], 1).tolist()
        hits = [
            Hit(0 if shortlist.by_age else bits, seq, video, bits=bits) for bits, seq, video in rows
        ]
        edges = owners.searchsorted(np.arange(count + 1)).tolist()
        return [hits[start:end] for start, end in pairwise(edges)]

    def _sort_into_lists_for(self, params: SearchParams) -> None:
        if self._centroids or params == search_params(0):
            return
        self._centroids = self._read_centroids()
        self._directions = _as_matrix(self._centroids)
        whole = self._codes.stored(0), self._zooms.stored(0)
        self._codes, self._zooms = _indexes(LISTS)
        for index, (codes, seqs) in zip((self._codes, self._zooms), whole, strict=True):
            for start in range(0, len(seqs), SORTED_AT_ONCE):
                some = codes[start : start + SORTED_AT_ONCE]
                index.add(some, seqs[start : start + SORTED_AT_ONCE], self._list_ids(some))

    def _nearness(self, codes: Bytes) -> NDArray[np.float32]:
        """To each list. The sums are whole numbers, so no machine or batch rounds them apart."""
        return (np.unpackbits(codes, axis=1).astype(np.float32) * 2 - 1) @ self._directions

    def _list_ids(self, codes: Bytes) -> Numbers:
        if not self._centroids:
            return np.zeros(len(codes), np.int64)
        return np.asarray(self._nearness(codes).argmax(1), np.int64)

    def _probes(self, codes: Bytes, count: int) -> NDArray[np.bool_]:
        if not self._centroids or count == LISTS:
            return np.ones((len(codes), self._codes.lists), bool)
        nearness = self._nearness(codes)
        return nearness >= np.partition(nearness, -count)[:, -count, None]


def _indexes(lists: int, saved: Saved | None = None) -> tuple[CodeIndex, CodeIndex]:
    return CodeIndex("codes", lists, saved), CodeIndex("zooms", lists, saved)


def _as_matrix(centroids: bytes) -> NDArray[np.float32]:
    return np.frombuffer(centroids, np.int8).reshape(-1, CODE_BITS).T.astype(np.float32)


def _arrays(pictures: Sequence[Numbered]) -> tuple[Numbers, Bytes, Bytes, Numbers]:
    """Entries, codes, zooms, and the row of the picture that each zoom is of."""
    counts = [len(each.picture.zooms) // CODE_BYTES for each in pictures]
    return (
        np.array([each.seq for each in pictures], np.int64),
        rows_of(b"".join([each.picture.code for each in pictures])),
        rows_of(b"".join([each.picture.zooms for each in pictures])),
        np.arange(len(pictures)).repeat(counts),
    )
