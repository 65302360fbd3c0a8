"""One shard's pictures and frames, as one model described them."""

from collections.abc import Mapping

import faiss
import numpy as np

from sameframe.matching.frame_index import FrameIndex
from sameframe.matching.indexes import Bytes, Found, HashIndex, RegionIndex
from sameframe.matching.layouts import place
from sameframe.matching.shortlists import SHORTLISTS, Shortlist
from sameframe.matching.timeline import Track
from sameframe.schemas.evidence import Hit
from sameframe.schemas.fingerprint import LAYOUT_BYTES, ZOOMS, Fingerprint, Media

HASHES = ("code", "phash", "dhash", "zooms")
ROW = np.dtype(
    [*((name, "<i8") for name in ("seq", "video", "mark", "plain")), ("layout", "u1", LAYOUT_BYTES)]
)

# A pair is worth verifying when its layout score, less a share of its code distance, reaches a
# floor. Each floor keeps over 99% of the re-uploads of its kind. Products on white all look alike,
# and a copy of one that is still on white is close, so theirs is higher.
BITS_PER_POINT, FLOOR = 4, 13
PLAIN_BITS_PER_POINT, PLAIN_FLOOR = 2, 20
ZOOM_FLOOR = -13  # with two bits to a point; keeps 98% of the quarter crops in its list
PLAIN_ZOOM_GAIN = 24  # bits by which a window must be closer than the whole


class Table:
    PARTS = (*HASHES, "regions", "owners", "later", "rows", "frames", "videos")

    def __init__(self, saved: Mapping[str, Bytes] | None = None) -> None:
        saved = saved or {}
        faiss.omp_set_num_threads(1)  # the cores belong to the workers
        self._hashes = {name: HashIndex(saved.get(name)) for name in HASHES}
        self._regions = RegionIndex(saved)
        self._rows = bytearray(saved.get("rows", np.empty(0)).data)
        self._marks = set(np.frombuffer(self._rows, ROW)["mark"].tolist())
        self._frames = FrameIndex(saved)

    def arrays(self) -> dict[str, Bytes]:
        """What the constructor takes back."""
        indexes = self._hashes | {"frames": self._frames.codes}
        return {
            "rows": np.frombuffer(self._rows, np.uint8),
            "videos": np.frombuffer(self._frames.videos, np.uint8),
            **self._regions.arrays(),
            **{name: faiss.serialize_index_binary(index.faiss) for name, index in indexes.items()},
        }

    def remove(self, videos: list[int]) -> None:
        self._frames.remove(videos)
        rows = np.frombuffer(self._rows, ROW)
        gone = np.isin(rows["video"], videos)
        if gone.any():
            self._regions.remove(numbers := np.flatnonzero(gone))
            for name, index in self._hashes.items():
                index.remove(np.flatnonzero(gone.repeat(ZOOMS)) if name == "zooms" else numbers)
            self._marks -= set(rows["mark"][gone].tolist())
            self._rows = bytearray(rows.view(f"V{ROW.itemsize}")[~gone].data)

    def add(self, seq: int, video: int, media: Media) -> None:
        if media.picture:
            self._add_picture(seq, video, media.picture)
        if media.footage:
            self._frames.add(seq, video, _mark(video, media.footage.digest), media.footage)

    def search(self, media: Media) -> tuple[list[Hit], ...]:
        """One shortlist for each of the RULES; empty ones at the end may be left off."""
        shortlists = (
            self._search_picture(media.picture) if media.picture else [[] for _ in SHORTLISTS]
        )
        if media.footage:
            shortlists += self._frames.search(
                Track(media.footage).fresh_codes, media.footage.duration_s
            )
        elif media.picture:
            shortlists += self._frames.search(np.frombuffer(media.picture.code, np.uint8)[None], 0)
        return tuple(shortlists)

    def _add_picture(self, seq: int, video: int, fingerprint: Fingerprint) -> None:
        mark = _mark(video, fingerprint.digest)
        if mark in self._marks:  # the same video, seen again with the same picture
            return
        self._marks.add(mark)
        for name, index in self._hashes.items():
            index.add(getattr(fingerprint, name))
        self._regions.add(fingerprint.regions, len(self._rows) // ROW.itemsize)
        self._rows += (
            np.array([seq, video, mark, fingerprint.is_plain], "<i8").tobytes() + fingerprint.layout
        )

    def _search_picture(self, fingerprint: Fingerprint) -> list[list[Hit]]:
        nearest = self._hashes["code"].nearest(fingerprint.code, *SHORTLISTS[0][1:3])
        found = [nearest, *(self._find(rule, fingerprint, nearest) for rule in SHORTLISTS[1:])]
        numbers = sorted({row for hits in found for _, row in hits})
        if not numbers:
            return [[] for _ in found]
        rows = np.frombuffer(self._rows, ROW)[numbers]
        placements = place(fingerprint.layout, np.ascontiguousarray(rows["layout"]))
        distances = self._hashes["code"].distances(fingerprint.code, numbers).tolist()
        facts = rows[["seq", "video", "plain"]].tolist()
        about = dict(zip(numbers, zip(facts, placements, distances, strict=True), strict=True))

        def hit(rule: Shortlist, rank: int, row: int) -> Hit:
            (seq, video, plain), placement, distance = about[row]
            plain &= fingerprint.is_plain
            if rule.source == "zoom":
                zoomed = not plain or distance - rank >= PLAIN_ZOOM_GAIN
                return Hit(rank, seq, video, zoomed and placement.score - rank / 2 >= ZOOM_FLOOR)
            # A fixed hash seldom hits by chance, so that is promise enough.
            promising = rule.source != "code" or _promising(placement.score, distance, plain)
            return Hit(rank, seq, video, promising)

        lists = zip(SHORTLISTS, found, strict=True)
        return [[hit(rule, rank, row) for rank, row in hits] for rule, hits in lists]

    def _find(self, rule: Shortlist, fingerprint: Fingerprint, nearest: Found) -> Found:
        if rule.source == "region":
            return self._regions.nearest(fingerprint.regions, rule.radius, rule.length)
        if rule.source == "zoom":  # it is a small crop of an earlier picture, or the other way
            within = self._hashes["zooms"].nearest(
                fingerprint.code, rule.radius, rule.length * ZOOMS
            )
            around = self._hashes["code"].nearest(fingerprint.zooms, rule.radius, rule.length)
            both = sorted([*((distance, place // ZOOMS) for distance, place in within), *around])
            return sorted({row: (d, row) for d, row in reversed(both)}.values())[: rule.length]
        index, value = self._hashes[rule.source], getattr(fingerprint, rule.source)
        if not rule.by_age:
            return index.nearest(value, rule.radius, rule.length)
        rows = sorted(row for distance, row in nearest if distance <= rule.radius)
        if len(rows) == SHORTLISTS[0].length:  # else the nearest are all that there is
            rows = index.oldest(value, rule.radius, rule.length)
        return [(0, row) for row in rows[: rule.length]]


def _promising(score: int, distance: int, plain: bool) -> bool:
    if plain:
        return score - distance / PLAIN_BITS_PER_POINT >= PLAIN_FLOOR
    return score - distance / BITS_PER_POINT >= FLOOR


def _mark(video: int, digest: bytes) -> int:
    """Stands for one file of one video."""
    return video ^ int.from_bytes(digest[:7])
