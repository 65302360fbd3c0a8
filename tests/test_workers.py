import asyncio
import os
import signal
import subprocess
import sys
import time
from contextlib import aclosing

import pytest

from sameframe.media.progress import advance
from sameframe.pool import cores
from sameframe.pool.workers import WorkerLostError, Workers
from tests.conftest import on_linux


class FussyError(Exception):
    def __init__(self, one, other):
        super().__init__(one + other)


def fuss():
    raise FussyError("cannot be ", "unpickled")


def plod(seconds):
    for _ in range(seconds * 10):
        time.sleep(0.1)
        advance()
    return "done"


def results_of(jobs, **options):
    async def run():
        async with aclosing(Workers(count=1, job_s=2)) as workers:
            running = (workers.run(*job, **options) for job in jobs)
            return await asyncio.gather(*running, return_exceptions=True)

    return asyncio.run(run())


def test_a_bad_job_costs_only_itself_among_full_groups():
    bad = {
        5: ((os._exit, 1), "WorkerLostError('crashed')"),
        6: ((os._exit, 1), "WorkerLostError('crashed')"),
        40: ((time.sleep, 99), "WorkerLostError('made no progress for 2 s')"),
        41: ((int, "x"), "ValueError"),
        199: ((fuss,), "cannot be unpickled"),
    }
    results = results_of([bad[n][0] if n in bad else (abs, -n) for n in range(200)])
    assert [n for n, result in enumerate(results) if result != n] == [*bad]
    assert all(error in repr(results[n]) for n, (_, error) in bad.items())


def test_a_long_job_goes_on_only_while_it_makes_progress():
    done, hung = results_of([(plod, 3), (time.sleep, 99)], pace="slow")
    assert (done, type(hung)) == ("done", WorkerLostError)


def test_a_pause_of_the_parent_is_not_held_against_a_job():
    async def run():
        async with aclosing(Workers(count=1, job_s=2)) as workers:
            await workers.run(os.getpid)
            asyncio.get_running_loop().call_later(0.1, time.sleep, 2.5)
            return await workers.run(plod, 1)

    assert asyncio.run(run()) == "done"


def test_a_worker_killed_from_outside_costs_nothing():
    async def run():
        async with aclosing(Workers(count=1)) as workers:
            os.kill(first := await workers.run(os.getpid), 9)
            return first, await workers.run(os.getpid)

    first, second = asyncio.run(run())
    assert first != second


def test_a_worker_leaves_sigterm_to_its_parent():
    assert results_of([(signal.raise_signal, signal.SIGTERM)]) == [None]


def test_a_worker_inherits_no_secret(monkeypatch, tmp_path):
    names = ["SAMEFRAME_TOKEN", "SAMEFRAME_KAFKA_SASL_PASSWORD", "AWS_SECRET_ACCESS_KEY", "TMPDIR"]
    for name in names:
        monkeypatch.setenv(name, str(tmp_path))
    assert results_of([(os.getenv, name) for name in names]) == [None, None, None, str(tmp_path)]


def test_onnxruntime_stores_no_device_id(tmp_path):
    script = """if True:
        import sys, sameframe.demo.scenes, sameframe.fingerprint.model
        sameframe.demo.scenes.scene(1).save(file := sys.argv[1])
        sameframe.compare(file, file, isolated=True)"""
    (home := tmp_path / "home").mkdir()
    command = [sys.executable, "-c", script, tmp_path / "a.jpg"]
    subprocess.run(
        command, env={"HOME": str(home), "PYTHONPATH": os.pathsep.join(sys.path)}, check=True
    )
    assert [*home.rglob("*")] == []


V1 = {"cpu.cfs_quota_us": "250000", "cpu.cfs_period_us": "100000"}


@on_linux
@pytest.mark.parametrize(
    ("group", "root", "files", "count"),
    [
        ("0::/", "/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", "/", {"cpu.max": "max 100000"}, 12),
        ("0::/", "/", {"cpu.max": "6400000 100000"}, 12),
        ("0::/pod/app", "/", {"pod/cpu.max": "5000 10000", "pod/app/cpu.max": "40000 10000"}, 1),
        ("0::/pod/app", "/", {"pod/app/cpu.max": "40000 10000", "other/cpu.max": "1 1"}, 4),
        ("4:cpu,cpuacct:/docker/a\n3:cpuset:/b", "/docker/a", V1, 3),
        ("4:cpu:/a", "/", {f"a/{name}": text for name, text in V1.items()}, 3),
        ("4:cpu:/", "/", V1 | {"cpu.cfs_quota_us": "-1"}, 12),
    ],
)
def test_cores_are_counted_within_the_cpu_quota(tmp_path, monkeypatch, group, root, files, count):
    kind = "cgroup2" if group.startswith("0:") else "cgroup"
    mount = f"30 20 0:26 {root} {tmp_path} rw shared:4 - {kind} cgroup rw"
    for name, text in (files | {"self/cgroup": group, "self/mountinfo": mount}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(cores, "PROCESS", tmp_path / "self")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(12))
    assert cores.usable_cores() == count


@on_linux
def test_no_more_workers_start_than_the_quota_feeds(monkeypatch):
    async def run():
        async with aclosing(Workers()) as workers:
            return await asyncio.gather(*(workers.run(os.getpid, pace="slow") for _ in range(4)))

    monkeypatch.setattr(cores, "cpu_quotas", lambda _: [0.5])
    assert len(set(asyncio.run(run()))) == 1


def test_an_unforeseen_error_in_the_pool_reaches_the_caller(monkeypatch):
    async def run():
        async with asyncio.timeout(60), aclosing(Workers()) as workers:
            await workers.run(abs, -1)

    monkeypatch.setattr("sameframe.pool.workers._widen", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        asyncio.run(run())
