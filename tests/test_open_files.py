"""Many hosts, and few open files."""

import asyncio
import os
import resource
import socket
import sqlite3
import threading
from contextlib import ExitStack, aclosing, contextmanager

import pytest

from sameframe import MediaError
from sameframe.media.addresses import AllowedHosts
from sameframe.media.fetch import Fetcher
from sameframe.media.limits import FetchLimits
from sameframe.media.open_files import raise_limit
from sameframe.pool.workers import Workers
from sameframe.store.errors import explained
from tests.conftest import on_linux, write_lines
from tests.films import film, pan
from tests.support.commands import blots, done, encoded
from tests.test_fetch import body_of

pytestmark = on_linux

HOSTS = 400  # well past 256, and quicker than thousands
TOO_MANY = "too many files and connections are open; raise the limit with `ulimit -n`"


@contextmanager
def many_hosts(site, count):
    """Gives the ports of as many listeners, which all serve the site's routes."""
    raise_limit()
    loop = asyncio.new_event_loop()
    with ExitStack() as stack:
        listeners = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        for each in listeners:
            loop.add_reader(each, lambda each=each: site.process_request(*each.accept()))
        (thread := threading.Thread(target=loop.run_forever)).start()
        try:
            yield [each.getsockname()[1] for each in listeners]
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()


def test_an_ingest_from_many_hosts_fits_the_limit_of_macos(tmp_path, site):
    site.routes["/video"] = film(tmp_path / "a.mp4", pan(1, 0.5)).read_bytes()
    site.routes |= {f"/{n}": encoded(blots(n)) for n in range(HOSTS)}
    with many_hosts(site, HOSTS) as ports:
        uploads = [
            {"video_id": str(n), "thumbnail_url": f"http://127.0.0.1:{port}/{n}"}
            | ({"video_url": f"http://127.0.0.1:{port}/video"} if n % 40 == 0 else {})
            for n, port in enumerate(ports)
        ]
        file = write_lines(tmp_path / "u.jsonl", uploads)
        words = "--data", tmp_path / "data", "--allow-host", "127.0.0.1", "--json"
        verdicts = done("ingest", file, *words, ulimit="-n 256").records
    assert [v["reason"] for v in verdicts if v["status"] == "failed"] == []
    assert (len(verdicts), site.hits.total()) == (HOSTS, HOSTS + HOSTS // 40)


def open_files():
    return len(os.listdir("/proc/self/fd"))


def test_a_silent_host_with_many_addresses_takes_two_sockets(monkeypatch):
    async def most_opened(port):
        limits, counts = FetchLimits(attempts=1, attempt_s=1.2), [open_files()]
        async with aclosing(Fetcher(AllowedHosts(["silent.test"]), limits)) as fetcher:
            fetching = asyncio.create_task(body_of(fetcher, f"http://silent.test:{port}/"))
            while not (await asyncio.wait([fetching], timeout=0.05))[0]:
                counts.append(open_files())
            assert isinstance(fetching.exception(), MediaError)
        return max(counts) - counts[0]

    # A listener whose queue is full answers nobody.
    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as listener,
        socket.create_connection(address := listener.getsockname()),
    ):
        answers = socket.getaddrinfo(*address, type=socket.SOCK_STREAM) * 8
        monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: answers)
        assert 1 <= asyncio.run(most_opened(address[1])) <= 2


@contextmanager
def no_file_to_spare():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_running_out_is_not_blamed_on_the_disk(tmp_path):
    with no_file_to_spare():
        with pytest.raises(sqlite3.OperationalError) as caught:
            sqlite3.connect(tmp_path / "a.db")
        message = str(explained(tmp_path / "a.db", caught.value))
    assert message == f"cannot use {tmp_path}/a.db: {TOO_MANY}"


def test_running_out_is_not_blamed_on_a_host_or_a_decoder():
    async def errors(port):
        fetcher = Fetcher(AllowedHosts(["127.0.0.1"]), FetchLimits(attempts=1))
        async with aclosing(fetcher), aclosing(Workers(1)) as workers:
            with no_file_to_spare():
                work = body_of(fetcher, f"http://127.0.0.1:{port}/"), workers.run(os.getpid)
                return [*map(str, await asyncio.gather(*work, return_exceptions=True))]

    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert asyncio.run(errors(port)) == [TOO_MANY, f"could not start: {TOO_MANY}"]
