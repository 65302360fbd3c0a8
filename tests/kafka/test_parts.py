"""What needs no broker."""

import asyncio
import json
import shlex
from contextlib import aclosing
from datetime import UTC, datetime
from unittest.mock import MagicMock

import jsonschema
import pytest
import yaml
from typer.main import get_command

from sameframe.cli.app import app
from sameframe.media.addresses import REFUSED, MediaRoot
from sameframe.schemas.documents import PUBLIC, documents
from sameframe.schemas.errors import InputError, LibraryError
from sameframe.schemas.ledger import Failed, Fingerprinted, PolicySet
from sameframe.schemas.policy import Policy
from sameframe.schemas.reports import PolicyRecord
from sameframe.schemas.upload import Upload
from sameframe.schemas.video import Outcome
from sameframe.store.admission import Sent
from sameframe.store.database import Database
from sameframe.store.replica import Replica
from sameframe.streams.kafka.broker import Producer
from sameframe.streams.kafka.consumer import Assignment, Batches
from sameframe.streams.kafka.settings import load_settings
from sameframe.streams.kafka.wire import Message, Partition, packs
from sameframe.streams.topology import MATCHER, TOPICS, VERDICTS
from tests.histories import NOW
from tests.support.kafka import ROOT


def test_the_documents_are_those_of_the_code():
    for name, document in documents().items():
        assert json.loads((ROOT / "docs" / name).read_text()) == document, "run scripts/schemas"


@pytest.mark.parametrize("fields", [{"video_id": "a"}, {"video_id": "a", "video_url": None}])
def test_the_schema_wants_an_address(fields):
    schema = documents()["upload.schema.json"]
    jsonschema.validate(fields | {"thumbnail_url": "a.jpg"}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(fields, schema)


def test_compose_keeps_to_loopback_and_its_commands_parse():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"].values()
    assert {port.split(":")[0] for s in services for port in s.get("ports", [])} == {"127.0.0.1"}
    roles = []
    for command in filter(None, (service.get("command") for service in services)):
        name, *words = shlex.split(command.replace("${SHARDS:-2}", "2"))
        parent = (group := get_command(app)).make_context("sameframe", [name])
        roles += group.commands[name].make_context(name, words, parent).params.get("roles", ())
    assert roles == ["fingerprinter", "matcher", "resolver", "writer", "renderer"]


@pytest.mark.parametrize("field", ["thumbnail_url", "video_url"])
def test_the_media_root_confines_local_files(tmp_path, field):
    (root := tmp_path / "media").mkdir()
    (root / "out").symlink_to(tmp_path)
    (root / "in").symlink_to(root / "a.jpg")
    (root / "loop").symlink_to(root / "loop")

    def confined(address, folder=root):
        result = MediaRoot(folder).confine(Upload(video_id="v", **{field: address}))
        return getattr(result.upload if isinstance(result, Failed) else result, field)

    for inside in ("a.jpg", "in", f"{root}/a.jpg", f"file://{root}/a.jpg", "out/media/a.jpg"):
        assert confined(inside) == str(root / "a.jpg")
        assert confined(inside, None) == REFUSED
    outside = ["../a.jpg", "out/a.jpg", f"{root}2/a.jpg", f"file://{root}/%2e%2e/a.jpg", "a\0"]
    assert {confined(address) for address in [*outside, "loop/../out/a.jpg"]} == {REFUSED}
    assert confined("https://example.com/a.jpg", None) == "https://example.com/a.jpg"


@pytest.mark.parametrize(
    ("address", "text", "complaint"),
    [
        ("ann:sesame@host", "", "HOST:PORT"),
        ("host", "sesame", "line 1: write NAME=VALUE"),
        ("host", "sasl.password=sesame", "needs sasl.username"),
        ("host", "sasl.password=sesame\nsecurity.protocol=ssl", "ignores the sasl settings"),
        ("host", "ssl.ca.location=absent.pem", "cannot use the certificate absent.pem"),
    ],
)
def test_bad_settings_are_named_and_passwords_are_not(tmp_path, address, text, complaint):
    (file := tmp_path / "kafka.conf").write_text(text)
    with pytest.raises(InputError, match=complaint) as raised:
        load_settings(address, "p", file)
    assert "sesame" not in str(raised.value)


def test_a_password_implies_tls(monkeypatch):
    monkeypatch.setenv("SAMEFRAME_KAFKA_SASL_USERNAME", "ann")
    monkeypatch.setenv("SAMEFRAME_KAFKA_SASL_PASSWORD", "sesame")
    settings = load_settings("kafka://a, [::1]:9", "p", None)
    assert (settings.address, settings.client["security_protocol"]) == (
        "a:9092,[::1]:9",
        "SASL_SSL",
    )
    assert "sesame" not in repr(settings)


def with_replica(file, use):
    async def run():
        async with aclosing(await Database.open(file)) as database:
            return await use(await Replica.open(database, keep=lambda _: False))

    return asyncio.run(run())


@pytest.mark.parametrize("batch", [1, 3, 8])
def test_numbers_depend_on_neither_batches_nor_restarts(tmp_path, batch):
    upload = Upload(video_id="v", thumbnail_url="x")
    failed, found = Failed(b"a", upload, "busy"), Fingerprinted(b"a", upload, None)
    events = [PolicySet(Policy(10)), failed, failed, found, found, Failed(b"a", upload, "gone")]
    events += [PolicySet(Policy(10)), Fingerprinted(b"b", upload, None)]
    records = [Sent(datetime.now(UTC), event, offset) for offset, event in enumerate(events)]

    async def number(replica, after):
        await replica.rewind(after)
        entries = []
        while some := records[replica.offset : replica.offset + batch]:
            entries += await replica.add(some, replica.offset + len(some))
        return [entry and entry.seq for entry in entries]

    expected = [1, 2, None, 3, None, None, 4, 5]
    assert with_replica(tmp_path / "db", lambda replica: number(replica, 0)) == expected
    again = with_replica(tmp_path / "db", lambda replica: number(replica, 2))
    assert len(again) >= 5 and again == expected[-len(again) :]


def test_the_first_outcome_stands_and_a_gap_is_fatal(tmp_path):
    def outcome(seq, tolerance):
        return Outcome(seq, policy=PolicyRecord(0, NOW, Policy(tolerance)))

    async def record(replica):
        await replica.record([outcome(1, 1), outcome(2, 2), outcome(1, 3), outcome(2, 4)], 2)
        with pytest.raises(LibraryError, match="lost ledger entry 3"):
            await replica.record([outcome(4, 5)], 3)
        return await replica.videos.policy()

    assert with_replica(tmp_path / "db", record) == Policy(2)


@pytest.mark.parametrize(("size", "most"), [(10, 256), (900_000, 2)])
def test_a_backlog_is_taken_a_bounded_batch_at_a_time(size, most):
    assignment, value = Assignment(Partition("t"), start=0), bytes(size)

    async def flood():
        for offset in range(600):
            yield assignment, Message("t", 0, offset, value, {})

    async def run():
        taken = []
        async with Batches(flood()) as batches:
            while sum(map(len, taken)) < 600:
                taken.append([message.offset for message in await batches.take(assignment)])
        return taken

    taken = asyncio.run(run())
    assert max(map(len, taken)) == most
    assert [offset for batch in taken for offset in batch] == [*range(600)]


def test_a_batch_holds_nothing_from_before_a_partition_was_lost():
    lost, regained = Assignment(Partition("t"), start=0), Assignment(Partition("t"), start=0)

    async def stream():
        for assignment, offset in [*((lost, n) for n in range(300)), (regained, 0)]:
            yield assignment, Message("t", 0, offset, b"", {})

    async def run():
        async with Batches(stream()) as batches:
            return [message.offset for message in await batches.take(regained)]

    assert asyncio.run(run()) == [0]


def test_a_stage_writes_only_the_topics_that_it_declares():
    with pytest.raises(ValueError, match="does not let matcher write verdicts"):
        Producer(MagicMock(), MATCHER).json(VERDICTS, "v", "{}")


def test_the_public_records_are_those_of_the_topology():
    declared = {topic.name: topic.record for topic in TOPICS}
    assert all(issubclass(each.record, declared[each.topic]) for each in PUBLIC.values())


def test_records_are_packed_by_size():
    records = [bytes(size * 1000) for size in (200, 200, 200, 900, 1)]
    assert [len(pack) for pack in packs(records)] == [2, 1, 1, 1]
