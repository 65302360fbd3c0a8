"""A real broker and real workers, as processes, for the benchmarks and the tests."""

import asyncio
import json
import logging
import os
import signal
import sqlite3
import subprocess
import sys
import time
import uuid
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

from sameframe.schemas.errors import BrokerError
from sameframe.schemas.reports import KafkaStatus
from sameframe.streams.kafka.broker import Broker, Outgoing
from sameframe.streams.kafka.lag import kafka_status
from sameframe.streams.kafka.settings import load_settings
from sameframe.streams.kafka.wire import Message

Result = TypeVar("Result")
Fields = Mapping[str, Any]

ROOT = Path(__file__).parents[2]
SAMEFRAME = [sys.executable, "-m", "sameframe"]
SESSION_MS = 3000  # so that a killed worker is soon replaced
PATIENCE_S = 300
TABLES = ("ledger", "history", "verdicts", "videos", "sightings")

logging.getLogger("aiokafka").addHandler(logging.NullHandler())  # it logs every retry


def wait_until(ready: Callable[[], Result | None], what: str) -> Result:
    deadline = time.monotonic() + PATIENCE_S
    while not (result := ready()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.15)
    return result


def rows(data: Path) -> dict[str, list[Any]]:
    with closing(sqlite3.connect(data / "sameframe.db")) as db:
        return {t: db.execute(f"SELECT * FROM {t} ORDER BY 1, 2").fetchall() for t in TABLES}


def read_stream(folder: Path) -> list[dict[str, Any]]:
    """The uploads of a labelled stream. Their paths are relative to its folder."""
    return [json.loads(line) for line in (folder / "uploads.jsonl").read_text().splitlines()]


class Node:
    """`scripts/kafka`. Started again, it has the same port and topics."""

    def __init__(self, folder: Path, *settings: str) -> None:
        self._words = [sys.executable, str(ROOT / "scripts/kafka"), "--data", str(folder)]
        self._words += [f"--set={s}" for s in ("group.min.session.timeout.ms=1000", *settings)]
        self.address = ""

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        port = ["--port", self.address.partition(":")[2]] if self.address else []
        self._process = subprocess.Popen(
            [*self._words, *port], stdout=subprocess.PIPE, text=True, process_group=0
        )
        assert self._process.stdout
        with self._process.stdout as out:
            self.address = out.readline().strip()
        if not self.address:
            raise RuntimeError(f"scripts/kafka ended with status {self._process.wait()}")

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()


class Worker:
    def __init__(self, words: list[str], data: Path, env: Mapping[str, str]) -> None:
        self._words, self._env = [*words, "--data", str(data)], env
        self.data, self.log = data, data.with_name(f"{data.name}-{uuid.uuid4().hex[:4]}.log")
        self.start()

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self._words, stdout=log, stderr=log, env=self._env)

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        self.process.send_signal(how)
        return self.process.wait(PATIENCE_S)


class Rig:
    """One library on a broker, under a prefix of its own."""

    def __init__(self, address: str, folder: Path) -> None:
        self.folder, self.prefix = folder, f"t{uuid.uuid4().hex[:8]}"
        self.options = ["--broker", address, "--prefix", self.prefix]
        self.settings = load_settings(address, self.prefix, None)
        self.env = os.environ | {"SAMEFRAME_KAFKA_SESSION_TIMEOUT_MS": str(SESSION_MS)}
        self.workers: list[Worker] = []
        folder.mkdir(parents=True, exist_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self.workers:
            worker.stop(signal.SIGKILL)

    def worker(self, *words: object, data: str = "data") -> Worker:
        command = [*SAMEFRAME, "worker", *self.options, *map(str, words)]
        self.workers.append(worker := Worker(command, self.folder / data, self.env))
        return worker

    def ask(self, question: Callable[[Broker], Awaitable[Result]]) -> Result:
        async def connected() -> Result:
            async with Broker.connect(self.settings) as broker:
                await broker.topics.look()
                return await question(broker)

        return asyncio.run(connected())

    def send(self, messages: Iterable[Outgoing]) -> None:
        async def prepared(broker: Broker) -> None:
            if "uploads" not in broker.topics.counts:
                await broker.topics.prepare()
            await broker.send(messages)

        self.ask(prepared)

    def publish(self, uploads: Iterable[Fields]) -> None:
        topic = f"{self.prefix}.uploads"
        self.send(Outgoing(topic, json.dumps(u).encode(), u["video_id"].encode()) for u in uploads)

    def messages(self, kind: str) -> list[Message]:
        async def everything(broker: Broker) -> list[Message]:
            return [
                message
                for place, span in (await broker.spans(broker.partitions(kind))).items()
                async for messages in broker.read(place, span.start, span.stop)
                for message in messages
            ]

        return self.ask(everything)

    def copy_ledger(self, other: "Rig") -> None:
        def copies() -> Iterator[Outgoing]:
            for message in messages:
                headers = [(name, value or b"") for name, value in message.headers.items()]
                yield Outgoing(f"{self.prefix}.ledger", message.value, headers=headers)

        messages = other.messages("ledger")
        self.send(copies())

    def status(self) -> KafkaStatus | None:
        with suppress(BrokerError):
            return self.ask(kafka_status)
        return None

    def settle(self, writers: int = 1) -> KafkaStatus:
        """Waits until no stage has anything left to do."""

        def settled() -> KafkaStatus | None:
            if not (status := self.status()) or any(stage.lag for stage in status.stages):
                return None
            working = [s for s in status.stages if s.stage.startswith("writer") and s.workers]
            return status if len(working) >= writers else None

        # Twice, since the stages are not all read at one instant.
        wait_until(settled, "the workers to catch up")
        return wait_until(settled, "the workers to catch up")
