"""The topics and the worker's folder that an earlier release left, under today's workers."""

import json

import msgspec
import pytest

from sameframe import Library, Verdict
from sameframe.store.schema import FORMATS
from sameframe.streams.kafka.broker import Outgoing
from tests.conftest import write_lines
from tests.kafka.conftest import verdicts
from tests.test_stored_libraries import (
    ORIGINALS,
    STRANDED,
    answers_to_its_whole_id,
    is_whole,
    new_copies,
    standing,
    unpacked,
    with_whole_id,
)

pytestmark = pytest.mark.kafka


def key_of(kind, value):
    return json.loads(value)["video_id"].encode() if kind == "verdicts" else None


@pytest.mark.parametrize("version", FORMATS)
def test_it_goes_on_catching_copies(rig, cli, upload, tmp_path, version):
    data = unpacked(f"kafka-{version}", tmp_path / "data")
    rig.ask(lambda broker: broker.topics.prepare(shards=2))
    rig.send(
        Outgoing(f"{rig.prefix}.{kind}", value, key_of(kind, value), partition, [*headers.items()])
        for kind, messages in msgspec.msgpack.decode((data / "topics.msgpack").read_bytes()).items()
        for partition, value, headers in messages
    )
    assert is_whole(data)
    expected = json.loads((data / "expected.json").read_text())["verdicts"]
    before = standing(msgspec.convert(expected, list[Verdict]))

    # One worker has its old folder, and a second writer starts from nothing.
    rig.worker("--media-root", tmp_path)
    rig.worker("writer", data="new")
    file = write_lines(tmp_path / "u.jsonl", new_copies(upload))
    copies = cli("ingest", file, *rig.options, "--json").records
    assert [verdict["duplicate_of"] for verdict in copies] == [*ORIGINALS.values()]
    assert cli("replay", "--tolerance", 11, "--apply", *rig.options).returncode == 0
    rig.settle(writers=2)

    published = standing(msgspec.convert([*verdicts(rig).values()], list[Verdict]))
    assert published.items() >= (before | STRANDED | {"waiting": "d"}).items()
    for folder in (data, tmp_path / "new"):
        with Library(folder, create=False) as library:
            assert standing(library.verdicts()) == published


def test_an_id_that_is_masked_today_still_names_its_video(node, rig, upload, tmp_path):
    topics = msgspec.msgpack.decode(
        (unpacked("kafka-2", tmp_path / "old") / "topics.msgpack").read_bytes()
    )
    rig.ask(lambda broker: broker.topics.prepare(shards=2))
    rig.send(
        Outgoing(f"{rig.prefix}.{kind}", new, key_of(kind, new), partition, [*headers.items()])
        for kind, messages in topics.items()
        for partition, value, headers in messages
        for new in [
            with_whole_id(value.decode()).encode() if kind == "verdicts" else with_whole_id(value)
        ]
    )
    rig.worker("--media-root", tmp_path)
    rig.settle()
    with Library(tmp_path / "client", broker=node.address, prefix=rig.prefix) as library:
        answers_to_its_whole_id(library, upload)
