"""Where `Library(data, broker=...)` reads from: a writer's copy, or one of its own."""

import signal

import pytest

from sameframe import InputError, Library, SameframeError
from sameframe.demo.scenes import scene
from tests.support.kafka import wait_until

pytestmark = pytest.mark.kafka


def on_kafka(rig, data, **options):
    return Library(data, broker=rig.settings.address, prefix=rig.prefix, **options)


def test_a_writers_copy_serves_whether_or_not_the_writer_runs(rig, tmp_path):
    scene(1).save(file := tmp_path / "a.jpg")
    rig.worker("fingerprinter", "matcher", "resolver", "--media-root", tmp_path, data="stages")
    writer = rig.worker("writer", data="written")
    wait_until((writer.data / "owner.lock").exists, "the writer")
    with on_kafka(rig, writer.data) as library:
        library.ingest([{"video_id": v, "thumbnail_url": file} for v in "ab"])
        hidden = "a" if library.verdict("a").duplicate_of else "b"
        assert [v.video_id for v in library.not_duplicate(hidden)] == [hidden]
        writer.stop(signal.SIGKILL)
        assert [v.status for v in library.remove("a")][:1] == ["removed"]
        assert [match.video_id for match in library.find(file)] == ["b"]
        writer.start()
        library.ingest([{"video_id": "c", "thumbnail_url": file}])
        assert library.verdict("c").duplicate_of == "b"
        with pytest.raises(InputError, match="--into"):
            library.rebuild()
    assert not [*writer.data.glob("kafka/*/copy")]
    assert "Traceback" not in writer.log.read_text()

    # An embedded library in `data` is left alone.
    with Library(tmp_path / "own") as embedded, on_kafka(rig, tmp_path / "own") as library:
        assert (library.status().videos, embedded.status().videos) == (2, 0)


def test_a_library_that_must_exist_is_not_made(rig, tmp_path):
    library = on_kafka(rig, tmp_path / "data", create=False)
    with pytest.raises(SameframeError, match="there is no library with the prefix"), library:
        pass
    assert not (tmp_path / "data").exists()
