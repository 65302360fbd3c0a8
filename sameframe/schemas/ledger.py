"""The events that are sent to the ledger, and the entries that they become.

The entries' order is the only order that any stage knows.
"""

import uuid
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby
from typing import Literal

from msgspec import Struct

from sameframe.schemas.causes import FailureCause
from sameframe.schemas.chart import Chart
from sameframe.schemas.evidence import HashMatch
from sameframe.schemas.fingerprint import Fingerprint, Footage, Hashes, Media
from sameframe.schemas.policy import Policy
from sameframe.schemas.upload import Upload

Action = Literal[
    "same",
    "apart",
    "original",
    "forget",
    "remove",
    "block",
    "lift",
    "clear",
    "recheck",  # search again for the videos whose evidence is known to be incomplete
    "overwrite",  # only in a step: a file that is its own id now shows something else
]
MOST_IDS = 1024  # in one entry
DIGEST_BYTES = 8  # of a file's SHA-256; they only tell one video's files apart


class Validators(Struct, frozen=True, array_like=True, gc=False):
    """What lets a server say that a file is as it was."""

    place: bytes  # a digest of the address that gave them, after any redirects
    etag: str | None
    modified: str | None


BothValidators = tuple[Validators | None, Validators | None]  # of the thumbnail, and of the video


class Fingerprinted(Struct, frozen=True, tag="fingerprinted", omit_defaults=True):
    """An upload whose files were read."""

    key: bytes  # the same for every delivery of one upload
    upload: Upload
    fingerprint: Fingerprint | None  # of the thumbnail
    footage: Footage | None = None
    validators: Validators | None = None  # of the thumbnail
    video_validators: Validators | None = None
    received: int = 0  # see `Received`; format 2 did not record it
    own_path: bool = False  # its id is the path of its file
    resaves: int | None = None  # the entry that brought that file, if it was verified to be alike

    @property
    def video_id(self) -> str:
        return self.upload.video_id

    @property
    def media(self) -> Media:
        return Media(self.fingerprint, self.footage)


class Place(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """The fields of an upload that differ from one sighting of a video to the next."""

    seen_at: datetime | None = None
    region: str | None = None
    rank: int | None = None
    view_count: int | None = None


class Unchanged(Struct, frozen=True, tag="unchanged", omit_defaults=True):
    """An upload whose files the ledger holds already. A poller sends little else."""

    key: bytes
    received: int
    video_id: str
    content: int  # the entry that brought its files
    upload: Upload | int  # or the entry that said the same of the video
    place: Place
    validators: BothValidators | None = None  # if they are new


class Imported(Struct, frozen=True, array_like=True):
    """What someone's own table still knows of a thumbnail that is gone."""

    hashes: Hashes
    hash_matches: tuple[HashMatch, ...]  # among that table's other rows, and the library as it was


class Failed(Struct, frozen=True, tag="failed", omit_defaults=True):
    """An upload whose files could not be read."""

    key: bytes
    upload: Upload
    cause: str  # in words
    transient: bool = False
    old: Imported | None = None
    received: int = 0
    code: FailureCause = "unknown"  # the `cause` of its verdict

    @property
    def video_id(self) -> str:
        return self.upload.video_id


class PolicySet(Struct, frozen=True, tag="policy"):
    """The library's policy changes, and every verdict is decided again."""

    policy: Policy


class Act(Struct, frozen=True, tag="act"):
    """A person's correction, removal or takedown. `other` is for `same` and `apart`."""

    key: bytes  # random, so that only a second delivery repeats it
    action: Action
    video_ids: tuple[str, ...]  # at most MOST_IDS
    other: str | None = None


def new_act(action: Action, video_ids: tuple[str, ...] = (), other: str | None = None) -> Act:
    return Act(uuid.uuid4().bytes, action, video_ids, other)


class Charted(Struct, frozen=True, tag="charted"):
    """It needs no key: the same chart again changes nothing."""

    chart: Chart


class Erased(Struct, frozen=True, tag="erased"):
    """Stands where a removed video's upload was."""


UploadEvent = Fingerprinted | Unchanged | Failed
Event = UploadEvent | PolicySet | Act | Charted | Erased


class Content(Struct, frozen=True, array_like=True, gc=False):
    """A thumbnail, a video file or both, that one video has had."""

    seq: int  # the entry that brought it, under which the shards index it
    picture: bytes | None  # the start of each file's digest
    footage: bytes | None
    hashes: Hashes | None  # of the thumbnail
    sketch: bytes | None = None  # its digest, if the video's id is the path of its file
    closer: bool = False  # it has closer pictures; what format 2 stored is read again to gain them


class Uploaded(Struct, frozen=True):
    """An upload, as the ledger has it."""

    upload: Upload
    received: int
    first_received: int  # earlier than `received`, if the very same upload was sent before
    content: Content | None = None
    media: Media | None = None  # only in the entry that brings the content
    cause: str | None = None  # why it could not be read, in words
    old: Imported | None = None
    overwrites: bool = False  # the video's earlier content is gone
    code: FailureCause = "unknown"  # see `Failed`


class Entry(Struct, frozen=True):
    """An event with its place in the ledger."""

    seq: int  # from 1, without gaps
    at: datetime
    event: Uploaded | PolicySet | Act | Charted | Erased
    pictures: int = 0  # how many the whole library holds after it

    @property
    def drops(self) -> tuple[str, ...]:
        """The videos whose content so far leaves the library here."""
        if isinstance(event := self.event, Uploaded):
            return (event.upload.video_id,) if event.overwrites else ()
        return event.video_ids if isinstance(event, Act) and event.action == "remove" else ()

    @property
    def searches_again(self) -> bool:
        """Whether earlier uploads may have to be matched again, before it is decided."""
        return bool(self.drops) or (isinstance(self.event, Act) and self.event.action == "recheck")

    @property
    def media(self) -> Media | None:
        """What is new to search for, and to index."""
        return self.event.media if isinstance(self.event, Uploaded) else None


def runs(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    """Entries that can be searched together. One that has others searched again is alone."""
    for alone, run in groupby(entries, lambda entry: entry.searches_again):
        some = [*run]
        yield from ([entry] for entry in some) if alone else [some]
