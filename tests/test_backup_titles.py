"""A backup tells a damaged title index from one that SQLite 3.44 to 3.46.0 only calls damaged."""

import sqlite3
from contextlib import closing

import pytest

from sameframe import Library, LibraryError
from sameframe.store.database import Database
from tests.support.commands import blots, read

COMPLAINT = "malformed inverted index for FTS5 table main.title_index"
FOUND = "SELECT words FROM title_index WHERE title_index MATCH 'kept'"


@pytest.fixture
def data(tmp_path, upload):
    """Every word has left its index once, which is what misleads those releases."""
    with Library(tmp_path / "data") as library:
        library.ingest(upload(f"v{n}", blots(n), title=f"qwertz {n}") for n in range(2))
        library.remove("v0")
        library.remove("v1")
        library.ingest([upload("v2", blots(2), title="kept")])
    return tmp_path / "data"


@pytest.fixture
def complaining(monkeypatch):
    """Has any SQLite make that complaint first, and leaves all else real."""
    real, complaints = Database.read, [COMPLAINT]

    async def answer(database, query, *parameters):
        if "integrity_check" in query and complaints:
            return [(complaints.pop(),)]
        return await real(database, query, *parameters)

    monkeypatch.setattr(Database, "read", answer)


@pytest.mark.parametrize("forced", [False, True], ids=["this SQLite", "one that complains"])
def test_a_sound_library_is_backed_up_without_its_removed_titles(data, tmp_path, forced, request):
    if forced:
        request.getfixturevalue("complaining")
    with Library(data) as library:
        library.backup(copy := tmp_path / "copy")
    assert (read(copy, "PRAGMA integrity_check"), read(copy, FOUND)) == ([("ok",)], [("kept",)])
    files = [*data.glob("sameframe.db*"), *copy.glob("sameframe.db*")]
    assert [file for file in files if b"qwertz" in file.read_bytes()] == []


@pytest.mark.parametrize(
    "damage",
    [
        "INSERT INTO title_index (rowid, words) VALUES (99, 'stray')",
        "UPDATE titles SET words = 'kept and more'",
        # The index is sound, and its false complaint must not hide this.
        """PRAGMA writable_schema = ON; UPDATE sqlite_schema
        SET sql = replace(sql, 'seen_at, video_id', 'video_id, seen_at')
        WHERE name = 'videos_by_time'""",
    ],
    ids=["a word too many", "words missing", "another index"],
)
def test_real_damage_is_refused(data, tmp_path, complaining, damage):
    with closing(sqlite3.connect(data / "sameframe.db", isolation_level=None)) as database:
        database.executescript(damage)
    with Library(data) as library, pytest.raises(LibraryError, match="is damaged"):
        library.backup(tmp_path / "copy")
