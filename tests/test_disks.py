"""A disk that is full or read-only, a folder that is shared, and backups."""

import asyncio
import json
import os
import shutil
import sqlite3
import subprocess
import threading
from contextlib import aclosing, closing

import pytest

from sameframe import Library, LibraryError, read_uploads
from sameframe.store.database import Database
from tests.conftest import COMMAND, on_linux
from tests.support.commands import Command, blots, contents, done, encoded, read, server, stream
from tests.support.kafka import wait_until
from tests.support.site import stall

pytestmark = on_linux
resource = pytest.importorskip("resource")

# Root heeds a file's permissions only without these.
MORTAL = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (not os.getuid())


@pytest.fixture(scope="module")
def calm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calm")
    with Library(folder / "data") as library:
        library.ingest(read_uploads(stream(folder, 24)))
    return folder


@pytest.fixture
def data(calm, tmp_path):
    return shutil.copytree(calm / "data", tmp_path / "data")


def one_line(said):
    [line] = said.splitlines()
    return line.removeprefix("error: ")


def test_a_disk_that_fills_loses_nothing(calm, tmp_path):
    with Library(data := tmp_path / "data"):
        pass
    words = "ingest", calm / "uploads.jsonl", "--data", data
    full = Command(*words, ulimit="-f 400").wait()
    assert (full.status, "check the disk's room" in one_line(full.said)) == (1, True)
    # With no room even for SQLite's lock file, it can still be read.
    assert (
        done("status", "--json", "--data", calm / "data", ulimit="-f 8").records[0]["videos"] == 24
    )
    done(*words)
    assert contents(data) == contents(calm / "data")


def test_a_server_refuses_while_the_disk_is_full_and_then_goes_on(data, site):
    site.routes["/a"] = encoded(blots(99))
    upload = json.dumps({"video_id": "a", "thumbnail_url": f"{site.url}/a"}).encode()
    with server(data) as api:
        pid, limit = api.command.process.pid, resource.RLIMIT_FSIZE
        before = resource.prlimit(pid, limit, (2000, resource.getrlimit(limit)[1]))
        refused = api.ask("/api/uploads", upload), api.ask("/api/lookup", site.routes["/a"])
        assert [status for status, _ in refused] == [503, 503]
        assert api.ask("/api/verdict?video_id=v2")[1]["duplicate_of"] == "v0"
        resource.prlimit(pid, limit, before)
        assert api.ask("/api/uploads?wait=true", upload)[1]["verdicts"][0]["status"] == "unique"


def test_a_read_only_library_is_read_and_not_changed(calm, data, tmp_path):
    def run(*words):
        command = [*MORTAL, *COMMAND, *words, "--data", data]
        return subprocess.run(command, capture_output=True, text=True)

    subprocess.run(["chmod", "-R", "a-w", data], check=True)
    assert "v0" in run("find", calm / "2.jpg").stdout
    assert run("backup", tmp_path / "copy").returncode == 0
    for words in (["remove", "v0"], ["ingest", calm / "uploads.jsonl"]):
        assert one_line(run(*words).stderr).endswith("the library is read-only")
    subprocess.run(["chmod", "-R", "u+w", data], check=True)
    assert contents(data) == contents(tmp_path / "copy") == contents(calm / "data")


@pytest.mark.parametrize("content", [b"", b"nonsense" * 999], ids=["empty", "overwritten"])
def test_a_ruined_file_is_not_taken_for_a_new_library(data, content):
    (data / "sameframe.db").write_bytes(content)
    with pytest.raises(LibraryError, match=r"is damaged.*backup"), Library(data):
        pass
    assert (data / "sameframe.db").read_bytes() == content


def test_a_record_from_a_later_release_is_refused(data, tmp_path):
    file = data / "sameframe.db"
    file.write_bytes(file.read_bytes().replace(b"type\xa6policy", b"type\xa6future"))
    with Library(data) as library, pytest.raises(LibraryError, match="upgrade sameframe"):
        library.backup(tmp_path / "copy")
    assert [*tmp_path.iterdir()] == [data]


def test_a_new_file_that_another_process_holds_is_waited_for(tmp_path):
    with closing(sqlite3.connect(tmp_path / "sameframe.db", check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        (letting_go := threading.Timer(0.3, other.rollback)).start()
        with Library(tmp_path) as library:
            assert library.status().ledger == 1
        letting_go.join()


def test_a_file_that_is_read_without_locks_must_not_change(data):
    async def overtaken():
        async with aclosing(await Database.open(data / "sameframe.db", unlocked=True)) as database:
            assert await database.setting("resolved") == 25
            with Library(data) as library:
                library.remove("v0")
            await database.setting("resolved")

    with pytest.raises(LibraryError, match="changed while it was read"):
        asyncio.run(overtaken())


def test_processes_that_start_together_make_one_library(calm, tmp_path):
    words = "ingest", calm / "uploads.jsonl", "--data", tmp_path / "data", "--json"
    first, second = (command.wait() for command in [Command(*words), Command(*words)])
    assert (first.status, second.status, first.out) == (0, 0, second.out)
    # Each is a sighting of what the other sent, so the ledger's numbers depend on their timing.
    both, one = contents(tmp_path / "data"), contents(calm / "data")
    assert sorted(row[-1] for row in both[1]) == sorted(row[-1] for row in one[1])
    assert both[3:] == one[3:]


def test_a_backup_of_a_running_server_has_all_that_it_acknowledged(data, tmp_path, site):
    site.routes["/a"] = stall
    waiting = json.dumps({"video_id": "waiting", "thumbnail_url": f"{site.url}/a"}).encode()
    with server(data) as api:
        assert api.ask("/api/removals", b'{"video_ids": ["v1"]}')[0] == 200
        assert api.ask("/api/uploads", waiting)[0] == 202
        done("backup", backup := tmp_path / "backup", "--data", data)
        with Library(data) as library:
            library.rebuild(into=tmp_path / "rebuilt")
            with pytest.raises(LibraryError, match="is in use"):
                library.backup(backup)
    assert contents(backup) == contents(data)
    assert read(tmp_path / "rebuilt", "SELECT count(*) FROM inbox") == [(1,)]

    shutil.rmtree(data)
    shutil.copytree(backup, data)
    site.routes["/a"] = encoded(blots(3).reduce(2))
    with server(data) as api:
        wait_until(lambda: api.ask("/api/verdict?video_id=waiting")[0] == 200, "its verdict")
        assert api.ask("/api/verdict?video_id=waiting")[1]["duplicate_of"] == "v3"
