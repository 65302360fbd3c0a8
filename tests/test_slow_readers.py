"""Output that nobody reads holds up only the command that prints it."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import tracemalloc
from contextlib import contextmanager, suppress

import pytest

from sameframe import Library
from sameframe.cli.spool import room, spooled_output
from tests.conftest import COMMAND, on_linux, write_lines
from tests.support.commands import blots, read
from tests.support.kafka import wait_until
from tests.youtube import KEY, Api

pytestmark = on_linux

PATIENCE_S = 45  # after which a removal counts as stalled; SQLite gives up on a reader after 60
BULKY = {"filler": "x" * 200_000}  # a few of these verdicts are more than a command runs ahead by


@contextmanager
def full_pipe():
    """Its two ends, as files. The next write to it blocks."""
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with suppress(BlockingIOError):
        while True:
            os.write(writing, b"\n" * 4096)
    os.set_blocking(writing, True)
    with open(reading, "rb") as out, open(writing, "w") as into:
        yield out, into


@contextmanager
def unread(*words, streams=("stdout",)):
    with full_pipe() as (out, into):
        ends = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        ends |= dict.fromkeys(streams, into)
        with subprocess.Popen([*COMMAND, *map(str, words)], **ends) as process:
            into.close()
            try:
                yield process, out
            finally:
                process.kill()


def take_down(data, video_id):
    """From another process, once the video is there."""
    wait_until(lambda: (video_id,) in read(data, "SELECT video_id FROM videos"), video_id)
    subprocess.run([*COMMAND, "remove", video_id, "--data", data], timeout=PATIENCE_S, check=True)


@pytest.fixture
def data(tmp_path):
    with Library(tmp_path / "data"):
        return tmp_path / "data"


@pytest.fixture
def uploads(upload):
    return [upload(f"v{n}", blots(n), metadata=BULKY) for n in range(8)]


def test_ingest_judges_for_others_while_it_waits_and_then_prints_everything(data, uploads):
    file = write_lines(data.parent / "u.jsonl", uploads)
    with unread("ingest", file, "--json", "--data", data) as (process, out):
        take_down(data, "v0")
        printed = [json.loads(line)["video_id"] for line in out if line.strip()]
        assert (printed, process.wait()) == ([f"v{n}" for n in range(8)], 0)


def test_text_and_complaints_hold_up_nothing_and_ctrl_c_ends_the_wait(data, uploads):
    file = write_lines(data.parent / "u.jsonl", [uploads[0], "no upload", uploads[1]])
    with unread("ingest", file, "--data", data, streams=("stdout", "stderr")) as (process, _):
        take_down(data, "v1")
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE_S) == 130


def test_poll_holds_up_nothing_and_ends_when_its_reader_leaves(data, site, monkeypatch):
    monkeypatch.setenv("YOUTUBE_API_KEY", KEY)
    (api := Api(site, a=1, b=2)).charts = {"JP": ["a", "b"]}
    with unread("poll", *api.options, "--regions=JP", "--json", "--data", data) as (process, out):
        take_down(data, "a")
        out.close()
        assert process.wait(PATIENCE_S) == 141


def test_an_export_keeps_no_transaction_open_for_its_reader(data, uploads):
    with Library(data) as library:
        library.ingest(uploads)
    with unread("export", "verdicts", "--json", "--data", data) as (process, out):
        while not out.readline().strip():  # once it has its transaction, nothing more is read
            pass
        take_down(data, "v7")
        assert json.loads(out.read().split(b"\n")[-2])["status"] == "unique"
        assert process.wait() == 0


def test_what_waits_is_not_in_memory_and_a_command_that_can_wait_does(monkeypatch):
    megabyte, count = b"x" * (1 << 20), 32

    def read_all():
        size = 0
        while size < count * len(megabyte):
            size += out.read1().count(b"x")

    async def flood():
        with spooled_output():
            tracemalloc.start()
            for _ in range(count):
                sys.stdout.buffer.write(megabyte)
            _, peak = tracemalloc.get_traced_memory()
            tracemalloc.stop()
            waiting = asyncio.create_task(room())
            await asyncio.sleep(0)
            held = not waiting.done()
            await asyncio.gather(waiting, asyncio.to_thread(read_all))
        return held, peak < 8 * len(megabyte)

    with full_pipe() as (out, into), monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", into)
        assert asyncio.run(flood()) == (True, True)


def test_a_replay_that_owns_the_library_holds_up_nothing(library, uploads, tmp_path):
    library.ingest(uploads)
    library.backup(data := tmp_path / "copy")
    with unread("replay", "--tolerance=4", "--apply", "--json", "--data", data) as (process, out):
        wait_until(lambda: len(read(data, "SELECT * FROM policies")) == 2, "the new policy")
        take_down(data, "v7")
        assert (len(out.read().strip().splitlines()), process.wait()) == (8, 0)
