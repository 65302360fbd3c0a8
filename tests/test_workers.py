import asyncio
import os
import time
from contextlib import aclosing

import pytest

from sameframe.agents.workers import WorkerLostError, Workers


@pytest.mark.parametrize(
    ("job", "error"),
    [
        ((os._exit, 1), WorkerLostError),
        ((time.sleep, 99), WorkerLostError),
        ((int, "x"), ValueError),
    ],
    ids=["crash", "hang", "exception"],
)
def test_a_bad_job_costs_only_itself(job, error):
    async def run():
        async with aclosing(Workers(count=1, job_s=4)) as workers:
            jobs = [(abs, -n) for n in range(30)]
            jobs.insert(5, job)
            return await asyncio.gather(*(workers.run(*j) for j in jobs), return_exceptions=True)

    results = asyncio.run(run())
    assert isinstance(results.pop(5), error)
    assert results == list(range(30))


def test_a_worker_killed_from_outside_costs_nothing():
    async def run():
        async with aclosing(Workers(count=1)) as workers:
            os.kill(first := await workers.run(os.getpid), 9)
            return first, await workers.run(os.getpid)

    first, second = asyncio.run(run())
    assert first != second
