"""Who else may read a library's files."""

import os
import stat
import subprocess

import pytest

from sameframe import Library
from sameframe.store.atomic import replace_file
from tests.conftest import COMMAND, on_linux
from tests.support.commands import blots

pytestmark = on_linux

# Root reads any file unless it gives these up.
POWERS = "-dac_override,-dac_read_search"


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def closed(folder):
    return sorted(path.name for path in [folder, *folder.rglob("*")] if not mode(path) & 0o044)


def test_all_that_holds_uploads_is_closed_and_the_feeds_are_open(tmp_path, upload):
    with Library(data := tmp_path / "data") as library:
        library.ingest([upload("a", blots(1), region="JP")])
        assert closed(data) == ["sameframe.db", "sameframe.db-shm", "sameframe.db-wal"]
        library.backup(tmp_path / "backup")
        library.rebuild(into=tmp_path / "rebuilt")
    assert closed(data) == ["sameframe.db", "shard-0-of-1.zip"]
    assert closed(tmp_path / "backup") == ["sameframe.db"]
    assert closed(tmp_path / "rebuilt") == ["sameframe.db", "shard-0-of-1.zip"]
    assert [*map(mode, (data, data / "feeds/JP", data / "feeds/JP/feed.json"))] == [
        *(0o755, 0o755, 0o644)
    ]


def test_modes_that_the_owner_chose_are_kept(tmp_path, upload):
    files = [tmp_path / "data/sameframe.db", tmp_path / "data/shard-0-of-1.zip"]
    with Library(tmp_path / "data") as library:
        library.ingest([upload("a", blots(1))])
    for file in files:
        file.chmod(0o660)
    snapshot = files[1].read_bytes()
    with Library(tmp_path / "data") as library:
        library.ingest([upload("b", blots(2))])
    assert ([*map(mode, files)], files[1].read_bytes() != snapshot) == ([0o660, 0o660], True)


def test_a_file_is_closed_before_anything_is_written_to_it(tmp_path):
    (partial := tmp_path / "a.partial").write_text("left by a crash")
    replace_file(tmp_path / "a", lambda out: out.write(b"%o" % mode(partial)), private=True)
    assert (tmp_path / "a").read_text() == "600"


def test_a_user_who_is_shut_out_is_told_so(tmp_path):
    with Library(tmp_path):
        pass
    (tmp_path / "sameframe.db").chmod(0)
    mortal = [] if os.getuid() else ["setpriv", f"--bounding-set={POWERS}", f"--inh-caps={POWERS}"]
    done = subprocess.run([*mortal, *COMMAND, "status", "--data", tmp_path], capture_output=True)
    assert done.stderr.endswith(b"this user may not read it; run the command as its owner\n")
