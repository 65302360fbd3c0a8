"""A verdict: the public event that everything ends in."""

from typing import Any, Literal

from msgspec import Struct

from sameframe.schemas.causes import MatchCause, VerdictCause
from sameframe.schemas.evidence import DifferenceKind, Distances, Edit, Segment, Source
from sameframe.schemas.fingerprint import Area

Status = Literal["unique", "duplicate", "related", "failed", "blocked", "removed"]
Relation = Literal["duplicate", "related", "lookalike", "different"]


class Difference(Struct, frozen=True):
    """A place where two pictures differ. An area is left, top, right and bottom, from 0 to 1."""

    kind: DifferenceKind
    area: Area  # in this upload's picture
    other_area: Area


class Match(Struct, frozen=True, kw_only=True):
    """How an upload stands to one other video."""

    video_id: str
    relation: Relation
    confidence: float  # 0 to 1; it orders matches, and is not a probability
    verified: bool  # the two pictures were aligned and compared
    identical: bool  # the two files are the same, byte for byte
    distances: Distances
    agreement: float | None  # the share of the overlap's texture that agrees
    sources: tuple[Source, ...]
    edits: tuple[Edit, ...]  # what makes this upload from the other
    area: Area | None  # where this upload lies in the other's picture
    differences: tuple[Difference, ...] = ()  # that the second look found
    segments: tuple[Segment, ...] = ()  # the footage that they share
    covered: float | None = None  # the share of this video that is in the segments
    other_covered: float | None = None
    reason: str
    cause: MatchCause = "unknown"


class Verdict(Struct, frozen=True, kw_only=True):
    """What a video is: unique, a copy of another, like another, or not judged."""

    video_id: str
    revision: int
    status: Status
    duplicate_of: str | None = None
    matches: tuple[Match, ...] = ()
    reason: str
    cause: VerdictCause = "unknown"
    capped: bool = False  # the search hit its cap, so more pictures may be close
    metadata: dict[str, Any] | None = None
