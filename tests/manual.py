"""The examples in the README and docs/, and the files that they speak of."""

import json
import re
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import imagehash
from PIL import Image

from sameframe import Library
from sameframe.fingerprint.model_file import BUILT_IN_MODEL
from tests.films import film, pan

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIALS = [page for page in PAGES if page.read_text().startswith("# Tutorial")]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"(?:^|\| |scripts/|exec \w+ )sameframe ([a-z-][^|&>#\n]*)", re.MULTILINE)
LIBRARY = Path("sameframe-data")  # the demo's, in the current folder
PICTURES = LIBRARY / "demo-pictures"
PLACEHOLDERS = {"ID": "mirrored", "ID...": "mirrored", "OTHER": "clip-3", "N": "4", "K": "1"}


class Block(NamedTuple):
    place: str
    text: str


def blocks(*languages, pages=PAGES):
    return [
        Block(f"{page.name}:{page.read_text().count(chr(10), 0, found.start()) + 1}", found[2])
        for page in pages
        for found in FENCED.finditer(page.read_text())
        if found[1] in languages
    ]


def commands(text):
    """The words after each `sameframe`."""
    lines = COMMAND.findall(text.replace("\\\n", " "))
    return [[PLACEHOLDERS.get(word, word) for word in shlex.split(line)] for line in lines]


def provide(name):
    """Makes what an example names, in the current folder, if it is something to read."""
    if (file := Path(name)).exists():
        return
    if (PICTURES / name).is_file():
        shutil.copy(PICTURES / name, file)
    elif maker := MAKERS.get(file.name):
        maker(file)


def _rows():
    """An original and its copy, under new ids."""
    return [("dQ4", str(PICTURES / "clip-3.jpg")), ("x7P", str(PICTURES / "mirrored.jpg"))]


def _picture(file):
    Image.open(PICTURES / "mirrored.jpg").save(file)


def _folder(folder):
    folder.mkdir()
    for _, picture in _rows():
        shutil.copy(picture, folder)


def _download(folder):
    folder.mkdir()
    _picture(folder / "A.jpg")
    (folder / "A.info.json").write_text(json.dumps({"id": "dQ4", "extractor": "youtube"}))


def _uploads(file):
    lines = (json.dumps({"video_id": v, "thumbnail_url": picture}) for v, picture in _rows())
    file.write_text("\n".join(lines))


def _table(file):
    file.write_text("\n".join(map(",".join, [("video_id", "thumbnail_url"), *_rows()])))


def _hashed():
    return [(v, picture, str(imagehash.phash(Image.open(picture), 16))) for v, picture in _rows()]


def _hashes(file):
    file.write_text("\n".join(map(",".join, [("name", "path", "fingerprint"), *_hashed()])))


def _database(file):
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("CREATE TABLE videos (yt_id, thumb, phash, title, added)")
        database.executemany("INSERT INTO videos VALUES (?, ?, ?, 'A title', 1)", _hashed())


def _flood(channel):
    copy = {"thumbnail_url": str(PICTURES / "mirrored.jpg"), "channel_id": channel.name}
    with Library(LIBRARY) as library:
        library.ingest(copy | {"video_id": f"spam-{n}"} for n in range(6))


def _labelled(folder):
    with Library(folder) as library:
        library.ingest({"video_id": v, "thumbnail_url": picture} for v, picture in _rows())


MAKERS = {
    **dict.fromkeys(["one.jpg", "b.jpg", "still.png"], _picture),
    **dict.fromkeys(["photos", "clips"], _folder),
    **dict.fromkeys(["videos.csv", "trending.csv"], _table),
    **dict.fromkeys(["a.mp4", "b.mp4", "source.mp4"], lambda file: film(file, pan(2, 4))),
    "compilation.mp4": lambda file: film(file, pan(1, 5) + pan(2, 4) + pan(3, 3)),
    "downloads": _download,
    "uploads.jsonl": _uploads,
    "hashes.csv": _hashes,
    "old.db": _database,
    "own.onnx": lambda file: shutil.copy(BUILT_IN_MODEL, file),
    "UC123": _flood,
    "data": _labelled,
    "library": lambda folder: shutil.copytree(LIBRARY, folder),
}
