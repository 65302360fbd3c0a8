"""Library folders that earlier releases made."""

import io
import json
import re
import shlex
import sqlite3
import subprocess
import tarfile
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
from PIL import Image, ImageDraw, ImageOps

from sameframe import Library, Policy
from sameframe.fingerprint.model_file import model_name
from sameframe.store.schema import FORMAT, FORMATS
from tests.conftest import COMMAND, on_linux
from tests.faults.mutations import filmed, frames
from tests.histories import table
from tests.libraries.reading import everything, holds
from tests.support.commands import blots, encoded
from tests.test_disks import MORTAL

STORED = Path(__file__).with_name("libraries")
# What a copy of each of the `blots` must be hidden behind. 10 was h's earlier thumbnail, and 12 was
# overwritten in a file that is its own id.
ORIGINALS = {1: "a", 3: "c-small", 6: "e", 9: "g-small", 10: "h", 11: "h", 12: None, 14: "same-2"}
# Format 2 left these visible, when the first two of their kind were removed.
STRANDED = {f"same-{n}": "same-2" for n in range(3, 6)}
WHOLE_ID, IN_METADATA = "https://b.example/v?oh=Zq7sEcReT9", "https://b.example/a.jpg?oh=Zq7sEcReT9"


def unpacked(name, folder):
    with tarfile.open(STORED / f"{name}.tar.xz") as stored:
        stored.extractall(folder, filter="data")
    return folder


def is_whole(data):
    return holds(everything(data), json.loads((data / "expected.json").read_text()))


def standing(verdicts):
    return {
        v.video_id: "blocked" if v.status == "blocked" else v.duplicate_of or v.status
        for v in verdicts
    }


def new_copies(upload):
    return [upload(f"new-{seed}", blots(seed).resize((200, 113))) for seed in ORIGINALS]


def with_whole_id(value):
    """A stored value, as if the video `signed` had had an address for its id and in metadata."""
    if isinstance(value, str):
        value = value.replace('"signed"', f'"{WHOLE_ID}"').replace('"青"', f'"{IN_METADATA}"')
        return {"signed": WHOLE_ID, "青": IN_METADATA}.get(value, value)
    if isinstance(value, bytes):
        for old in ("signed", "青"):
            value = value.replace(*map(msgspec.msgpack.encode, (old, with_whole_id(old))))
    return value


def answers_to_its_whole_id(library, upload):
    assert library.verdict("a").metadata == {"tags": ["https://b.example/a.jpg?***"]}
    count, revision = len([*library.verdicts()]), library.verdict(WHOLE_ID).revision
    [updated] = library.ingest([upload(WHOLE_ID, blots(15), metadata={"n": 1})])
    assert (updated.video_id, updated.status, updated.revision) == (
        WHOLE_ID,
        "unique",
        revision + 1,
    )
    assert (library.verdict(WHOLE_ID), len([*library.verdicts()])) == (updated, count)
    assert standing(library.ingest([upload("copy", blots(15))])) == {"copy": WHOLE_ID}
    assert standing(library.remove(WHOLE_ID)) == {WHOLE_ID: "removed", "copy": "unique"}


@pytest.fixture(params=FORMATS)
def data(request, tmp_path):
    return unpacked(f"folder-{request.param}", tmp_path / "old library")


def test_it_opens_whole_and_goes_on_catching_copies(data, upload, tmp_path):
    assert is_whole(data)
    assert table(data, "PRAGMA user_version") == [(FORMAT,)]
    assert table(data, "SELECT thumbnail_url FROM feeds WHERE video_id = 'signed'") == [(None,)]
    (film := tmp_path / "film.avi").write_bytes(filmed(frames(7, 40), "avi", "mpeg4"))
    with Library(data) as library:
        before = standing(library.verdicts())
        *copies, with_hash_matches, video = library.ingest(
            [*new_copies(upload), upload("x", blots(8)), {"video_id": "y", "video_url": film}]
        )
        assert [verdict.duplicate_of for verdict in copies] == [*ORIGINALS.values()]
        assert (with_hash_matches.matches[0].video_id, video.duplicate_of) == ("old", "film")
        assert standing(library.verdicts()).items() >= (before | STRANDED).items()


@pytest.mark.parametrize(
    "first",
    [
        lambda library, _: library.apply(11),
        lambda library, _: library.rebuild(),
        lambda library, copy: library.rebuild(into=copy),
    ],
    ids=["replay", "rebuild", "copy"],
)
def test_corrections_and_takedowns_outlive_whatever_is_done_first(data, tmp_path, first):
    with Library(data) as library:
        before = {verdict.video_id: verdict for verdict in library.verdicts()}
        first(library, copy := tmp_path / "copy")
    with Library(copy if copy.exists() else data) as library:
        assert standing(library.verdicts()) == standing(before.values()) | STRANDED
        for verdict in library.verdicts():
            assert verdict == (old := before[verdict.video_id]) or verdict.revision > old.revision


@on_linux
def test_it_is_read_where_it_cannot_be_written_to(data):
    for path in (data / "sameframe.db", data):
        path.chmod(0o555)

    def run(*words):
        return subprocess.run(
            [*MORTAL, *COMMAND, *words, "--data", data], capture_output=True, text=True
        )

    expected = json.loads((data / "expected.json").read_text())["verdicts"]
    assert holds([*map(json.loads, run("verdicts", "--json").stdout.splitlines())], expected)
    refused = run("remove", "a")
    data.chmod(0o755)
    assert (refused.returncode, "read-only" in refused.stderr) == (1, True)


def test_one_with_a_model_of_its_own_goes_on_using_that(upload, tmp_path):
    data = unpacked("own-model-2", tmp_path / "old library")
    assert is_whole(data)
    with Library(data) as library:
        before = standing(library.verdicts())
        library.rebuild()
        assert standing(library.verdicts()) == before
        copies = [upload(f"new-{seed}", blots(seed).resize((200, 113))) for seed in (1, 3, 6, 8)]
        verdicts = library.ingest(copies)
    assert [v.status for v in verdicts] == ["duplicate", "duplicate", "blocked", "related"]
    assert [v.matches[0].video_id for v in verdicts] == ["a", "c-small", "e", "old"]


def test_with_a_model_that_cannot_run_it_is_corrected_and_then_renewed(cli, upload, tmp_path):
    model = (data := unpacked("own-model-2", tmp_path / "old library")) / "model.onnx"
    only_one = model.read_bytes().replace(b"\x12\x01M", b"\x08\x81\0")  # picture in a batch
    model.write_bytes(only_one)
    table(data, f"UPDATE settings SET value = '{model_name(model)}' WHERE name = 'model'")
    with Library(data) as library:
        assert standing(library.forget_corrections("b-apart"))["b-apart"] == "b"
        assert standing(library.remove("a"))["a-small"] == "unique"
        assert standing(library.apply(Policy(10, never_hide=("c2",)))) == {"film-copy": "related"}
        library.apply(Policy(10))
        before = standing(library.verdicts())

    refused = cli("find", upload("b", blots(2))["thumbnail_url"], "--data", data)
    [command] = re.findall("`sameframe (.*)`", refused.stderr)
    assert (refused.returncode, cli(*shlex.split(command)).returncode) == (1, 0)
    (film := tmp_path / "film.avi").write_bytes(filmed(frames(7, 40), "avi", "mpeg4"))
    with Library(shlex.split(command)[-1], create=False) as library:
        assert standing(library.verdicts()) == before
        again = [upload("x", blots(2).rotate(180)), {"video_id": "y", "video_url": film}]
        assert standing(library.ingest(again)) == {"x": "b", "y": "film"}


@pytest.mark.parametrize("copied", [False, True], ids=["in place", "rebuilt elsewhere"])
def test_an_id_that_is_masked_today_still_names_its_video(upload, tmp_path, copied):
    data = unpacked("folder-2", tmp_path / "old library")
    with closing(sqlite3.connect(data / "sameframe.db")) as database, database:
        database.create_function("changed", 1, with_whole_id)
        query = """SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
            WHERE t.type = 'table' AND t.name NOT LIKE 'title\\_%' ESCAPE '\\'"""
        for name, column in database.execute(query).fetchall():
            new = f'changed("{column}")'
            database.execute(f'UPDATE {name} SET "{column}" = {new} WHERE "{column}" != {new}')
    if copied:
        with Library(data) as library:
            library.rebuild(into=(data := tmp_path / "copy"))
    with Library(data) as library:
        library.set_chart({"region": "KR", "chart": [WHOLE_ID], "seen_at": "2026-01-01T02:00:00Z"})
        assert table(data, "SELECT video_id FROM feeds WHERE region = 'KR'") == [(WHOLE_ID,)]
        feed = (data / "feeds/KR/feed.json").read_text()
        assert ("https://b.example/v?***#id=" in feed, "Zq7sEcReT9" in feed) == (True, False)
        answers_to_its_whole_id(library, upload)


def test_a_format_2_picture_gains_its_closer_picture_when_it_is_next_read(site, tmp_path):
    data = unpacked("folder-2", tmp_path / "old library")
    site.routes["/a"] = encoded(blots(1))
    copy = encoded(ImageOps.pad(blots(1), (240, 180)))
    ImageDraw.Draw(marked := Image.open(io.BytesIO(copy))).text((20, 40), "NEW", font_size=30)
    with Library(data, allow_hosts=["127.0.0.1"]) as library:

        def found():
            [match] = [m for m in library.find(encoded(marked)) if m.video_id == "a"]
            return [difference.kind for difference in match.differences]

        before, verdict = found(), library.verdict("a")
        [after] = library.ingest([{"video_id": "a", "thumbnail_url": f"{site.url}/a"}])
        assert (before, found()) == ([], ["added"])
        assert (after.status, library.verdict("a-small").duplicate_of) == (verdict.status, "a")
