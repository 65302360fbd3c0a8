"""Workers stop, die and change in number, and the verdicts stay those of the ledger."""

import signal
import threading
from random import Random

import pytest
from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete

from sameframe.demo.reuploads import EDITS
from sameframe.demo.scenes import scene
from tests.faults import chaos
from tests.faults.agreement import differences, embedded
from tests.faults.doors import through_workers
from tests.faults.mutations import mutations
from tests.kafka.conftest import lags, verdict_of, verdicts
from tests.pictures import encoded
from tests.support.kafka import rows, wait_until

pytestmark = pytest.mark.kafka


@pytest.fixture
def stream(upload):
    """Gives so many uploads of a few scenes, under many edits."""
    dice, scenes = Random(4), [scene(seed) for seed in range(20)]
    pictures = [upload("", dice.choice([*EDITS.values()])(dice.choice(scenes))) for _ in range(60)]
    return lambda count: [
        pictures[n % len(pictures)] | {"video_id": f"v{n}", "region": "JP"} for n in range(count)
    ]


def test_chaos_leaves_no_trace(node, rig, stream, tmp_path):
    report = chaos.run(node, rig, stream(300), tmp_path)
    assert (report.lost, report.contradicted, report.differing_rows) == (0, 0, {})
    assert report.statuses["duplicate"] > 200 and "failed" not in report.statuses


def test_changing_the_number_of_shards(rig, cli, stream, tmp_path):
    uploads, options = stream(90), ["--media-root", tmp_path]
    worker = rig.worker("--shards", 4, *options)
    rig.publish(uploads[:40])
    rig.settle()
    assert "stop every matcher and resolver first" in cli("reshard", 3, *rig.options).stderr
    assert worker.stop() == 0
    assert len([*worker.data.rglob("shard-*-of-4.zip")]) == 4
    assert "run `sameframe reshard 3`" in cli("worker", *rig.options, "--shards", 3).stderr

    rig.publish(uploads[40:])
    assert cli("reshard", 3, *rig.options).returncode == 0
    assert cli("status", *rig.options, "--json").records[0]["stages"][:3] == [
        {"stage": "fingerprinter", "lag": 50, "workers": 0},
        {"stage": "retries", "lag": 0, "workers": 0},
        {"stage": "matcher-0", "lag": 0, "workers": 0},
    ]
    rig.worker(*options)
    assert rig.settle().shards == 3
    tables = rows(worker.data)
    assert len(tables["videos"]) == 90
    assert differences(embedded(worker.data, tmp_path / "embedded"), tables) == {}


def test_each_stage_shows_its_lag_and_a_shard_resumes_from_its_snapshot(rig, stream, tmp_path):
    uploads = stream(30)
    rig.worker("fingerprinter", "resolver", "--media-root", tmp_path)
    matcher = rig.worker("matcher", "writer")
    rig.publish(uploads[:20])
    rig.settle()
    matcher.stop()
    rig.publish(uploads[20:])
    wait_until(lambda: not lags(rig)["fingerprinter"], "the fingerprints")
    assert [*lags(rig).values()] == [0, 0, 10, 10, 0]
    heir = rig.worker("matcher")
    wait_until(lambda: not lags(rig)["resolver"], "the verdicts")
    assert [*lags(rig).values()] == [0, 0, 0, 0, 10]
    assert "shard 0 resumes after entry 21; its snapshot has 21" in heir.log.read_text()


def test_answers_that_expired_unread_are_given_again(rig, stream, tmp_path):
    uploads, place = stream(10), TopicPartition(f"{rig.prefix}.answers", 0)
    worker = rig.worker("fingerprinter", "matcher", "writer", "--media-root", tmp_path)

    def answered(some):
        rig.publish(some)
        wait_until(lambda: not lags(rig)["fingerprinter"], "the fingerprints")
        wait_until(lambda: lags(rig).get("matcher-0") == 0, "the answers")

    answered(uploads[:5])
    rig.ask(lambda broker: broker.admin.delete_records({place: RecordsToDelete(-1)}))
    resolver = rig.worker("resolver")
    answered(uploads[5:])
    wait_until(lambda: "entry 1 has expired; restart" in resolver.log.read_text(), "the advice")
    worker.stop()
    worker.start()
    assert rig.settle().ledger == 11


def test_an_unfinished_upload_outlives_kill_9_and_sigterm_finishes_it(rig, site):
    release = threading.Event()
    site.routes["/slow"] = lambda r: release.wait(60) and r.answer(200, encoded(scene(1)))
    site.routes["/quick"] = encoded(scene(2))
    worker = rig.worker("--partitions", 1, "--allow-host", "127.0.0.1")
    rig.settle()
    rig.publish({"video_id": n, "thumbnail_url": f"{site.url}/{n}"} for n in ("slow", "quick"))
    verdict_of(rig, "quick")
    wait_until(lambda: not lags(rig)["resolver"], "a round of commits")
    assert lags(rig)["fingerprinter"] == 2
    worker.stop(signal.SIGKILL)

    fetches = site.hits["/slow"]
    worker.start()
    wait_until(lambda: site.hits["/slow"] > fetches, "another fetch")
    wait_until(lambda: worker.log.read_text().count("has partitions [0]") == 10, "every stage")
    worker.process.terminate()
    wait_until(lambda: "draining" in worker.log.read_text(), "the drain")
    release.set()
    assert worker.process.wait(60) == 0
    assert verdicts(rig)["slow"]["status"] == "unique"
    assert [*lags(rig).values()] == [0] * 5


def test_mutated_input_gets_a_verdict_or_a_dead_letter(rig, tmp_path):
    tally = mutations(tmp_path, 40, 1, lambda _, lines: through_workers(rig, lines))
    assert {*tally} == {"unique", "failed", "rejected"}
