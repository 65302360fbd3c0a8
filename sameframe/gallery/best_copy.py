"""Which of several copies is the one to keep, and how each other one differs from it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from sameframe.schemas.fingerprint import Fingerprint

# Differences smaller than these shares are a frame or two, or an edge trimmed otherwise.
SAME_LENGTH, SAME_EXTENT, SAME_PIXELS = 0.98, 0.94, 0.9
# A copy with under this share of the best's pixels is a preview, however whole it is.
PREVIEW = 0.2


class Copy(NamedTuple):
    """One file in a group of copies, with what the best is chosen by."""

    video_id: str
    file: Path
    size: int  # in bytes
    inode: tuple[int, int]  # the same for two names of one file
    is_link: bool  # symbolic: it holds nothing itself
    modified: float
    cover: Fingerprint
    length_s: float  # 0 for a picture
    grey: bool
    extent: float = 1  # how much it shows, beside another of its cluster

    @property
    def filled(self) -> float:
        """The share of it that is inside any bars."""
        left, top, right, bottom = self.cover.content
        return (right - left) * (bottom - top)

    @property
    def pixels(self) -> float:
        return self.cover.width * self.cover.height * self.filled


_MERITS: list[tuple[Callable[[Copy], float], float, str]] = [
    (lambda copy: not copy.is_link, 1, ""),
    (lambda copy: copy.pixels, PREVIEW, "the highest resolution"),
    (lambda copy: copy.length_s, SAME_LENGTH, "the longest"),
    (lambda copy: copy.extent, SAME_EXTENT, "the least cropped"),
    (lambda copy: not copy.grey, 1, "in colour"),
    (lambda copy: copy.pixels, SAME_PIXELS, "the highest resolution"),
    (lambda copy: copy.filled, SAME_PIXELS, "without bars"),
    (lambda copy: -copy.modified // 2, 1, "the oldest"),  # FAT keeps times to two seconds
    (lambda copy: copy.size, 1, "the least compressed"),
]


def best_of(copies: Sequence[Copy]) -> tuple[Copy, list[str]]:
    """The one to keep, and the merits by which others fell behind it."""
    merits = []
    for measure, share, merit in _MERITS:
        most = max(map(measure, copies))
        level = [copy for copy in copies if measure(copy) >= most * share]
        if len(level) < len(copies):
            merits.append(merit)
        copies = level
    best = min(copies, key=lambda copy: (len(copy.file.name), copy.file))
    return best, [*filter(None, dict.fromkeys(merits))]


def differences(copy: Copy, best: Copy) -> tuple[list[str], list[str]]:
    """What it lacks, and what it has that the best copy does not."""
    lacks, has = [], []
    for own, kept, same, less, more in (
        (copy.pixels, best.pixels, SAME_PIXELS, "{:.0%} of the pixels", "more pixels"),
        (copy.length_s, best.length_s, SAME_LENGTH, "{:.0%} of the length", "longer"),
        (copy.extent, best.extent, SAME_EXTENT, "cropped to {:.0%}", "shows more"),
        (not copy.grey, not best.grey, 1, "no colour", "in colour"),
    ):
        if own < kept * same:
            lacks.append(less.format(max(0.01, own / kept)))
        elif kept < own * same:
            has.append(more)
    return lacks, has
