"""Folders that are still filling. They are polled, since network shares send no events."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from sameframe.schemas.errors import InputError
from sameframe.sources.folders import Bundle, bundles, read_bundle, thumbnail_stems
from sameframe.sources.reading import Read

SETTLE_S = 2.0  # FAT keeps times to two seconds, so a shorter quiet proves nothing there
# yt-dlp saves all of a video's thumbnails before the record that says what they are. So pictures
# named like them wait for one another, but not for ever: they may be a camera's.
THUMBNAILS_S = 60
POLL_S = 0.5
REST = 4  # times as long as a look took, so that a huge folder does not take a whole core

_State = tuple[tuple[str, int, int], ...]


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


def watch(folders: Sequence[Path]) -> Iterator[Read]:
    """For ever. A file that changes again is read again."""
    watcher = Watcher(folders)
    while True:
        news = watcher.look(started := time.monotonic())
        took = time.monotonic() - started
        for each in news:
            yield from [each] if isinstance(each, InputError) else read_bundle(each)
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
