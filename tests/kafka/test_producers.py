"""What other programs put on the topics: transactions, and addresses with credentials."""

import base64
import json
import stat

import pytest

from sameframe.demo.scenes import scene
from sameframe.fingerprint.model_file import BUILT_IN_MODEL, model_name
from sameframe.streams.kafka import lag
from sameframe.streams.kafka.broker import Outgoing
from tests.kafka.conftest import lags, transact, verdict_of, verdicts
from tests.support.kafka import wait_until

pytestmark = pytest.mark.kafka


def test_only_committed_messages_are_read_or_counted(rig, upload, tmp_path, monkeypatch):
    rig.send([])
    rig.ask(lambda broker: broker.open_library(model_name(BUILT_IN_MODEL), None))
    transact(
        rig,
        "uploads",
        (False, [upload("aborted", scene(1))]),
        (True, [upload("committed", scene(1)), upload("second", scene(2))]),
        (False, [upload("last", scene(3))] * 3),
    )
    assert lags(rig)["fingerprinter"] == 2
    with monkeypatch.context() as patch:  # a backlog too long to read counts its later offsets
        patch.setattr(lag, "COUNTED_BYTES", 0)
        assert lags(rig)["fingerprinter"] == 2 + 5

    worker = rig.worker("--media-root", tmp_path)
    assert verdict_of(rig, "committed")["status"] == "unique"
    for kind in ("retries", "ledger", "outcomes", "verdicts"):
        transact(rig, kind, (False, ["never meant"] * 50))
    status = rig.settle()
    assert (sorted(verdicts(rig)), status.dead_letters) == (["committed", "second"], 0)
    # A drain waits for the stages to reach this, and they commit no offset past a message.
    end = rig.ask(lambda broker: broker.end(broker.partition("ledger")))
    assert (end, status.ledger, worker.stop()) == (3, 3, 0)

    kept = [worker.data / "sameframe.db", *(worker.data / "kafka").iterdir()]
    assert [stat.S_IMODE(path.stat().st_mode) for path in kept] == [0o600, 0o700]


def test_no_credential_reaches_a_dead_letter_a_verdict_or_the_log(rig):
    address = "https://me:hunter2@cdn.example/a.jpg?sig=hunter2"  # never fetched: the time is bad
    bad = {"video_id": "a", "thumbnail_url": address, "seen_at": address}
    schemeless = {"video_id": "b", "thumbnail_url": "cdn.example/a.jpg?sig=hunter2"}
    rig.send(Outgoing(f"{rig.prefix}.uploads", json.dumps(u).encode()) for u in (bad, schemeless))
    worker = rig.worker()
    assert "cdn.example/a.jpg?*** is a local file" in verdict_of(rig, "b")["reason"]
    [message] = wait_until(lambda: rig.messages("dead-letters"), "the dead letter")
    letter, masked = json.loads(message.value), "https://***@cdn.example/a.jpg?***"
    assert json.loads(base64.b64decode(letter["value"]))["thumbnail_url"] == masked
    assert letter["cause"].startswith(f"`seen_at` is '{masked}'; ")
    wait_until(lambda: masked in worker.log.read_text(), "the warning")
    assert "hunter2" not in worker.log.read_text()
