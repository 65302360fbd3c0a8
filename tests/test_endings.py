"""A command that cannot finish ends with the right status, no traceback, and no worker left."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import pytest

from sameframe import Library
from sameframe.pool import jobs
from sameframe.pool.workers import WorkerLostError
from tests.conftest import COMMAND, on_linux, write_lines
from tests.support.commands import Command, blots, encoded, server, stream
from tests.support.kafka import wait_until
from tests.support.site import stall
from tests.test_workers import results_of
from tests.youtube import KEY, Api

pytestmark = on_linux


def ended(*words, **options):
    options |= {"stderr": subprocess.PIPE, "env": os.environ | {"PYTHONUNBUFFERED": ""}}
    done = subprocess.run([*COMMAND, *words], text=True, **options)
    return done.returncode, done.stderr


def test_output_that_has_nowhere_to_go(tmp_path, cli):
    reading, closed = os.pipe()
    os.close(reading)
    with open(closed, "w") as pipe, open("/dev/full", "w") as full:
        assert ended("ingest", stream(tmp_path, 3), "--json", stdout=pipe, cwd=tmp_path) == (
            141,
            "",
        )
        assert ended("verdicts", stdout=pipe, cwd=tmp_path) == (141, "")
        assert ended("export", "verdicts", stdout=full, cwd=tmp_path) == (
            1,
            "error: cannot write to standard output: No space left on device\n",
        )
    assert ended("verdicts", "--json", preexec_fn=lambda: os.close(1), cwd=tmp_path) == (0, "")
    assert cli("verdicts", "--json").records[0]["video_id"] == "v0"


def test_ctrl_c_does_not_wait_for_a_stalled_server(tmp_path, site):
    site.routes["/a"] = stall
    file = write_lines(tmp_path / "u.jsonl", [{"video_id": "a", "video_url": f"{site.url}/a"}])
    command = Command("ingest", file, "--data", tmp_path / "data", "--allow-host", site.url)
    wait_until(lambda: site.hits, "the request")
    command.process.send_signal(signal.SIGINT)
    assert (command.wait(), site.hits["/a"]) == ((130, "", ""), 1)


def half_sent(request):
    request.answer(200, bytes(2 << 20), {"Content-Length": 4 << 20})
    stall(request)


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """Gives what we have in the temporary folder, for this process and those that it starts."""
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return lambda: [*folder.glob("sameframe-*")]


def wait_for_a_download(temporary):
    wait_until(lambda: any(file.stat().st_size for file in temporary()), "the download")


@pytest.mark.parametrize("name", ["ingest", "watch", "poll", "find", "compare"])
def test_sigterm_ends_a_command_in_order(tmp_path, site, temporary, name):
    api, url, data = Api(site, a=1), f"{site.url}/vi/a", ("--data", tmp_path / "data")
    api.charts["JP"], site.routes["/vi/a"] = ["a"], half_sent
    file = write_lines(tmp_path / "u.jsonl", [{"video_id": "a", "video_url": url}])
    with Library(tmp_path / "data"):
        words = {
            "ingest": ["ingest", file, *data],
            "watch": ["ingest", file, tmp_path / "data", "--watch", *data],
            "poll": ["poll", *api.options, "--regions", "JP", *data],
            "find": ["find", url, *data],
            "compare": ["compare", url, url],
        }[name]
    command = Command(*words, "--allow-host", site.url, env={"YOUTUBE_API_KEY": KEY})
    wait_for_a_download(temporary)
    for _ in range(2):  # as `timeout` does
        command.process.terminate()
    assert (command.wait().status, temporary()) == (0 if name == "watch" else 143, [])


def test_a_stopped_server_leaves_no_download(tmp_path, site, temporary):
    site.routes["/a"] = half_sent
    with server(tmp_path / "data") as api:
        upload = {"video_id": "a", "video_url": f"{site.url}/a"}
        assert api.ask("/api/uploads", json.dumps(upload).encode())[0] == 202
        wait_for_a_download(temporary)
    assert temporary() == []


@pytest.mark.parametrize(
    ("work", "said"),
    [
        ("stop()", "closed\n"),
        ("run(blocked())", ""),
    ],
)
def test_sigterm_outside_a_loop_and_in_one_that_is_blocked(work, said):
    script = f"""if True:
        import signal, time
        from sameframe.cli import ending
        from sameframe.cli.ending import run
        def stop():
            try:
                signal.raise_signal(signal.SIGTERM)
                time.sleep(100)
            finally:
                print("closed")
        async def blocked():
            stop()
        ending.CLOSE_S = 1
        with ending.ending_cleanly():
            {work}"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, done.stdout, done.stderr) == (143, said, "")


def test_what_kill_9_leaves_is_deleted_but_not_what_is_in_use(tmp_path, site, temporary, cli):
    site.routes["/a"] = half_sent
    command = Command("compare", *[f"{site.url}/a"] * 2, "--allow-host", site.url)
    wait_for_a_download(temporary)
    other = "compare", *[f"{site.url}/missing"] * 2, "--allow-host", site.url
    cli(*other)
    command.process.kill()
    assert (command.wait().status, len(temporary())) == (-9, 1)
    cli(*other)
    assert temporary() == []


def crash_with_a_file():
    with jobs._as_file(b"a small video"):
        os._exit(1)


def test_a_lost_worker_leaves_no_file(temporary, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", os.environ["TMPDIR"])
    [result] = results_of([(crash_with_a_file,)])
    assert (type(result), temporary()) == (WorkerLostError, [])


def test_a_second_ctrl_c_ends_a_command_that_cannot_close(tmp_path):
    with Library(tmp_path / "data"), closing(sqlite3.connect(tmp_path / "data/sameframe.db")) as db:
        db.execute("BEGIN IMMEDIATE")  # which the command will wait a minute for
        command = Command("ingest", stream(tmp_path, 1), "--data", tmp_path / "data")
        pid = command.process.pid
        wait_until(lambda: Path(f"/proc/{pid}/task/{pid}/children").read_text(), "its worker")
        time.sleep(1)  # for the fingerprint; sooner, the first Ctrl-C is enough
        wait_until(
            lambda: command.process.send_signal(signal.SIGINT) or command.process.poll(), "its end"
        )
        assert command.wait() in [(-signal.SIGINT, "", ""), (130, "", "")]


def test_a_decoder_keeps_its_warnings_to_itself(tmp_path, cli):
    (tmp_path / "a.jpg").write_bytes(whole := encoded(blots(1)))
    (tmp_path / "b.jpg").write_bytes(whole[:-2] + b"junk" * 9 + whole[-2:])
    done = cli("compare", "a.jpg", "b.jpg", "--json")
    assert (done.records[0]["relation"], done.stderr) == ("duplicate", "")


def test_a_hung_worker_dies_with_its_parent():
    script = """if True:
        import asyncio, os, time
        from sameframe.pool.workers import Workers
        async def main(workers):
            await workers.run(os.getpid)
            asyncio.get_running_loop().call_later(0.2, os.kill, os.getpid(), 9)
            await workers.run(time.sleep, 100)
        asyncio.run(main(Workers(1)))"""
    # The worker has this pipe too, so it ends only when both have.
    done = subprocess.run([sys.executable, "-c", script], stderr=subprocess.PIPE, timeout=60)
    assert (done.returncode, done.stderr) == (-9, b"")
