"""A folder's files in groups of copies, and which of each to keep. Nothing here writes to them."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from sameframe.agents.fingerprinter import upload_key
from sameframe.api.compare import compared
from sameframe.fingerprint.sketch import read_sketch
from sameframe.matching.decide.clusters import root
from sameframe.media.addresses import local_path
from sameframe.pool.workers import Runner
from sameframe.schemas.evidence import Candidate
from sameframe.schemas.fingerprint import Fingerprint
from sameframe.schemas.policy import compile_policy
from sameframe.schemas.upload import Upload
from sameframe.schemas.verdict import Match
from sameframe.schemas.video import Video
from sameframe.store.cards import Catalogue
from sameframe.store.database import Database
from sameframe.store.ledger import Ledger
from sameframe.store.videos import Videos

# Differences smaller than these shares are a frame or two, or an edge trimmed otherwise.
SAME_LENGTH, SAME_EXTENT, SAME_PIXELS = 0.98, 0.94, 0.9
# A copy with under this share of the best's pixels is a preview, however whole it is.
PREVIEW = 0.2
AT_ONCE = 8  # clusters, and copies in each; a video's fingerprint may be a megabyte
GREY_LEVELS = 2  # the mean spread of a pixel's channels; JPEG leaves a grey picture within it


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


class Spare(NamedTuple):
    """A file that the best copy in its group makes unnecessary."""

    copy: Copy
    match: Match  # against the best copy
    size: int  # the space that it takes: none, if it is another name of a file in the group


class Group(NamedTuple):
    """Files that show the same thing: the one to keep, why, and the others."""

    best: Copy
    merits: list[str]
    spares: list[Spare]

    @property
    def size(self) -> int:
        return sum(spare.size for spare in self.spares)


class FolderScan(NamedTuple):
    """A folder's groups of copies, and the files that could not be read."""

    groups: list[Group]  # most space first
    files: int
    related: int  # files that are like another, and in no group
    unread: list[tuple[Path, str]]


async def scan_folder(database: Database, uploads: Sequence[Upload], runner: Runner) -> FolderScan:
    """Of local files that have just been ingested."""
    files = {u.video_id: (file, upload_key(u)) for u in uploads if (file := _file_of(u))}
    videos = await Videos(database).get(files)
    # A file that was read once, and has since been spoilt, still has its old verdict.
    current = await Ledger(database).known([key for _, key in files.values()])
    clusters, unread = defaultdict[str, list[tuple[Video, Path]]](list), []
    for video_id, (file, key) in files.items():
        video = videos[video_id]
        if key in current:
            clusters[root(video)].append((video, file))
        elif video.failure:
            unread.append((file, f"{video.failure}."))
        else:
            unread.append((file, "it has changed, and could not be read again."))
    grouper = _Grouper(database, runner)
    found = await asyncio.gather(*(grouper.split(c) for c in clusters.values() if len(c) > 1))
    groups = sorted((g for some in found for g in some), key=lambda g: (-g.size, g.best.file))
    shown = {c.video_id for g in groups for c in (g.best, *(spare.copy for spare in g.spares))}
    related = sum(v.verdict.status == "related" for name, v in videos.items() if name not in shown)
    return FolderScan(groups, len(files), related, unread)


class _Grouper:
    def __init__(self, database: Database, runner: Runner) -> None:
        self._catalogue, self._videos, self._runner = Catalogue(database), Videos(database), runner
        self._clusters, self._copies = asyncio.Semaphore(AT_ONCE), asyncio.Semaphore(AT_ONCE)

    async def split(self, members: list[tuple[Video, Path]]) -> list[Group]:
        """Likeness does not chain, so each spare is verified against the very file to keep."""
        async with self._clusters:
            rest, groups = [c for m in members if (c := await self._copy(*m))], []
            while len(rest) > 1:
                first = rest[0]._replace(extent=1)
                pairs = await self._against(first, rest[1:])
                best, _ = best_of(rest := [first, *(copy for copy, _ in pairs)])
                if best is not first:
                    pairs = await self._against(best, rest)
                best = best._replace(extent=1)
                rest = [copy for copy, match in pairs if match.relation != "duplicate"]
                if copies := [(c, match) for c, match in pairs if match.relation == "duplicate"]:
                    groups.append(_group(best, copies))
            return groups

    async def _against(self, best: Copy, copies: list[Copy]) -> list[tuple[Copy, Match]]:
        """Each of the others, with its extent beside the best copy's."""
        kept = await self._catalogue.media(best.video_id)
        compiled = compile_policy(await self._videos.policy())

        async def against(copy: Copy) -> tuple[Copy, Match]:
            async with self._copies:
                media = await self._catalogue.media(copy.video_id)
                match, pair = await compared(self._runner, media, kept, best.video_id, compiled)
            return copy._replace(extent=_extent(pair)), match

        return await asyncio.gather(*(against(copy) for copy in copies if copy is not best))

    async def _copy(self, video: Video, file: Path) -> Copy | None:
        verdict = video.verdict
        media = await self._catalogue.media(verdict.video_id)
        frames = media.footage.keyframes if media.footage else ()
        if not (cover := frames[len(frames) // 2].fingerprint if frames else media.cover):
            return None
        try:
            status = file.stat()
        except OSError:  # it went a moment ago
            return None
        pixels = read_sketch(cover.sketch)
        return Copy(
            video_id=verdict.video_id,
            file=file,
            size=status.st_size,
            inode=(status.st_dev, status.st_ino),
            is_link=file.is_symlink(),
            modified=status.st_mtime,
            cover=cover,
            length_s=media.footage.duration_s if media.footage else 0,
            grey=not frames and (pixels.max(2) - pixels.min(2)).mean() < GREY_LEVELS,
        )


def _extent(pair: Candidate) -> float:
    """The overlap is a larger share of the picture that shows less."""
    frames = [each for s in pair.timeline.stretches for each in s.pairs] if pair.timeline else []
    aligned = [each for each in frames or [pair.comparison] if each and each.own_cover]
    return median([each.other_cover / each.own_cover for each in aligned] or [1])


def _group(best: Copy, copies: list[tuple[Copy, Match]]) -> Group:
    counted, spares = {best.inode}, []
    for copy, match in sorted(copies, key=lambda pair: (pair[0].is_link, -pair[0].size)):
        spares.append(Spare(copy, match, 0 if copy.is_link or copy.inode in counted else copy.size))
        counted.add(copy.inode)
    return Group(best, best_of([best, *(copy for copy, _ in copies)])[1], spares)


def _file_of(upload: Upload) -> Path | None:
    return local_path(upload.video_url or upload.thumbnail_url or "")
