import asyncio
import json
import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from aiokafka import AIOKafkaProducer

from tests.support.kafka import Node, Rig, wait_until


def need(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"needs {' and '.join(missing)}")


@pytest.fixture(scope="session")
def node(tmp_path_factory):
    need("java", "mvn")
    with Node(tmp_path_factory.mktemp("broker")) as started:
        yield started


@pytest.fixture
def rig(node, tmp_path):
    with Rig(node.address, tmp_path) as made:
        yield made
        for worker in made.workers:
            print(worker.log.read_text())  # shown if the test failed


def verdicts(rig):
    """Each video's latest on the topic."""
    sent = sorted((json.loads(m.value) for m in rig.messages("verdicts")), key=_revision)
    return {verdict["video_id"]: verdict for verdict in sent}


def verdict_of(rig, video_id, revision=1):
    def arrived():
        verdict = verdicts(rig).get(video_id)
        return verdict if verdict and _revision(verdict) >= revision else None

    return wait_until(arrived, f"revision {revision} of {video_id}")


def lags(rig):
    status = wait_until(rig.status, "the status")
    return {stage.stage: stage.lag for stage in status.stages}


def transact(rig, kind, *transactions):
    """Each is whether to commit it, and its messages. Returns once the markers are written."""
    topic = f"{rig.prefix}.{kind}"

    async def produce(broker):
        start = (await broker.span(broker.partition(kind))).stop
        async with AIOKafkaProducer(**rig.settings.client, transactional_id=topic) as producer:
            for commit, values in transactions:
                await producer.begin_transaction()
                sent = [await producer.send(topic, json.dumps(v).encode(), b"k", 0) for v in values]
                await asyncio.gather(*sent)
                await (producer.commit_transaction if commit else producer.abort_transaction)()
        return start + sum(len(values) + 1 for _, values in transactions)

    end = rig.ask(produce)
    wait_until(lambda: rig.ask(lambda b: b.span(b.partition(kind))).stop >= end, "the markers")


@contextmanager
def output_of(*command, file):
    """Runs a command that never ends, and gives a way to wait for some text from it."""
    with file.open("w") as out, subprocess.Popen(command, stdout=out) as process:
        try:
            yield lambda text: wait_until(lambda: text in file.read_text(), text)
        finally:
            process.kill()


def _revision(verdict):
    return verdict["revision"]
