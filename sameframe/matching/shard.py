"""A shard: it sees every ledger entry in order, and keeps its share of the pictures."""

from collections import defaultdict

from sameframe.matching.table import Table
from sameframe.schemas.evidence import Hit
from sameframe.schemas.fingerprint import Media
from sameframe.schemas.ledger import Act, Entry, Fingerprinted
from sameframe.schemas.upload import video_key


class Shard:
    def __init__(self, number: int = 0, count: int = 1) -> None:
        self.number, self.count = number, count
        self.seq = 0  # the last entry applied
        self.tables = defaultdict[str, Table](Table)  # by model, whose codes are never mixed

    def holds(self, video_id: str) -> bool:
        return video_key(video_id) % self.count == self.number

    def search(self, media: Media) -> tuple[list[Hit], ...]:
        return self.tables[media.model].search(media)

    def apply(self, entry: Entry) -> None:
        if entry.seq != self.seq + 1:
            raise ValueError(
                f"shard {self.number} is at entry {self.seq}, and was given {entry.seq}"
            )
        self.seq, event = entry.seq, entry.event
        if isinstance(event, Fingerprinted) and self.holds(event.upload.video_id):
            table = self.tables[event.media.model]
            table.add(entry.seq, video_key(event.upload.video_id), event.media)
        elif isinstance(event, Act) and event.action == "remove":
            for table in self.tables.values():
                table.remove([*map(video_key, event.video_ids)])
