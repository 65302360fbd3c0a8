"""What the resolver knows of a video, and what it says of each ledger entry."""

from datetime import datetime

from msgspec import Struct, field

from sameframe.schemas.chart import Chart
from sameframe.schemas.history import HistoryStep, Observation
from sameframe.schemas.reports import PolicyRecord
from sameframe.schemas.verdict import Verdict

# Orders a video's uploads: when it was seen, and then when it was received, both in nanoseconds.
Recency = tuple[int, int]


class Facts(Struct, frozen=True):
    """What uploads have said of a video. A later upload that is silent erases nothing."""

    title: str | None = None
    channel_id: str | None = None
    language: str | None = None
    duration_s: float | None = None
    aspect_ratio: float | None = None
    published_at: datetime | None = None
    thumbnail_url: str | None = None
    video_url: str | None = None


class Video(Struct, frozen=True):
    """The stored record of one video: its verdict, and what later decisions need."""

    verdict: Verdict
    facts: Facts
    since: int | None = None  # the ledger entry of its first fingerprint, or of imported hashes
    copies: int = 0  # how many videos are hidden behind it
    digest: bytes | None = None  # the start of its latest thumbnail's
    phash: bytes | None = None
    dhash: bytes | None = None
    footage: bytes | None = None  # the start of its latest video file's digest
    footage_since: int | None = None
    seen_at: datetime | None = None  # last
    pinned: str | None = None  # the video that a person said it copies
    apart: tuple[str, ...] = ()  # the videos that a person said it differs from
    takedown: bool = False
    placeholders: tuple[int, ...] = ()  # the entries in which it showed one
    latest: Recency | None = None  # of its newest upload
    earlier: dict[str, Recency] = {}  # of the fields that its newest upload was silent on
    failure: str | None = None  # what went wrong, as a phrase, while its verdict is `failed`
    numbering: bytes | None = None  # of its title
    suspects: tuple[int, ...] = ()  # the entries in which it showed what may be a placeholder


class Sighting(Struct, frozen=True, array_like=True, omit_defaults=True):
    """What any upload changes. When it changes nothing else, no `Video` goes with it."""

    video_id: str
    seen_at: datetime
    latest: Recency | None  # the video's, from now on
    region: str | None = None
    rank: int | None = None
    view_count: int | None = None
    resent_at: datetime | None = None  # it was sent again then, under its old `seen_at`


class Outcome(Struct, frozen=True, omit_defaults=True):
    """Everything that one ledger entry changed."""

    seq: int
    steps: tuple[HistoryStep, ...] = field(default=(), name="cases")  # its name in stored outcomes
    videos: tuple[Video, ...] = ()
    verdicts: tuple[Verdict, ...] = ()  # only new revisions
    sighting: Sighting | None = None
    policy: PolicyRecord | None = None
    # A replay can revise more videos than one Kafka message holds, and then travels in parts.
    part: int = 0
    parts: int = 1
    chart: Chart | None = None
    rewritten: tuple[Observation, ...] = ()  # earlier steps, each to replace the one that it was
    rechecked: bool = False  # all incomplete evidence was searched for again
    outdated: tuple[str, ...] = ()  # videos that the evidence on others still counts wrongly
