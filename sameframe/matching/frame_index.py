"""The frames of one shard's videos, and which videos an upload's frames point to."""

import math
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from sameframe.matching.indexes import Bytes, HashIndex
from sameframe.matching.shortlists import MOST_PARTS, PART, PART_S, WHOLE_BY_AGE, WHOLE_BY_CLOSENESS
from sameframe.matching.timeline import Track
from sameframe.schemas.evidence import Hit
from sameframe.schemas.fingerprint import Footage

VIDEO = np.dtype([("seq", "<i8"), ("video", "<i8"), ("mark", "<i8"), ("end", "<i8")])
SAMPLES_AT_ONCE = 64  # bounds the hits in hand when thousands of videos share an intro


class FrameIndex:
    def __init__(self, saved: Mapping[str, Bytes]) -> None:
        self.codes = HashIndex(saved.get("frames"))
        self.videos = bytearray(saved.get("videos", np.empty(0)).data)
        self._marks = set(np.frombuffer(self.videos, VIDEO)["mark"].tolist())

    def add(self, seq: int, video: int, mark: int, footage: Footage) -> None:
        if mark in self._marks or not footage.keyframes:
            return
        self._marks.add(mark)
        self.codes.add(Track(footage).fresh_codes.tobytes())
        self.videos += np.array([seq, video, mark, self.codes.faiss.ntotal], "<i8").tobytes()

    def remove(self, videos: list[int]) -> None:
        stored = np.frombuffer(self.videos, VIDEO)
        gone, counts = np.isin(stored["video"], videos), np.diff(stored["end"], prepend=0)
        if gone.any():
            self.codes.remove(np.flatnonzero(np.repeat(gone, counts)))
            self._marks -= set(stored["mark"][gone].tolist())
            kept = stored[~gone]
            kept["end"] = counts[~gone].cumsum()
            self.videos = bytearray(kept.data)

    def search(self, codes: Bytes, duration_s: float) -> list[list[Hit]]:
        """Shortlists for the whole of an upload, then one for each part of it.

        A video's votes are the upload's samples that are close to one of its frames. They depend on
        that pair alone, so the lists of different shards can be merged.
        """
        if not (self.videos and len(codes)):
            return []
        chunks = range(0, len(codes), SAMPLES_AT_ONCE)
        votes = [self._votes(codes[start : start + SAMPLES_AT_ONCE], start) for start in chunks]
        samples, voted, distances = np.concatenate(votes, axis=1)
        videos, which, counts = np.unique(voted, return_inverse=True, return_counts=True)
        most = videos[counts * 2 >= len(codes)]
        closeness = np.bincount(which, PART.radius + 1 - distances, len(videos)).astype(int)
        shortlists = [
            self._hits(np.zeros(len(most), int), most, WHOLE_BY_AGE.length),
            self._hits(-closeness, videos, WHOLE_BY_CLOSENESS.length),
        ]
        parts = min(MOST_PARTS, len(codes), math.ceil(duration_s / PART_S))
        for start, end in pairwise(len(codes) * n // parts for n in range(parts + 1) if parts):
            inside = slice(*np.searchsorted(samples, [start, end]))
            videos, counts = np.unique(voted[inside], return_counts=True)
            # Coarse ranks, so that among copies the oldest comes first.
            ranks = (counts * 2 < end - start).astype(int) + (counts < 4)
            kept = counts >= min(2, end - start)
            shortlists.append(self._hits(ranks[kept], videos[kept], PART.length))
        return shortlists

    def _votes(self, codes: Bytes, first: int) -> NDArray[np.intp]:
        """Rows of samples, videos, and the distance from each sample to its video's closest."""
        limits, distances, rows = self.codes.faiss.range_search(codes, PART.radius + 1)
        samples = first + np.repeat(np.arange(len(codes)), np.diff(limits.astype(int)))
        videos = np.searchsorted(np.frombuffer(self.videos, VIDEO)["end"], rows, "right")
        votes = np.array([samples, videos, distances], np.intp)
        votes = votes[:, np.lexsort(votes[::-1])]
        return votes[:, np.diff(votes[:2], prepend=-1).any(0)]

    def _hits(self, ranks: NDArray[np.intp], videos: NDArray[np.intp], length: int) -> list[Hit]:
        best = np.lexsort((videos, ranks))[:length]
        rows = np.frombuffer(self.videos, VIDEO)[videos[best]].tolist()
        ranked = zip(ranks[best].tolist(), rows, strict=True)
        return [Hit(rank, seq, video, promising=True) for rank, (seq, video, *_) in ranked]
