"""The frames of one shard's videos, and which videos an upload's frames point to."""

import math
from itertools import pairwise

import numpy as np

from sameframe.matching.index.codes import Bytes, CodeIndex, Holdings, Numbers, Parts, Saved
from sameframe.matching.index.shortlists import (
    MOST_PARTS,
    PART,
    PART_S,
    WHOLE_BY_AGE,
    WHOLE_BY_CLOSENESS,
)
from sameframe.matching.verify.timeline import Track
from sameframe.schemas.evidence import Hit
from sameframe.schemas.fingerprint import Footage

# Chosen by judgement, not measured.
SAMPLES_AT_ONCE = 64  # bounds the hits in hand when thousands of videos share an intro
FEWEST_VOTES = 2  # for a video to be in the shortlist of a part
FIRM_VOTES = 4  # with fewer, it ranks lower there


class FrameIndex:
    """The frames of one shard's videos. They are all in one list, so a search is exact."""

    def __init__(self, saved: Saved | None) -> None:
        self._holdings = Holdings(saved("videos") if saved else bytearray())
        self._codes = CodeIndex("frames", 1, saved)

    def parts(self) -> Parts:
        return {"videos": self._holdings.rows, **self._codes.parts()}

    def add(self, seq: int, video: int, footage: Footage) -> None:
        if footage.keyframes and self._holdings.add(seq, video, footage.digest):
            codes = Track(footage).fresh_codes
            self._codes.add(codes, np.full(len(codes), seq), np.zeros(len(codes), np.int64))

    def remove(self, videos: list[int]) -> None:
        self._codes.remove(self._holdings.remove(videos))

    def search(self, codes: Bytes, duration_s: float, below: int) -> list[list[Hit]]:
        """Shortlists of the entries `below`: for the whole of an upload, then for each part of it.

        A video's votes are the upload's samples that are close to one of its frames. They depend on
        that pair alone, so the lists of different shards can be merged.
        """
        if not (self._holdings.rows and len(codes)):
            return []
        chunks = range(0, len(codes), SAMPLES_AT_ONCE)
        votes = [self._votes(codes[start : start + SAMPLES_AT_ONCE], start) for start in chunks]
        every = np.concatenate(votes, axis=1)
        samples, voted, distances = every[:, every[1] < below]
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
            ranks = (counts * 2 < end - start).astype(int) + (counts < FIRM_VOTES)
            kept = counts >= min(FEWEST_VOTES, end - start)
            shortlists.append(self._hits(ranks[kept], videos[kept], PART.length))
        return shortlists

    def _votes(self, codes: Bytes, first: int) -> Numbers:
        """Rows of samples, entries, and the distance from each sample to that video's closest."""
        blocks = self._codes.within(0, codes, np.full((1, 1), PART.radius, np.int32))
        samples, distances, seqs = np.concatenate([*blocks], axis=1)
        votes = np.array([first + samples, seqs, distances])
        votes = votes[:, np.lexsort(votes[::-1])]
        return votes[:, np.diff(votes[:2], prepend=-1).any(0)]

    def _hits(self, ranks: Numbers, seqs: Numbers, length: int) -> list[Hit]:
        best = np.lexsort((seqs, ranks))[:length]
        rows = np.stack([ranks[best], seqs[best], self._holdings.videos(seqs[best])], 1).tolist()
        return [Hit(rank, seq, video, promising_to=length) for rank, seq, video in rows]
