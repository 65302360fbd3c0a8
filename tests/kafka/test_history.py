"""Replay, corrections, removal and moving, for a library on Kafka."""

import asyncio
import json
import signal
from contextlib import aclosing
from pathlib import Path

import pytest
from PIL import ImageOps

from sameframe import Library, Policy
from sameframe.demo.scenes import scene
from sameframe.schemas.verdict import Verdict
from sameframe.schemas.video import Facts, Outcome, Video
from sameframe.store.database import Database
from sameframe.store.replica import Replica
from sameframe.streams.kafka import wire
from tests.conftest import write_lines
from tests.films import pan
from tests.histories import NOW, table
from tests.kafka.conftest import verdicts

ANSWERS = "SELECT video_id, status, duplicate_of FROM videos"


@pytest.mark.kafka
def test_a_library_moves_to_kafka_is_worked_on_there_and_moves_back(
    rig, cli, upload, video, tmp_path
):
    art, shot = scene(1), pan(1, 5)
    with Library(tmp_path / "home") as library:
        library.ingest(
            [upload("gone", scene(3)), upload("a", art, title="secret"), video("v", shot)]
        )
        library.ingest([upload("mirror", ImageOps.mirror(art)), upload("small", art.reduce(2))])
        library.remove("gone")

    def run(*words):
        done = cli(*words, *rig.options, "--json")
        assert done.returncode == 0, done.stderr
        return {v["video_id"]: v["duplicate_of"] or v["status"] for v in done.records}

    assert cli("rebuild", "--data", "home", *rig.options).stdout.startswith("Copied 7 ledger")
    assert "give a new one" in cli("rebuild", "--data", "home", *rig.options).stderr
    worker = rig.worker("--shards", 2, "--media-root", tmp_path)
    more = [upload("b", art.reduce(3)), upload("back", scene(3)), video("w", shot, fps=15)]
    assert run("ingest", write_lines(tmp_path / "u.jsonl", more)) == {
        "b": "a",
        "back": "unique",
        "w": "v",
    }

    scanned = cli("replay", "--tolerance", "0", *rig.options).stdout  # before there is a copy
    assert run("replay", "--tolerance", "0")["mirror"] == "related"
    assert scanned == cli("replay", "--tolerance", "0", *rig.options).stdout
    assert "1 restored" in scanned
    assert verdicts(rig)["mirror"]["status"] == "duplicate"
    assert run("replay", "--tolerance", "0", "--apply")["mirror"] == "related"
    worker.stop(signal.SIGKILL)
    worker.start()
    assert run("correct", "w", "--not-duplicate") == {"w": "related"}
    assert run("remove", "a")["b"] == "small"
    assert rig.settle().tolerance == 0

    final = {name: (v["status"], v["duplicate_of"]) for name, v in verdicts(rig).items()}
    assert (final["a"], final["b"][1]) == (("removed", None), "small")
    assert {row[0]: row[1:] for row in table(worker.data, ANSWERS)} == final
    assert not any(b"secret" in file.read_bytes() for file in worker.data.glob("sameframe.db*"))
    cli("rebuild", "--data", worker.data, "--into", "back")
    assert table(tmp_path / "back", ANSWERS) == table(worker.data, ANSWERS)
    again = cli(
        "ingest", "-", "--data", "back", "--json", stdin=json.dumps(upload("c", art.reduce(2)))
    )
    assert again.records[0]["duplicate_of"] == "small"


def test_a_large_outcome_travels_in_parts_and_is_recorded_whole():
    revised = [
        Verdict(video_id=str(n), revision=1, status="unique", reason="x" * 900) for n in range(2000)
    ]
    outcome = Outcome(1, (), tuple(Video(v, Facts(), seen_at=NOW) for v in revised), tuple(revised))
    parts = [part for pack in wire.outcome_packs([outcome], Policy(10)) for part in pack.outcomes]
    assert len(parts) > 3

    async def read():
        async with aclosing(await Database.open(Path(":memory:"))) as database:
            replica = await Replica.open(database, lambda _: False)
            assert await replica.record(parts[:2], 2) == []
            replica = await Replica.open(database, lambda _: False)  # after a crash
            assert replica.outcomes_offset == 0
            return await replica.record([*parts[:2], *parts], len(parts) + 2)

    assert asyncio.run(read()) == [outcome]
