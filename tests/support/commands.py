"""The real command as a process, something for it to read, and what it leaves behind."""

import io
import json
import os
import re
import sqlite3
import subprocess
import sys
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from random import Random
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

from PIL import Image, ImageOps

PATIENCE_S = 300  # after which a command counts as hung
MEMORY_CAP = f"-v {1 << 20}"  # 1 GB of address space for each process, as `ulimit` takes it
MARK = "PYTHON_FAULTS_RUN"  # in the environment; a command's workers inherit names like this


class FaultError(AssertionError):
    """sameframe did not hold up."""


def expect(holds: object, what: str) -> None:
    if not holds:
        raise FaultError(what)


class Ended(NamedTuple):
    status: int
    out: str
    said: str  # on standard error

    @property
    def records(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.out.split("\n")[:-1]]


class Command:
    def __init__(self, *words: object, ulimit: str = "", env: Mapping[str, str] = {}) -> None:
        self.mark, self._out, self._said = uuid.uuid4().hex, TemporaryFile(), TemporaryFile()  # noqa: SIM115
        limited = ["sh", "-c", f'ulimit {ulimit}; exec "$@"', "sh"] if ulimit else []
        self.process = subprocess.Popen(
            [*limited, sys.executable, "-m", "sameframe", *map(str, words)],
            stdin=subprocess.DEVNULL,
            stdout=self._out,
            stderr=self._said,
            env={**os.environ, **env, MARK: self.mark},
        )

    @property
    def said(self) -> str:
        return _text(self._said)

    def processes(self) -> list[Path]:
        """It and its workers, as folders under /proc, whoever their parent is now."""
        found = []
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                ours = b"sameframe" in (folder / "cmdline").read_bytes()
                if ours and f"{MARK}={self.mark}".encode() in (folder / "environ").read_bytes():
                    found.append(folder)
        return found

    def wait(self) -> Ended:
        """However it ends, it must leave no traceback and no process."""
        with self._out, self._said:
            try:
                self.process.wait(PATIENCE_S)
            finally:
                self.process.kill()
            deadline = time.monotonic() + PATIENCE_S
            while left := self.processes():
                expect(time.monotonic() < deadline, f"it left {left} running")
                time.sleep(0.02)
            ended = Ended(self.process.returncode, _text(self._out), self.said)
        expect("Traceback" not in ended.said and "Exception" not in ended.said, ended.said)
        return ended


def _text(file: IO[bytes]) -> str:
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0).decode(errors="replace")


def done(*words: object, ulimit: str = "") -> Ended:
    ended = Command(*words, ulimit=ulimit).wait()
    expect(ended.status == 0, f"{words[0]} ended with {ended.status}: {ended.said}")
    return ended


class Server(NamedTuple):
    command: Command
    port: int

    def ask(self, path: str, body: bytes | None = None) -> tuple[int, Any]:
        with closing(HTTPConnection("127.0.0.1", self.port, PATIENCE_S)) as connection:
            connection.request("GET" if body is None else "POST", path, body)
            answer = connection.getresponse()
            text, is_json = answer.read(), "json" in answer.getheader("Content-Type", "")
            return answer.status, json.loads(text) if is_json else text


@contextmanager
def server(data: Path, ulimit: str = "", env: Mapping[str, str] = {}) -> Iterator[Server]:
    words = "serve", "--data", data, "--port", 0, "--allow-host", "127.0.0.1"
    command = Command(*words, ulimit=ulimit, env=env)
    try:
        while not (port := re.search(r"Serving on \S+:(\d+)", command.said)):
            expect(command.process.poll() is None, command.said)
            time.sleep(0.05)
        yield Server(command, int(port[1]))
    finally:
        command.process.terminate()
        ended = command.wait()
    expect(ended.status == 0, f"the server ended with {ended.status}: {ended.said}")


def blots(seed: int, size: tuple[int, int] = (240, 136)) -> Image.Image:
    """Unlike any other seed's, and quick to make."""
    small = Image.frombytes("RGB", (14, 8), Random(seed).randbytes(14 * 8 * 3))
    return small.resize(size, Image.Resampling.BICUBIC)


def encoded(picture: Image.Image, kind: str = "JPEG", **options: Any) -> bytes:
    picture.save(data := io.BytesIO(), kind, **options)
    return data.getvalue()


def write_uploads(file: Path, uploads: Iterable[Mapping[str, object]]) -> Path:
    file.write_text("".join(json.dumps(upload) + "\n" for upload in uploads))
    return file


def spelled(number: int) -> str:
    """For a title of its own. Titles that differ only in a number keep a copy visible."""
    return "".join("bcdfghjknp"[int(digit)] + "a" for digit in str(number))


def stream(folder: Path, count: int) -> Path:
    """Every third upload is a mirrored copy of an earlier one."""
    dice, uploads = Random(count), []
    for number in range(count):
        picture = blots(number)
        if number % 3 == 2:
            picture = ImageOps.mirror(blots(dice.randrange(0, number, 3)))
        picture.save(folder / f"{number}.jpg")
        about = {"title": f"Blots {spelled(number)}", "region": "JP", "seen_at": "2026-01-01"}
        uploads.append({"video_id": f"v{number}", "thumbnail_url": f"{number}.jpg", **about})
    return write_uploads(folder / "uploads.jsonl", uploads)


def read(data: Path, query: str) -> list[Any]:
    with closing(sqlite3.connect(data / "sameframe.db")) as database:
        return database.execute(query).fetchall()


def contents(data: Path) -> list[list[Any]]:
    """All that two runs over the same uploads must share: not when each upload was received."""
    query = "SELECT name FROM pragma_table_info('videos') WHERE name NOT IN ('latest', 'earlier')"
    columns = ", ".join(name for (name,) in read(data, query)) or "*"
    tables = "verdicts", "history WHERE kind = 'seen'", "sightings", "ties", "feeds"
    selections = f"{columns} FROM videos", *(f"* FROM {table}" for table in tables)
    return [read(data, f"SELECT {selection} ORDER BY 1, 2") for selection in selections]
