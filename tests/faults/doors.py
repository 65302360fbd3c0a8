"""The four ways in. Each takes JSON lines, and gives what became of each: a verdict or an error."""

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import quote

from sameframe import InputError, Library
from sameframe.streams.kafka.broker import Outgoing
from tests.support.commands import MEMORY_CAP, Command, expect, server
from tests.support.kafka import Node, Rig, wait_until

# "rejected", a status, or "failed: " and the reason. In no particular order.
Door = Callable[[Path, Sequence[bytes]], list[str]]


def _outcome(status: str, reason: str) -> str:
    return f"failed: {reason}" if status == "failed" else status


def command_line(folder: Path, lines: Sequence[bytes]) -> list[str]:
    (file := folder / "lines.jsonl").write_bytes(b"\n".join(lines) + b"\n")
    words = "ingest", file, "--data", folder / "data", "--allow-host", "127.0.0.1", "--json"
    ended = Command(*words, ulimit=MEMORY_CAP).wait()
    *errors, summary = ended.said.split("\n")[:-1]
    noise = [line for line in errors if not re.match(r"error: .*, line \d+", line)]
    expect(ended.status == bool(errors) and " uploads in " in summary, ended.said[-2000:])
    expect(not noise, f"standard error has {noise[:5]}")
    return [_outcome(v["status"], v["reason"]) for v in ended.records] + ["rejected"] * len(errors)


def python(folder: Path, lines: Sequence[bytes]) -> list[str]:
    outcomes = []
    with Library(folder / "data", allow_hosts=["127.0.0.1"]) as library:
        for line in lines:
            try:
                fields = json.loads(line)
            except (ValueError, RecursionError):  # a caller would have nothing to pass
                fields = line
            try:
                outcomes += [_outcome(v.status, v.reason) for v in library.ingest([fields])]
            except InputError:
                outcomes.append("rejected")
    return outcomes


def http(folder: Path, lines: Sequence[bytes]) -> list[str]:
    outcomes = []
    with server(folder / "data", MEMORY_CAP) as api:
        for line in lines:
            status, answer = api.ask("/api/uploads?wait=true", line)
            if status == 202:  # it is slow, and the server has stopped waiting
                path = f"/api/verdict?video_id={quote(json.loads(line)['video_id'])}"
                wait_until(lambda: api.ask(path)[0] == 200, "a verdict")  # noqa: B023
                status, answer = 200, {"verdicts": [api.ask(path)[1]]}
            expect(status in (200, 400, 413), f"{line[:200]!r} got {status}: {answer}")
            verdicts = answer.get("verdicts", ())
            outcomes += [_outcome(v["status"], v["reason"]) for v in verdicts] or ["rejected"]
        expect(api.ask("/health")[0] == 200, "the server is not well")
    return outcomes


def kafka(folder: Path, lines: Sequence[bytes]) -> list[str]:
    with Node(folder / "broker") as node, Rig(node.address, folder) as rig:
        return through_workers(rig, lines)


def through_workers(rig: Rig, lines: Sequence[bytes]) -> list[str]:
    worker = rig.worker("--allow-host", "127.0.0.1", "--retry-after", 0)
    rig.send(Outgoing(f"{rig.prefix}.uploads", line) for line in lines)
    rig.settle()
    verdicts = {v["video_id"]: v for m in rig.messages("verdicts") for v in [json.loads(m.value)]}
    rejected = ["rejected"] * len(rig.messages("dead-letters"))
    expect(worker.stop() == 0 and "Traceback" not in worker.log.read_text(), worker.log.read_text())
    return [_outcome(v["status"], v["reason"]) for v in verdicts.values()] + rejected


DOORS: dict[str, Door] = {"cli": command_line, "python": python, "http": http, "kafka": kafka}
