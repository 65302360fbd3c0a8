"""Moving over from a home-made imagehash table."""

import asyncio
import base64
import csv
import io
import pickle
import sqlite3
from contextlib import aclosing, closing
from pathlib import Path

import imagehash
import numpy as np
import pytest
from PIL import ImageOps

from sameframe import InputError, Library
from sameframe.agents.resolver import resolve
from sameframe.demo.scenes import scene
from sameframe.hash_import.importer import Decisions
from sameframe.hash_import.table import hash_in
from sameframe.schemas.history import Observation
from sameframe.store.database import Database
from sameframe.store.ledger import Ledger
from sameframe.store.videos import Videos
from tests.histories import table
from tests.pictures import encoded

HASH = imagehash.phash(scene(1), 16)
PACKED = bytes.fromhex(str(HASH))


def saved(array):
    np.save(out := io.BytesIO(), array)
    return out.getvalue()


def test_every_spelling_of_a_hash_is_the_same_hash():
    spellings = [
        *(np.packbits(HASH.hash).tobytes(), HASH.hash.tobytes(), saved(HASH.hash)),
        *(HASH.hash.astype(kind).tobytes() for kind in ("int64", "float32")),
        *(str(HASH), str(HASH).upper(), str(HASH).encode(), f"X'{HASH}'", f"\\x{HASH}"),
        *(hex(number := int(str(HASH), 16)), str(number), f"{number:0256b}", repr(PACKED)),
        *(base64.b64encode(PACKED).decode(), str(HASH.hash.tolist()), HASH.hash.tobytes().hex()),
    ]
    assert [hash_in(each) for each in spellings] == [PACKED] * len(spellings)
    assert hash_in("0" * 64) is None


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (str(imagehash.phash(scene(1))), "has 64 bits"),
        (imagehash.phash(scene(1)).hash.tobytes(), "has 64 bits"),
        (pickle.dumps(HASH), "it is a pickle"),
        ("1.23E+63", "not a 256-bit hash"),
        (str(HASH)[:50], "not a 256-bit hash"),
    ],
    ids=range(5),
)
def test_what_is_not_such_a_hash_is_named(value, cause):
    with pytest.raises(InputError, match=cause):
        hash_in(value)


def test_decisions_may_name_rows_and_may_loop():
    said = {"a": "0", "b": "1.0", "c": "b", "d": "d", "x": "y", "y": "x"}
    decisions = Decisions(said, {"1": "a"})
    assert decisions.originals == {"b": "a", "c": "b", "x": "y", "y": "x"}
    assert (decisions.end_of("c"), decisions.end_of("x")[0]) == (("a", 2), decisions.end_of("y")[0])


def standings(data):
    with Library(data) as library:
        return {
            v.video_id: v.duplicate_of or (v.status, *(m.video_id for m in v.matches))
            for v in library.verdicts()
        }


def test_an_import_and_what_follows_it(cli, upload, tmp_path):
    rows = [  # the picture, whether its file is still there, and the row that it was said to copy
        ("kept", scene(1), True, None),
        ("agreed", scene(1).reduce(2), True, 1),
        ("missed", ImageOps.mirror(scene(1)), True, None),
        ("wronged", scene(2), True, 1),
        ("orphan", scene(7), True, 9),
        ("gone-copy", scene(1).reduce(3), False, None),
        ("gone-said", scene(3), False, 8),
        ("boxed", ImageOps.pad(scene(4), (480, 360)), False, None),
        ("barred", ImageOps.pad(scene(5), (700, 270)), None, None),
    ]
    with closing(sqlite3.connect(old := tmp_path / "old.db")) as db, db:
        db.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, video_id, path, phash, dhash, dup_of)")
        for name, picture, there, original in rows:
            file = Path(upload(name, picture)["thumbnail_url"]).name if there else "absent.jpg"
            hashes = imagehash.phash(picture, 16).hash.tobytes(), str(imagehash.dhash(picture, 16))
            values = name, None if there is None else file, *hashes, original
            db.execute("INSERT INTO t VALUES (NULL, ?, ?, ?, ?, ?)", values)
    before, data = old.read_bytes(), tmp_path / "data"

    done = cli("import", old, "--data", data, "--report", "differences.csv")
    assert (done.returncode, done.stderr) == (0, "9 videos: 5 with a picture, 4 without\n")
    with (tmp_path / "differences.csv").open(encoding="utf-8-sig") as report:
        assert [row[:3] for row in csv.reader(report)][1:] == [
            ["only_ours", "", "missed"],
            ["only_theirs", "kept", "wronged"],
            ["unverified", "barred", "orphan"],
            ["unverified", "boxed", "gone-said"],
        ]
    imported = standings(data)
    assert imported == {
        "kept": ("unique",),
        "agreed": "kept",
        "missed": "kept",
        "wronged": ("unique",),
        "gone-copy": ("related", *imported["gone-copy"][1:]),
        "gone-said": ("related", "boxed"),
        "boxed": ("failed",),
        "orphan": ("unique",),
        "barred": ("related", "orphan"),
    }
    assert ({*imported["gone-copy"][1:]}, old.read_bytes()) == ({"kept", "agreed"}, before)

    with Library(data) as library:
        lost = encoded(scene(4))
        assert [(m.video_id, m.relation, m.verified) for m in library.find(lost)] == [
            ("boxed", "related", False)
        ]
        later = upload("new-4", scene(4)), upload("new-5", rows[-1][1]), upload("new-6", scene(6))
        verdicts = library.ingest(later)
        found = [[(m.video_id, m.verified) for m in v.matches] for v in verdicts]
        assert found == [[("boxed", False)], [("barred", False)], []]
        queue = "SELECT video_id FROM review_queue WHERE video_id GLOB 'new*'"
        assert table(data, queue) == [("new-4",), ("new-5",)]
        assert library.not_duplicate("new-4", "boxed")[-1].status == "unique"
        assert [m.video_id for m in library.find(encoded(rows[-1][1]))] == ["new-5", "barred"]
        library.remove("barred")
        assert [m.video_id for m in library.find(encoded(rows[-1][1]))] == ["new-5"]
        assert table(data, queue) == []
        [back] = library.ingest([upload("gone-copy", scene(1))])
        assert back.duplicate_of == "kept"
        library.apply(50)
        settled = table(data, "SELECT * FROM videos")
        library.rebuild()
        assert table(data, "SELECT * FROM videos") == settled

    done = cli("import", old, "--data", data, "--trust", "--json")
    assert "on the table's word: 3" in done.stderr and len(done.records) == 5
    assert [standings(data)[v] for v in ("wronged", "gone-said")] == ["kept", "boxed"]
    whole, *others = [asyncio.run(resolved(data, size)) for size in (99, 1, 4)]
    assert others == [whole, whole] and any(step.hash_matches for step in whole if step.digest)


async def resolved(data, size):
    """The ledger's steps with no candidates, by a resolver that restarts every other batch."""
    async with (
        Database.frozen(data / "sameframe.db") as source,
        aclosing(await Database.open(data / f"{size}.db")) as target,
    ):
        entries = await Ledger(source).after(0, 99)
        for start in range(0, len(entries), size):
            if not start // size % 2:
                videos = Videos(target)
            await resolve(videos, videos.record, entries[start : start + size], {}, {})
        steps = (await videos.history.between(0, 99)).values()
        return [step for each in steps for step in each if isinstance(step, Observation)]


def test_a_csv_with_only_one_hash_and_a_bad_row(cli, tmp_path):
    dhash = imagehash.dhash(scene(1), 16)
    lines = ["Key;Edges", f"007;{dhash}", f"-x;{dhash}", "short;00ff00ff00ff00ff", "Total: 3"]
    (tmp_path / "old.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")
    refused = cli("import", "old.csv", "--data", "data")
    assert "phash or dhash" in refused.stderr and not (tmp_path / "data").exists()
    done = cli(
        "import", "old.csv", "--data", "data", "--column=video_id=Key", "--column=dhash=Edges"
    )
    said = ["line 4: `dhash`: '00ff00ff00ff00ff' has 64 bits", "line 5", "1 rejected"]
    assert (done.returncode, [words for words in said if words not in done.stderr]) == (1, [])
    expected = {"007": ("failed",), "-x": ("related", "007"), "short": ("failed",)}
    assert standings(tmp_path / "data") == expected
