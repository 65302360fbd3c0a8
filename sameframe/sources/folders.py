"""Folders of pictures and videos. A download and the files saved beside it are one upload."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from sameframe.schemas.errors import InputError
from sameframe.schemas.upload import Upload, upload_from
from sameframe.sources.columns import Read
from sameframe.sources.json_files import json_values
from sameframe.sources.text import ENCODING, opened, pieces
from sameframe.sources.yt_dlp import (
    INFO,
    UNFINISHED,
    is_info,
    is_playlist,
    thumbnail_ids,
    upload_from_info,
)

PICTURE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".avif", ".heic", ".heif"),
    *(".gif", ".tif", ".tiff", ".bmp"),
}
VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".flv", ".wmv", ".ogv"),
    *(".mpg", ".mpeg", ".mts", ".m2ts", ".ts"),
}
MEDIA_SUFFIXES = PICTURE_SUFFIXES | VIDEO_SUFFIXES

Bundle = tuple[Path, ...]  # one picture or video; or an `.info.json`, then the files of its name
SETTLE_S = 2.0  # FAT keeps times to two seconds, so a shorter quiet proves nothing there
# yt-dlp saves all of a video's thumbnails before the record that says what they are. So pictures
# named like them wait for one another, but not for ever: they may be a camera's.
THUMBNAILS_S = 60
POLL_S = 0.5
REST = 4  # times as long as a look took, so that a huge folder does not take a whole core

_State = tuple[tuple[str, int, int], ...]


def is_media(file: Path) -> bool:
    return file.suffix.lower() in MEDIA_SUFFIXES


def bundles(folder: Path) -> Iterator[Bundle | InputError]:
    """In order of name, without hidden files, and without following links to folders."""
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        yield InputError(f"cannot list {folder}: {error.strerror}")
        return
    names = [entry.name for entry in entries if not entry.name.startswith(".")]
    inner = {entry.name for entry in entries if entry.is_dir(follow_symlinks=False)}
    beside = {name: list[Path]() for name in names if name.endswith(INFO) and name not in inner}
    alone = []
    for name in names:
        if beside and name not in inner and (info := beside.keys() & infos_for(name)):
            beside[max(info, key=len)].append(folder / name)
        else:
            alone.append(name)
    for name in alone:
        if name in inner:
            yield from bundles(folder / name)
        elif name in beside:
            yield folder / name, *beside[name]
        elif is_media(file := folder / name):
            yield (file,)


def infos_for(file: str) -> list[str]:
    """The names that this file's `.info.json` could have."""
    stems = os.path.splitext(file)[0], UNFINISHED.sub("", file), *thumbnail_stems(file)
    return [] if file.endswith(INFO) else [stem + INFO for stem in stems]


def thumbnail_stems(file: str) -> list[str]:
    """What `Name` could be, if this is `Name.ID.jpg`. Either part may have dots in it."""
    stem, suffix = os.path.splitext(file)
    if suffix.lower() not in PICTURE_SUFFIXES:
        return []
    start = len(stem) - len(os.path.basename(stem))
    return [stem[:at] for at in range(start, len(stem)) if stem[at] == "."]


def bundle_of(file: Path) -> Bundle:
    """For a file that is named on its own. Listing its folder would be slow, a thousand times."""
    if not file.name.endswith(INFO):
        return (file,)
    stem = str(file).removesuffix(INFO)
    return file, *(Path(stem + s) for s in sorted(MEDIA_SUFFIXES) if os.path.isfile(stem + s))


def read_bundles(found: Iterable[Bundle | InputError]) -> Iterator[Read]:
    for each in found:
        yield from [each] if isinstance(each, InputError) else read_bundle(each)


def read_bundle(bundle: Bundle) -> Iterator[Read]:
    first, *beside = bundle
    if is_media(first):
        yield _media(first)
        return
    stem = first.name.removesuffix(INFO)
    saved = [file for file in beside if file.stem == stem and is_media(file)]
    others = [file for file in beside if file.stem != stem and _is_picture(file)]
    try:
        info = _info(first)
        thumbnails = [f"{stem}.{each}" for each in thumbnail_ids(info)]
        others = [file for file in others if file.stem not in thumbnails]
        if not is_playlist(info):  # its videos have their own files, and its picture is no video's
            yield _download(first, info, saved, thumbnails)
    except InputError as error:
        yield error
        yield from map(_media, saved)
    yield from map(_media, others)  # only their names are like a thumbnail's


def _info(file: Path) -> dict[str, Any]:
    if not file.is_file():  # opening a pipe would wait for ever
        raise InputError(f"cannot read {file}: it is not a regular file")
    with opened(file, ENCODING) as text:
        _, info = next(json_values(pieces(text, str(file)), str(file)), ("", None))
    if not (isinstance(info, dict) and is_info(info)):
        raise InputError(f"{file}: it is not a record of yt-dlp's")
    return info


def _download(
    file: Path, info: dict[str, Any], saved: Sequence[Path], thumbnails: Sequence[str]
) -> Upload:
    """`thumbnails` has the stems of those that may have been saved, the best first."""
    saved = sorted(saved, key=lambda each: each.suffix != f".{info.get('ext')}")
    video = next(filter(_moves, saved), None)
    listed = (file.parent / (stem + s) for stem in thumbnails for s in sorted(PICTURE_SUFFIXES))
    pictures = chain(filter(_is_picture, saved), filter(os.path.isfile, listed))
    try:
        return upload_from_info(info, video, next((f for f in pictures if f != video), None))
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def _is_picture(file: Path) -> bool:
    return file.suffix.lower() in PICTURE_SUFFIXES


def _media(file: Path) -> Read:
    """Its id is its whole path, so that files of one name in two folders stay apart."""
    try:
        field = "video_url" if _moves(file) else "thumbnail_url"
        return upload_from({"video_id": str(file), field: str(file), "title": file.stem})
    except InputError as error:
        return InputError(f"{str(file)!a}: {error}")


def _moves(file: Path) -> bool:
    if file.suffix.lower() not in (".gif", ".webp", ".png"):
        return file.suffix.lower() in VIDEO_SUFFIXES
    from sameframe.media.animation import is_animation_file  # Pillow is slow to import

    return is_animation_file(file)


class Watcher:
    """Notices the files in a folder that are new or changed."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._seen: dict[Path, tuple[_State, float | None]] = {}  # since when; None once read
        self._troubles: set[str] = set()

    def look(self, now: float) -> list[Bundle | InputError]:
        """What has stopped changing since it was last given, and any new errors."""
        before, self._seen = self._seen, {}
        reported, self._troubles = self._troubles, set()
        news: list[Bundle | InputError] = []
        settled, arriving = list[tuple[Bundle, float]](), set[str]()
        for bundle in (each for folder in self._folders for each in bundles(folder)):
            if isinstance(bundle, InputError):
                self._troubles.add(str(bundle))
                news += [] if str(bundle) in reported else [bundle]
            elif state := _state(bundle):
                was, since = before.get(bundle[0], ((), None))
                if state != was:
                    since = now
                if since is not None and now - since >= SETTLE_S:
                    settled.append((bundle, since))
                elif since is not None:
                    arriving.update(_download_of(bundle))
                self._seen[bundle[0]] = state, since
        for bundle, since in settled:
            if arriving.isdisjoint(_download_of(bundle)) or now - since >= THUMBNAILS_S:
                news.append(bundle)
                self._seen[bundle[0]] = self._seen[bundle[0]][0], None
        return news


def watch_folders(folders: Sequence[Path]) -> Iterator[Read]:
    """For ever, by polling, since network shares send no events. A changed file is read again."""
    watcher = Watcher(folders)
    while True:
        news = watcher.look(started := time.monotonic())
        took = time.monotonic() - started
        yield from read_bundles(news)
        time.sleep(max(POLL_S, REST * took))


def _download_of(bundle: Bundle) -> list[str]:
    """The likeliest name of the download, if this picture is one of its thumbnails."""
    return thumbnail_stems(str(bundle[0]))[-1:]


def _state(bundle: Bundle) -> _State:
    """Empty while its first file is gone, or has been made and not yet written to."""
    with suppress(OSError):
        state = tuple((f.name, (status := f.stat()).st_size, status.st_mtime_ns) for f in bundle)
        if state[0][1]:
            return state
    return ()
