"""One ledger gives one set of verdicts, however it is run."""

import asyncio
import shutil
import subprocess
from contextlib import aclosing
from random import Random

import pytest
from msgspec.structs import replace

from sameframe import Library
from sameframe.demo.reuploads import EDITS
from sameframe.demo.scenes import scene
from sameframe.pool.workers import InProcess
from sameframe.schemas.ledger import Act, Fingerprinted
from sameframe.schemas.upload import Upload
from sameframe.store.folder import Folder
from sameframe.streams.embedded.runtime import Embedded
from tests.conftest import COMMAND, write_lines
from tests.histories import NOW
from tests.pictures import fingerprint_of
from tests.support.commands import contents


def rows(data):
    return contents(data)[:3]


def pictures(count):
    """A few originals, one of them very popular, with ids that come again."""
    dice, scenes = Random(7), [scene(seed) for seed in range(8)]
    for _ in range(count):
        edit = dice.choice(list(EDITS.values()))
        yield f"v{dice.randrange(count * 2)}", edit(scenes[max(0, dice.randrange(-8, 8))])


def run(data, events, **options):
    async def through():
        folder = await Folder.open(data, create=True)
        async with (
            aclosing(folder.database),
            aclosing(Embedded(folder, InProcess(), **options)) as runtime,
        ):
            await runtime.submit(events)

    asyncio.run(through())
    return rows(data)


@pytest.fixture(scope="module")
def events():
    uploads = [
        Fingerprinted(
            b"%d" % n,
            Upload(video_id=name, thumbnail_url="x", seen_at=NOW),
            fingerprint_of(picture),
        )
        for n, (name, picture) in enumerate(pictures(110))
    ]
    oldest = tuple(event.upload.video_id for event in uploads[:12])
    return [*uploads[:60], Act(b"removal", "remove", oldest), *uploads[60:]]


@pytest.fixture(scope="module")
def expected(events, tmp_path_factory):
    tables = run(tmp_path_factory.mktemp("expected"), events)
    assert any('"capped":true' in row[-1] for row in tables[1])
    return tables


@pytest.mark.parametrize(("shards", "batch"), [(1, 1), (3, 7), (8, 256)])
def test_shards_and_batches_change_nothing(tmp_path, events, expected, shards, batch):
    assert run(tmp_path, events, shards=shards, batch=batch) == expected


def flip_a_byte(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)


def from_another_library(file):
    with Library(other := file.parent / "other") as library:
        scene(1).save(picture := other / "x.jpg")
        library.ingest([{"video_id": "x", "thumbnail_url": picture}])
    shutil.copy(other / file.name, file)


@pytest.mark.parametrize(
    "mishap",
    [
        lambda file: file.stat(),
        lambda file: file.unlink(),
        lambda file: file.write_bytes(file.read_bytes()[:5000]),
        flip_a_byte,
        from_another_library,
    ],
    ids=["intact", "missing", "truncated", "flipped", "foreign"],
)
def test_whatever_befalls_the_snapshot(tmp_path, events, expected, mishap):
    run(tmp_path, events[:80])
    mishap(tmp_path / "shard-0-of-1.zip")
    assert run(tmp_path, events[80:]) == expected


def test_codes_of_different_models_never_meet(tmp_path, events):
    first = events[0]
    twin = Fingerprinted(b"twin", replace(first.upload, video_id="twin"), first.fingerprint)
    foreign = replace(twin, fingerprint=replace(twin.fingerprint, model="other"))
    for name, second, statuses in [("a", twin, 2), ("b", foreign, 1)]:
        assert len({row[2] for row in run(tmp_path / name, [first, second])[0]}) == statuses


def test_kill_9_loses_nothing_and_a_rerun_finishes(tmp_path, upload, cli):
    lines = [
        upload(f"v{n}", picture, seen_at="2026-01-01")
        for n, (_, picture) in enumerate(pictures(240))
    ]
    file = write_lines(tmp_path / "u.jsonl", lines)
    calm = cli("ingest", file, "--data", "calm", "--json").stdout
    command = [*COMMAND, "ingest", file, "--data", tmp_path / "killed", "--json"]
    for count in (1, 90):
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            printed = [process.stdout.readline() for _ in range(count)]
            process.kill()
        assert cli("verdicts", "--data", "killed", "--json").stdout.startswith("".join(printed))
    assert cli("ingest", file, "--data", "killed", "--json").stdout == calm
    assert rows(tmp_path / "killed") == rows(tmp_path / "calm")
