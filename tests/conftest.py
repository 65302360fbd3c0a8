import json
import signal
import subprocess
import sys
from contextlib import ExitStack
from itertools import count

import pytest
from hypothesis import settings

from sameframe import Library
from tests.films import film
from tests.support.site import Site

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

COMMAND = [sys.executable, "-m", "sameframe"]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and its limits")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a broker, a server or a file's fixtures run in one process."""
    for item in items:
        folder = item.path.parent.name
        item.add_marker(pytest.mark.xdist_group(item.path.stem if folder == "tests" else folder))


@pytest.fixture
def upload(tmp_path):
    """Saves a picture, and gives an upload of it."""
    numbers = count()

    def make(video_id, picture, suffix=".jpg", **fields):
        file = tmp_path / f"{next(numbers)}{suffix}"
        picture.save(file, quality=82)
        return {"video_id": video_id, "thumbnail_url": str(file), **fields}

    return make


@pytest.fixture
def library(tmp_path):
    with Library(tmp_path / "data", allow_hosts=["127.0.0.1"]) as opened:
        yield opened


@pytest.fixture
def judge(library):
    """Ingests uploads, and gives each one's status, or the original that hides it."""
    return lambda *uploads: [v.duplicate_of or v.status for v in library.ingest(uploads)]


@pytest.fixture
def cli(tmp_path):
    def run(*words, stdin=None):
        command = [*COMMAND, *map(str, words)]
        done = subprocess.run(command, cwd=tmp_path, input=stdin, capture_output=True, text=True)
        if "--json" in words:
            done.records = [json.loads(line) for line in done.stdout.splitlines()]
        return done

    return run


def write_lines(file, uploads):
    file.write_text("".join(json.dumps(upload) + "\n" for upload in uploads))
    return file


@pytest.fixture
def new_site():
    with ExitStack() as sites:
        yield lambda: sites.enter_context(Site())


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture
def video(tmp_path):
    """Films a shot, and gives an upload of it."""
    numbers = count()

    def make(video_id, shot, suffix=".mp4", about=(), **options):
        file = film(tmp_path / f"video{next(numbers)}{suffix}", shot, **options)
        return {"video_id": video_id, "video_url": str(file), **dict(about)}

    return make


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and the commands under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
