"""Users' files as uploads: JSON Lines, standard input, pictures, videos, and folders of them."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from msgspec.structs import replace

from sameframe.media.addresses import local_path
from sameframe.schemas.errors import InputError
from sameframe.schemas.upload import MAX_UPLOAD_BYTES, Upload, parse_upload, upload_from

STANDARD_INPUT = "-"
PICTURE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".avif", ".heic", ".heif"),
    *(".gif", ".tif", ".tiff", ".bmp"),
}
VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".flv", ".wmv", ".ogv"),
    *(".mpg", ".mpeg", ".mts", ".m2ts", ".ts"),
}
MEDIA_SUFFIXES = PICTURE_SUFFIXES | VIDEO_SUFFIXES

Read = Upload | InputError  # a bad line is reported, and the rest go on


def check_source(source: str) -> None:
    if source != STANDARD_INPUT and not os.access(source, os.R_OK):
        cause = (
            "it may not be read" if os.path.exists(source) else "there is no such file or folder"
        )
        raise InputError(f"cannot read {source}: {cause}")


def read_source(source: str) -> Iterator[Read]:
    path = Path(os.path.abspath(source))
    if source != STANDARD_INPUT and path.is_dir():
        yield from _folder(path)
    elif path.suffix.lower() in MEDIA_SUFFIXES:
        yield _media(path)
    else:
        piped = source == STANDARD_INPUT
        file = sys.stdin.fileno() if piped else path
        # Bad bytes survive the decoding, so that they are reported with their line.
        with open(file, encoding="utf-8-sig", errors="surrogateescape", closefd=not piped) as text:
            yield from _lines(text, "standard input" if piped else source, path.parent)


def count_uploads(source: str) -> int | None:
    """Roughly, for a progress bar. None for a pipe, which can be read only once."""
    path = Path(source)
    if source == STANDARD_INPUT or not (path.is_dir() or path.is_file()):
        return None
    if path.is_dir() or path.suffix.lower() in MEDIA_SUFFIXES:
        return sum(1 for _ in read_source(source))
    with path.open("rb") as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b""))


def anchored(upload: Upload, folder: Path) -> Upload:
    """With its relative paths made absolute."""
    addresses = {"thumbnail_url": upload.thumbnail_url, "video_url": upload.video_url}
    files = {name: local_path(address) for name, address in addresses.items() if address}
    return replace(upload, **{name: str(folder / file) for name, file in files.items() if file})


def _lines(text: TextIO, name: str, folder: Path) -> Iterator[Read]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_UPLOAD_BYTES + 1), ""), 1):
        rest = line
        while len(rest) > MAX_UPLOAD_BYTES and not rest.endswith("\n"):  # never held whole
            rest = text.readline(MAX_UPLOAD_BYTES + 1)
        try:
            if not line.isspace():
                yield anchored(parse_upload(line.encode(errors="surrogateescape")), folder)
        except InputError as error:
            yield InputError(f"{name}, line {number}: {error}")


def _folder(folder: Path) -> Iterator[Read]:
    """In order of name, without hidden files, and without following links to folders."""
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        yield InputError(f"cannot list {folder}: {error.strerror}")
        return
    for entry in entries:
        path = folder / entry.name
        if entry.name.startswith("."):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _folder(path)
        elif path.suffix.lower() in MEDIA_SUFFIXES:
            yield _media(path)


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
