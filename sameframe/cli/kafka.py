"""The commands that talk to a broker."""

import asyncio
import logging
import os
import sys
import threading
import traceback
from collections.abc import Callable, Coroutine
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from typer import echo

from sameframe.cli.ending import FORESEEN, report
from sameframe.cli.output import print_json, print_verdict, start_logging
from sameframe.cli.spool import flush_briefly, room, spooled, spooled_log
from sameframe.schemas.credentials import redacted
from sameframe.store.folder import Folder
from sameframe.streams.kafka.broker import Broker
from sameframe.streams.kafka.client import read_verdicts, reshard
from sameframe.streams.kafka.lag import kafka_status
from sameframe.streams.kafka.settings import Settings, load_settings
from sameframe.streams.signals import on_stop_signal

if TYPE_CHECKING:
    from sameframe.streams.kafka.worker import WorkerOptions

REPEAT_S = 30
LEAVE_S = 8  # after draining; Faust's threads can wait for ever for a broker that is down


def connection(address: str, prefix: str, file: Path | None) -> Settings:
    # aiokafka logs every retry. What it cannot get past, it raises.
    logging.getLogger("aiokafka").addHandler(logging.NullHandler())
    return load_settings(address, prefix, file)


def work(settings: Settings, options: "WorkerOptions") -> NoReturn:
    """The first SIGTERM or Ctrl-C drains, and a second ends it at once."""
    from sameframe.streams.kafka.worker import DRAIN_S, run_worker

    async def run() -> None:
        stop = asyncio.Event()
        on_stop_signal(lambda: _exit(1) if stop.is_set() else stop.set())

        async def deadline() -> None:
            await stop.wait()
            threading.Timer(DRAIN_S + LEAVE_S, _exit, [1]).start()

        watching = asyncio.create_task(deadline())
        await run_worker(settings, options, stop)
        watching.cancel()

    work_then_exit(run())


def work_then_exit(job: Coroutine[None, None, None]) -> NoReturn:
    """For a job that runs Faust, whose threads would keep the process from ending."""

    async def run() -> NoReturn:
        try:
            await job
        except FORESEEN as error:
            _exit(report(error))
        except BaseException:
            sys.stderr.write(redacted(traceback.format_exc()))
            _exit(1)
        _exit(0)

    with spooled_log():
        start_logging().addFilter(_is_news())
        logging.getLogger("sameframe").setLevel(logging.INFO)
        asyncio.run(run())


def _is_news() -> Callable[[logging.LogRecord], bool]:
    """Through an outage, aiokafka repeats itself ten times a second for each connection."""
    said_at: dict[tuple[str, int], float] = {}

    def is_news(record: logging.LogRecord) -> bool:
        if not record.name.startswith("aiokafka"):
            return True
        if record.created - said_at.get(line := (record.pathname, record.lineno), 0) < REPEAT_S:
            return False
        said_at[line] = record.created
        return True

    return is_news


def _exit(code: int) -> NoReturn:
    flush_briefly()
    os._exit(code)


@spooled
async def show_verdicts(settings: Settings, follow: bool, as_json: bool) -> None:
    async with (
        Broker.connect(settings, sends=False) as broker,
        aclosing(read_verdicts(broker, follow)) as verdicts,
    ):
        async for verdict in verdicts:
            print_verdict(verdict, as_json)
            await room()


async def show_status(settings: Settings, as_json: bool) -> None:
    async with Broker.connect(settings, sends=False) as broker:
        status = await kafka_status(broker)
    if as_json:
        return print_json(status)
    echo(f"{'stage':<15}  {'lag':>9}  workers")
    for stage in status.stages:
        echo(f"{stage.stage:<15}  {stage.lag:>9,}  {stage.workers}")
    echo(f"\n{'ledger':<15}  {status.ledger:,} entries judged")
    echo(f"{'dead letters':<15}  {status.dead_letters:,}")
    echo(f"{'tolerance':<15}  {status.tolerance:g}")
    echo(f"{'model':<15}  {status.model}")
    return None


async def change_shards(settings: Settings, shards: int) -> None:
    async with Broker.connect(settings, sends=False) as broker:
        await reshard(broker, shards)
    echo(f"Shards: {shards}. Start the workers; each shard rebuilds itself from the ledger.")


async def move(data: Path, settings: Settings) -> None:
    from sameframe.streams.kafka.moving import move_to_kafka  # it needs FAISS

    folder = await Folder.open(data, create=False)
    async with aclosing(folder.database), Broker.connect(settings) as broker:
        await move_to_kafka(folder, broker)
        copied = await broker.resolved()
    echo(f"Copied {copied:,} ledger entries. Now start the workers.")
