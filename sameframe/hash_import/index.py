"""Videos that are known only by the hashes in an imported table, and the search among them.

The resolver sees every entry in order, so this index needs no shards.
"""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from sameframe.matching.decide.imported_hashes import MOST_HASH_MATCHES, RADII, closest, hash_match
from sameframe.schemas.evidence import HashMatch
from sameframe.schemas.fingerprint import CODE_BITS, Hashes
from sameframe.schemas.ledger import Entry, Uploaded
from sameframe.schemas.video import Outcome
from sameframe.store.videos import Videos


class HashIndex:
    """Its answers depend only on what it holds, and on the order in which equal hashes came."""

    def __init__(self, videos: Iterable[tuple[str, Hashes]] = ()) -> None:
        self._held: dict[str, Hashes] = {}
        self._holders: dict[Hashes, dict[str, None]] = {}  # so that 10,000 blanks cost as one
        self._indexes: dict[str, tuple[Any, list[Hashes]]] = {}
        for video_id, hashes in videos:
            self.add(video_id, hashes)

    def __len__(self) -> int:
        return len(self._held)

    def __contains__(self, video_id: str) -> bool:
        return video_id in self._held

    def add(self, video_id: str, hashes: Hashes) -> None:
        """A video keeps the first that it was given."""
        if video_id in self._held:
            return
        if hashes not in self._holders:
            for name in RADII:
                if bits := getattr(hashes, name):
                    index, rows = self._index(name)
                    index.add(np.frombuffer(bits, np.uint8)[None])
                    rows.append(hashes)
        self._held[video_id] = hashes
        self._holders.setdefault(hashes, {})[video_id] = None

    def discard(self, video_id: str) -> None:
        if hashes := self._held.pop(video_id, None):
            del self._holders[hashes][video_id]

    def near(self, framings: Sequence[Hashes], own_id: str) -> list[HashMatch]:
        """The videos that are closest to any of one picture's framings."""
        found: list[HashMatch] = []
        for own in framings:
            for hashes in self._within(own):
                others = (video_id for video_id in self._holders[hashes] if video_id != own_id)
                found += [hash_match(v, own, hashes) for v in islice(others, MOST_HASH_MATCHES)]
        return closest(found)

    def _within(self, own: Hashes) -> set[Hashes]:
        found = set[Hashes]()
        for name, (index, rows) in self._indexes.items():
            if bits := getattr(own, name):
                query = np.frombuffer(bits, np.uint8)[None]
                near = (rows[n] for n in index.range_search(query, RADII[name] + 1)[2].tolist())
                found.update(h for h in near if name == "phash" or not (own.phash and h.phash))
        return found

    def _index(self, name: str) -> tuple[Any, list[Hashes]]:
        if name not in self._indexes:
            import faiss  # slow to import, and most libraries have no old hashes

            faiss.omp_set_num_threads(1)
            self._indexes[name] = faiss.IndexBinaryFlat(CODE_BITS), []
        return self._indexes[name]


class ImportedHashSearch:
    """Finds, for each new upload, the videos without pictures whose hashes are close."""

    def __init__(self, index: HashIndex, seq: int) -> None:
        self._index, self.seq = index, seq  # the last entry noted

    def matches(self, entry: Entry) -> tuple[HashMatch, ...]:
        event, picture = entry.event, entry.media and entry.media.picture
        if not (self._index and isinstance(event, Uploaded) and picture):
            return ()
        # One of its own whose picture is back would only meet later rows of its table.
        if (video_id := event.upload.video_id) in self._index:
            return ()
        from sameframe.hash_import.framings import framings  # slow to import, and seldom needed

        return tuple(self._index.near(framings(picture), video_id))

    def note(self, entry: Entry, outcome: Outcome) -> None:
        self.seq = outcome.seq
        if self._index or (isinstance(entry.event, Uploaded) and entry.event.old):
            for video in outcome.videos:
                if video.since in (None, outcome.seq):  # it was removed, imported or first read
                    self._index.discard(video.verdict.video_id)
                if (video.phash or video.dhash) and not (video.digest or video.footage):
                    self._index.add(video.verdict.video_id, Hashes(video.phash, video.dhash))


_kept = WeakKeyDictionary[Videos, ImportedHashSearch]()


async def hash_search_for(videos: Videos, seq: int) -> ImportedHashSearch:
    """As of just before that entry: the store's last batch's, if that is where it stopped."""
    if not (hash_search := _kept.get(videos)) or hash_search.seq != seq - 1:
        hash_search = _kept[videos] = ImportedHashSearch(
            HashIndex(await videos.hashes.without_pictures()), seq - 1
        )
    return hash_search
