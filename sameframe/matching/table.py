"""One shard's pictures and frames, as one model described them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sameframe.matching.code_index import rows_of
from sameframe.matching.frame_index import FrameIndex
from sameframe.matching.parts import Parts, Saved
from sameframe.matching.picture_index import Numbered, PictureIndex
from sameframe.matching.shortlists import SHORTLISTS, Reach
from sameframe.matching.timeline import Track
from sameframe.schemas.evidence import Hit
from sameframe.schemas.fingerprint import Media

Shortlists = list[list[Hit]]  # one for each of the RULES; empty ones at the end may be left off


class Query(NamedTuple):
    """Content to index, or to search for among the entries before its own."""

    seq: int
    video: int
    media: Media
    reach: Reach


class Table:
    def __init__(self, centroids: Callable[[], bytes], saved: Saved | None = None) -> None:
        self._pictures, self._frames = PictureIndex(centroids, saved), FrameIndex(saved)

    def parts(self) -> Parts:
        """What the constructor takes back."""
        return self._pictures.parts() | self._frames.parts()

    def add(self, queries: Sequence[Query]) -> None:
        self._pictures.add(_pictures(queries))
        for seq, video, media, _ in queries:
            if media.footage:
                self._frames.add(seq, video, media.footage)

    def remove(self, videos: list[int]) -> None:
        self._pictures.remove(videos)
        self._frames.remove(videos)

    def search(self, queries: Sequence[Query]) -> dict[int, Shortlists]:
        pictures = _pictures(queries)
        found = dict(zip((p.seq for p in pictures), self._pictures.search(pictures), strict=True))
        for seq, _, media, _ in queries:
            found.setdefault(seq, [[] for _ in SHORTLISTS]).extend(self._search_frames(media, seq))
        return found

    def _search_frames(self, media: Media, seq: int) -> Shortlists:
        if footage := media.footage:
            return self._frames.search(Track(footage).fresh_codes, footage.duration_s, seq)
        return self._frames.search(rows_of(media.picture.code), 0, seq) if media.picture else []


def _pictures(queries: Sequence[Query]) -> list[Numbered]:
    return [Numbered(q.seq, q.video, q.media.picture, q.reach) for q in queries if q.media.picture]
