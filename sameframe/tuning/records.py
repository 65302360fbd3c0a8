"""What tuning finds. Nothing here knows how it is drawn."""

import os
from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec import Struct

from sameframe.schemas.evidence import Segment
from sameframe.schemas.policy import Policy

Key = tuple[str, str]
Labels = str | os.PathLike[str] | Iterable[tuple[str, str, bool]]  # a CSV file, or its rows
Outcome = Literal["recommended", "too_few", "unreachable", "no_labels"]


def key(a: str, b: str) -> Key:
    """The same for a pair in either order."""
    return (a, b) if a < b else (b, a)


class Label(NamedTuple):
    """Someone's word on whether two videos are the same."""

    video_id: str
    other_id: str
    same: bool
    origin: str  # such as "labels.csv, line 4"


class Side(Struct, frozen=True):
    """One video of a scored pair."""

    video_id: str
    seq: int  # the ledger entry that has its sketches
    title: str | None
    channel_id: str | None
    duration_s: float | None


class Pair(Struct, frozen=True):
    """Two videos, and the lowest tolerance at which one hides the other."""

    earlier: Side
    later: Side
    score: float | None  # the lowest tolerance that calls it a duplicate; None for never
    reason: str  # why it is not one below that
    confidence: float = 0
    identical: bool = False
    segment: Segment | None = None  # the longest that they share; `other` is the earlier
    same: bool | None = None  # its label
    corrected: bool = False  # the label is a correction

    @property
    def key(self) -> Key:
        return key(self.earlier.video_id, self.later.video_id)

    def is_called(self, tolerance: float) -> bool:
        return self.score is not None and self.score <= tolerance


class Share(Struct, frozen=True):
    """`count` of `total`, with its 95% interval."""

    count: int
    total: int
    value: float
    low: float
    high: float


class Point(Struct, frozen=True):
    """The labelled pairs at one tolerance. A share of no pairs is None."""

    tolerance: float
    precision: Share | None
    recall: Share | None


class Bin(Struct, frozen=True):
    """The pairs whose score rounds up to this tolerance; None for never."""

    tolerance: int | None
    duplicate: int
    distinct: int
    unlabelled: int  # among those that `to_label` was picked from


class Shortfall(Struct, frozen=True):
    """How many more labels would show the precision, on pairs that this tolerance calls."""

    tolerance: float
    at_least: int  # if every one is a duplicate
    likely: int | None  # if errors go on as so far; None if then no number would do


class Tuning(Struct, frozen=True, kw_only=True):
    """The result of tuning: a recommendation or why there is none, and the counts behind it."""

    outcome: Outcome
    summary: str
    notes: tuple[str, ...]  # what was left out, and what may mislead
    target: float  # the precision that was asked for
    policy: Policy  # in force
    recommended: Point | None
    current: Point
    shortfall: Shortfall | None
    duplicates: int  # labelled pairs
    distinct: int
    corrections: int  # how many of those two are corrections
    skipped: int  # labels that name a video that is absent or unread
    curve: tuple[Point, ...]
    histogram: tuple[Bin, ...]
    borderline: tuple[Pair, ...]
    to_label: tuple[Pair, ...]
    to_label_file: str | None = None
    report_file: str | None = None
