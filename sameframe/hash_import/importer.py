"""Moving over from a home-made imagehash table.

1. Rows with a thumbnail are ingested as usual.
2. The rest get a ledger entry with their old hashes, and with what the table says they are like.
3. The table's decisions are set beside our verdicts, and on request become corrections.
"""

import hashlib
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, Iterable, Iterator, Mapping
from contextlib import aclosing
from itertools import islice
from typing import Literal, cast

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sameframe.agents.fingerprinter import upload_key
from sameframe.api.library import AsyncLibrary
from sameframe.hash_import.framings import framings
from sameframe.hash_import.index import HashIndex
from sameframe.hash_import.table import GONE, OldRow
from sameframe.matching.decide.clusters import root
from sameframe.matching.decide.imported_hashes import closest, hash_match
from sameframe.schemas.causes import FailureCause
from sameframe.schemas.errors import InputError
from sameframe.schemas.fingerprint import Hashes
from sameframe.schemas.ledger import Failed, Imported, new_act
from sameframe.schemas.paging import pages
from sameframe.schemas.upload import Upload
from sameframe.schemas.verdict import Verdict
from sameframe.schemas.video import Video
from sameframe.store.cards import Catalogue
from sameframe.streams.backend import current_folder, submit_change

Kind = Literal["only_theirs", "unverified", "only_ours", "other_original", "unknown_original"]

NO_ORIGINAL = ("0", "-1", "False", "false", "FALSE")  # unless a row has that id
PAGE = 2000
SAMPLE = 200  # thumbnails whose old hashes are checked against them
NO_HASHES = Hashes(None, None)


class Difference(Struct, frozen=True):
    """A video on which the imported table and our verdict disagree."""

    difference: Kind
    their_duplicate_of: str | None
    verdict: Verdict


class Decisions:
    """Which videos the imported table calls copies of which."""

    def __init__(self, said: Mapping[str, str | None], row_ids: Mapping[str, str]) -> None:
        """`said` has each video's `duplicate_of` cell, and `row_ids` each row's video."""
        self.originals: dict[str, str] = {}
        for video_id, cell in said.items():
            if cell and (original := _named(cell, said, row_ids)) not in (None, video_id):
                self.originals[video_id] = str(original)
        self._ends: dict[str, tuple[str, int]] = {}

    def end_of(self, video_id: str) -> tuple[str, int]:
        """Where its chain of `duplicate_of` ends, or closes on itself; and in how many steps."""
        chain: dict[str, None] = {}
        while video_id in self.originals and video_id not in self._ends and video_id not in chain:
            chain[video_id], video_id = None, self.originals[video_id]
        end, steps = self._ends.get(video_id, (video_id, 0))
        for link in reversed(chain):
            self._ends[link] = end, (steps := steps + 1)
        return end, steps

    def difference(self, video: Video, theirs: Video | None) -> Kind | None:
        """`theirs` is the video that the table says it copies. Which is the original may differ."""
        own_id, ours = video.verdict.video_id, video.verdict.duplicate_of
        if theirs and root(theirs) == root(video):
            return None
        if ours and self.end_of(ours)[0] == self.end_of(own_id)[0]:
            return None
        if own_id not in self.originals:
            return "only_ours" if ours else None
        if not (theirs and theirs.since):
            return "unknown_original"
        if ours:
            return "other_original"
        return "only_theirs" if is_read(video) and is_read(theirs) else "unverified"


def is_read(video: Video | None) -> bool:
    return bool(video and (video.digest or video.footage))


def _failure(row: OldRow, video: Video | None) -> tuple[FailureCause, str]:
    """Why a row has no picture, as a code and in words."""
    if row.upload.thumbnail_url != GONE and video and video.failure:
        return cast(FailureCause, video.verdict.cause), video.failure
    return "not_found", "the imported table names no thumbnail"


def _named(cell: str, videos: Mapping[str, object], row_ids: Mapping[str, str]) -> str | None:
    whole = cell.removesuffix(".0")  # pandas makes floats of whole numbers with gaps
    for name in (cell, whole):
        if name in videos or name in row_ids:
            return name if name in videos else row_ids[name]
    return None if whole in NO_ORIGINAL else cell


class Importer:
    """Brings a table into an open library. Call `read`, then `keep_hashes`, then the rest."""

    def __init__(self, library: AsyncLibrary) -> None:
        self._library = library

    async def read(self, rows: Iterable[OldRow]) -> AsyncGenerator[Verdict, None]:  # 1
        self._hashes: dict[str, Hashes] = {}  # of every row
        self._failures: dict[str, tuple[FailureCause, str]] = {}
        self._gone: dict[str, OldRow] = {}
        said, row_ids, waiting = dict[str, str | None](), dict[str, str](), deque[OldRow]()

        def uploads() -> Iterator[Upload]:
            for row in rows:
                video_id = row.upload.video_id
                if row.hashes != NO_HASHES or video_id not in self._hashes:
                    self._hashes[video_id] = row.hashes
                said[video_id] = row.duplicate_of or said.get(video_id)
                if row.row_id:
                    row_ids[row.row_id] = video_id
                if row.upload.thumbnail_url == GONE:
                    self._gone[video_id] = row
                else:
                    waiting.append(row)
                    yield row.upload

        async with aclosing(self._library.ingest(uploads())) as verdicts:
            async for verdict in verdicts:
                row = waiting.popleft()
                if verdict.status == "failed":
                    self._gone[verdict.video_id] = row
                yield verdict
        self._decisions = Decisions(said, row_ids)
        self._folder = await current_folder(self._library.backend)

    async def keep_hashes(self) -> list[InputError]:  # 2
        """Gives the faults of hashes that were needed, and could not be read."""
        videos, gone = self._folder.videos, list[str]()
        for page in pages([*self._gone], PAGE):
            found = await videos.get(page)
            for video_id in page:
                if not is_read(video := found.get(video_id)):
                    gone.append(video_id)
                    self._failures[video_id] = _failure(self._gone[video_id], video)
        if not gone:
            return []
        # The table's own hashes are all made one way, so they compare best with each other.
        waiting = {*gone}
        table = HashIndex(row for row in self._hashes.items() if row[0] not in waiting)
        library = HashIndex(
            row for row in await videos.hashes.every() if row[0] not in self._hashes
        )
        gone.sort(key=lambda video_id: self._decisions.end_of(video_id)[1])  # originals first
        copies = defaultdict[str, list[str]](list)
        for copy, original in self._decisions.originals.items():
            if original in waiting and copy not in waiting:
                copies[original].append(copy)
        for page in pages(gone, PAGE):
            await self._library.backend.submit(
                [self._entry(v, copies[v], table, library) for v in page]
            )
        return [fault for video_id in gone if (fault := self._gone[video_id].fault)]

    async def counts(self) -> tuple[int, int]:
        """The table's videos that have a picture, and those that have none."""
        videos, read = self._folder.videos, 0
        for page in pages([*self._hashes], PAGE):
            read += sum(map(is_read, (await videos.get(page)).values()))
        return read, len(self._hashes) - read

    async def hashes_fit(self) -> tuple[int, int]:
        """Of some thumbnails: how many their old hashes would find, and how many were tried."""
        catalogue, fit, tried = Catalogue(self._folder.database), 0, 0
        rows = (r for r in self._hashes.items() if r[0] not in self._gone and r[1] != NO_HASHES)
        for row in islice(rows, SAMPLE):
            if picture := (await catalogue.media(row[0])).picture:
                fit, tried = fit + bool(HashIndex([row]).near(framings(picture), "")), tried + 1
        return fit, tried

    async def differences(self) -> AsyncGenerator[tuple[Difference, Video], None]:  # 3
        videos, originals = self._folder.videos, self._decisions.originals
        for page in pages([*self._hashes], PAGE):
            found = await videos.get({*page, *filter(None, map(originals.get, page))})
            for video in filter(None, map(found.get, page)):
                theirs = originals.get(video.verdict.video_id)
                if kind := self._decisions.difference(video, found.get(theirs or "")):
                    yield Difference(kind, theirs, video.verdict), video

    async def trust(self) -> int:
        """Hides what only the table hid, as a person's word. An earlier word is not overruled."""
        acts = [
            new_act("same", (each.verdict.video_id,), each.their_duplicate_of)
            async for each, video in self.differences()
            if each.difference in ("only_theirs", "unverified") and not video.apart
        ]
        if acts:
            await submit_change(self._library.backend, self._folder, acts)
        return len(acts)

    def _entry(
        self, video_id: str, copies: list[str], table: HashIndex, library: HashIndex
    ) -> Failed:
        row, hashes = self._gone[video_id], self._hashes[video_id]
        code, cause = self._failures[video_id]
        matches = [match for index in (table, library) for match in index.near([hashes], video_id)]
        original = self._decisions.originals.get(video_id)
        # A copy that has a picture was judged before this entry, so the tie is shown from here.
        for other in filter(None, [original, *copies]):
            match = hash_match(other, hashes, self._hashes.get(other, NO_HASHES))
            matches.append(replace(match, decided=True))
        table.add(video_id, hashes)
        said = msgspec.msgpack.encode([upload_key(row.upload), hashes, original])
        key = hashlib.blake2b(said, digest_size=16).digest()
        return Failed(
            key, row.upload, cause, code=code, old=Imported(hashes, tuple(closest(matches)))
        )
