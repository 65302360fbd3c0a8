"""A shard: it sees every ledger entry in order, and indexes its share of the content."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from sameframe.matching.index.codes import Parts, Saved, rows_of
from sameframe.matching.index.frames import FrameIndex
from sameframe.matching.index.pictures import Numbered, PictureIndex
from sameframe.matching.index.shortlists import SHORTLISTS, SearchParams, search_params
from sameframe.matching.verify.timeline import Track
from sameframe.schemas.evidence import Hit
from sameframe.schemas.fingerprint import Media
from sameframe.schemas.ledger import Entry, Erased, Uploaded, runs
from sameframe.schemas.upload import video_key

Shortlists = list[
    list[Hit]
]  # one for each of ALL_SHORTLISTS; empty ones at the end may be left off


class Query(NamedTuple):
    """Content to index, or to search for among the entries before its own."""

    seq: int
    video: int
    media: Media
    params: SearchParams


class Table:
    """The picture and frame indexes for the codes of one model."""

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
    return [Numbered(q.seq, q.video, q.media.picture, q.params) for q in queries if q.media.picture]


def holds(video_id: str, number: int, count: int) -> bool:
    return count == 1 or video_key(video_id) % count == number


def queries_of(entries: Iterable[Entry]) -> list[Query]:
    """Of those that bring new content."""
    return [
        Query(
            entry.seq, video_key(event.upload.video_id), event.media, search_params(entry.pictures)
        )
        for entry in entries
        if isinstance(event := entry.event, Uploaded) and event.media
    ]


class Shard:
    """Indexes one share of the library's videos, and searches it for every upload."""

    def __init__(self, centroids: Callable[[], bytes], number: int = 0, count: int = 1) -> None:
        self.centroids, self.number, self.count = centroids, number, count
        self.seq = 0  # the last entry applied
        self.pictures = 0  # in the whole library then
        self.tables: dict[str, Table] = {}  # by model, whose codes are never mixed

    def apply(self, entries: Sequence[Entry]) -> None:
        """Brings the indexes up to those entries. Other shards' content may be left out of them."""
        for run in runs(entries):
            self.drop(run[0].drops)
            held = (q for q in queries_of(run) if q.video % self.count == self.number)
            for table, queries in self._by_table(held):
                table.add(queries)
            counted = (e.pictures for e in reversed(run) if not isinstance(e.event, Erased))
            self.seq, self.pictures = run[-1].seq, next(counted, self.pictures)

    def drop(self, video_ids: Sequence[str]) -> None:
        for table in self.tables.values() if video_ids else ():
            table.remove([*map(video_key, video_ids)])

    def search(self, queries: Sequence[Query]) -> dict[int, Shortlists]:
        """What each finds among the entries before its own."""
        found: dict[int, Shortlists] = {}
        for table, some in self._by_table(queries):
            found |= table.search(some)
        return found

    def _by_table(self, queries: Iterable[Query]) -> Iterator[tuple[Table, list[Query]]]:
        for model, run in groupby(queries, lambda query: query.media.model):
            if model not in self.tables:
                self.tables[model] = Table(self.centroids)
            yield self.tables[model], [*run]
