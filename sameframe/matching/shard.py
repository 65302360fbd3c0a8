"""A shard: it sees every ledger entry in order, and keeps its share of the pictures."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

from sameframe.matching.shortlists import reach_at
from sameframe.matching.table import Query, Shortlists, Table
from sameframe.schemas.ledger import Entry, Erased, Uploaded, runs
from sameframe.schemas.upload import video_key


def holds(video_id: str, number: int, count: int) -> bool:
    return count == 1 or video_key(video_id) % count == number


def queries_of(entries: Iterable[Entry]) -> list[Query]:
    """Of those that bring new content."""
    return [
        Query(entry.seq, video_key(event.upload.video_id), event.media, reach_at(entry.pictures))
        for entry in entries
        if isinstance(event := entry.event, Uploaded) and event.media
    ]


class Shard:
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
