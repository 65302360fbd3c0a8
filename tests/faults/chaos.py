"""Publish uploads while workers and the broker are killed, then check that nothing shows it."""

import json
import shutil
import signal
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from tests.faults.agreement import differences, on_kafka
from tests.support.kafka import Fields, Node, Rig, Worker, rows, wait_until

SHARDS = 4
ROLES = ("fingerprinter", "matcher", "resolver", "writer")  # those that read a topic


class Report(NamedTuple):
    statuses: dict[str, int]
    lost: int  # uploads with no verdict on the topic
    contradicted: int  # revisions sent with two contents, or with another than the writer's
    differing_rows: dict[str, int]  # from an undisturbed run over the same ledger
    repeated_events: int  # these two show that the mishaps did interrupt work
    repeated_verdicts: int
    exits: int  # workers that ended by themselves, or failed to drain


class Chaos:
    def __init__(self, node: Node, rig: Rig, media_root: Path) -> None:
        self._node, self._rig, self.exits = node, rig, 0
        self._options = "--shards", SHARDS, "--media-root", media_root
        self._crew = {role: rig.worker(role, *self._options, data=role) for role in ROLES}

    def mishaps(self) -> dict[str, Callable[[], None]]:
        return {
            **{f"kill -9 the {role}": partial(self._kill, role) for role in ROLES},
            "stop the matcher, and delete its snapshots": self._delete_snapshots,
            "a worker with every role joins": self._join,
            "freeze the resolver until it is replaced": self._freeze,
            "kill -9 the broker": self._restart_broker,
            "the joined worker leaves": self._leave,
            "kill -9 the matcher and the resolver, and wipe their disks": self._wipe,
        }

    def resolved(self) -> int:
        """Restarts workers as a supervisor would."""
        for worker in self._crew.values():
            if worker.process.poll() is not None:
                self._count_exit(worker)
                worker.start()
        return self._rig.ask(lambda broker: broker.resolved())

    def wait_for(self, seq: int) -> None:
        wait_until(lambda: self.resolved() >= seq, f"the outcome of entry {seq}")

    def stop(self) -> None:
        for worker in self._crew.values():
            self._drain(worker)

    def _drain(self, worker: Worker) -> None:
        if worker.stop():
            self._count_exit(worker)

    def _count_exit(self, worker: Worker) -> None:
        print(worker.log.read_text()[-3000:], file=sys.stderr)
        self.exits += 1

    @property
    def writer(self) -> Worker:
        return self._crew["writer"]

    def _kill(self, role: str) -> None:
        self._crew[role].stop(signal.SIGKILL)
        self._crew[role].start()

    def _delete_snapshots(self) -> None:
        matcher = self._crew["matcher"]
        self._drain(matcher)
        if not (snapshots := [*matcher.data.rglob("*.zip")]):
            raise RuntimeError("the matcher left no snapshot to delete")
        for file in snapshots:
            file.unlink()
        matcher.start()

    def _join(self) -> None:
        joined = self._crew["joined"] = self._rig.worker(*self._options, data="joined")
        wait_until(lambda: "resolver has partitions" in joined.log.read_text(), "it to join")

    def _leave(self) -> None:
        self._drain(self._crew.pop("joined"))

    def _freeze(self) -> None:
        frozen, heir = self._crew["resolver"].process, self._crew["joined"].log
        seen = len(heir.read_text())
        frozen.send_signal(signal.SIGSTOP)
        wait_until(lambda: "resolver has partitions [0]" in heir.read_text()[seen:], "its heir")
        frozen.send_signal(signal.SIGCONT)

    def _restart_broker(self) -> None:
        self._node.kill()
        self._node.start()

    def _wipe(self) -> None:
        for worker in (self._crew["matcher"], self._crew["resolver"]):
            worker.stop(signal.SIGKILL)
            shutil.rmtree(worker.data)
            worker.start()


def run(node: Node, rig: Rig, uploads: Sequence[Fields], media_root: Path) -> Report:
    """Each mishap strikes when the first of a share of the uploads has been judged."""
    rig.publish([])
    chaos, started = Chaos(node, rig, media_root), time.monotonic()
    mishaps = chaos.mishaps()
    share = -(-len(uploads) // len(mishaps))
    for number, (name, strike) in enumerate(mishaps.items()):
        rig.publish(uploads[number * share : (number + 1) * share])
        chaos.wait_for(number * share + 2)
        print(f"{time.monotonic() - started:5.0f} s  {name}", file=sys.stderr)
        strike()
    chaos.wait_for(len(uploads) + 1)
    wait_until(lambda: _only_the_leaver_lags(rig), "the workers to catch up")
    chaos.stop()
    return _examine(rig, uploads, rows(chaos.writer.data), chaos.exits)


def _only_the_leaver_lags(rig: Rig) -> bool:
    status = rig.status()
    return bool(status and not any(stage.lag and stage.workers for stage in status.stages))


def _examine(
    rig: Rig, uploads: Sequence[Fields], tables: dict[str, list[Any]], exits: int
) -> Report:
    sent, contents = rig.messages("verdicts"), defaultdict(set)
    for message in sent:
        verdict = json.loads(message.value)
        contents[verdict["video_id"], verdict["revision"]].add(message.value.decode())
    written = {(video_id, revision): {text} for *_, video_id, revision, text in tables["verdicts"]}
    return Report(
        statuses=dict(Counter(status for _, _, status, *_ in tables["videos"])),
        lost=len({upload["video_id"] for upload in uploads} - {key for key, _ in contents}),
        contradicted=sum(texts != written.get(key) for key, texts in contents.items()),
        differing_rows=differences(on_kafka(rig, 1), tables),
        repeated_events=len(rig.messages("ledger")) - len(tables["ledger"]),
        repeated_verdicts=len(sent) - len(contents),
        exits=exits,
    )
