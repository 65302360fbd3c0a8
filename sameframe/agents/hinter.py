"""The resolver's memory of videos that have old hashes and no picture.

It sees every entry in order, so it needs no shards. With no such video, it costs a test an entry.
"""

from weakref import WeakKeyDictionary

from sameframe.matching.old_hashes import HashIndex
from sameframe.schemas.evidence import Hint
from sameframe.schemas.fingerprint import Hashes
from sameframe.schemas.ledger import Entry, Uploaded
from sameframe.schemas.video import Outcome
from sameframe.store.videos import Videos


class Hinter:
    def __init__(self, index: HashIndex, seq: int) -> None:
        self._index, self.seq = index, seq  # the last entry noted

    def hints(self, entry: Entry) -> tuple[Hint, ...]:
        event, picture = entry.event, entry.media and entry.media.picture
        if not (self._index and isinstance(event, Uploaded) and picture):
            return ()
        # One of its own whose picture is back would only meet later rows of its table.
        if (video_id := event.upload.video_id) in self._index:
            return ()
        from sameframe.fingerprint.framings import framings  # slow to import, and seldom needed

        return tuple(self._index.near(framings(picture), video_id))

    def note(self, entry: Entry, outcome: Outcome) -> None:
        self.seq = outcome.seq
        if self._index or (isinstance(entry.event, Uploaded) and entry.event.old):
            for video in outcome.videos:
                if video.since in (None, outcome.seq):  # it was removed, imported or first read
                    self._index.discard(video.verdict.video_id)
                if (video.phash or video.dhash) and not (video.digest or video.footage):
                    self._index.add(video.verdict.video_id, Hashes(video.phash, video.dhash))


_kept = WeakKeyDictionary[Videos, Hinter]()


async def hinter_for(videos: Videos, seq: int) -> Hinter:
    """As of just before that entry: the store's last batch's, if that is where it stopped."""
    if not (hinter := _kept.get(videos)) or hinter.seq != seq - 1:
        hinter = _kept[videos] = Hinter(HashIndex(await videos.hashes.without_pictures()), seq - 1)
    return hinter
