import asyncio
import inspect
import json
import subprocess

import pytest
from PIL import ImageOps

import sameframe
from sameframe import AsyncLibrary, InputError, Library, LibraryError
from sameframe.demo.scenes import scene
from sameframe.fingerprint.model_file import BUILT_IN_MODEL
from sameframe.schemas.evidence import Distances
from tests.conftest import COMMAND, write_lines
from tests.histories import table
from tests.pictures import encoded


def test_the_public_names():
    names = """AsyncLibrary Channel Chart Distances InputError Library LibraryError LibraryStatus
        Match MediaError Policy PolicyRecord ReplayReport SameframeError Segment Tuning Upload
        Verdict compare compare_async read_uploads"""
    assert sorted(sameframe.__all__) == names.split()


def test_the_sync_library_takes_what_the_async_one_does():
    def methods(kind):
        public = inspect.getmembers(kind, inspect.isfunction)
        return {
            name: [(p.name, p.kind, p.default) for p in inspect.signature(f).parameters.values()]
            for name, f in public
            if name[0] != "_" or name == "__init__"
        }

    wanted = methods(sameframe.AsyncLibrary)
    wanted["ingest"].pop()  # `live`; the sync one gives a list, in input order
    assert methods(sameframe.Library) == wanted


def test_a_verdict_explains_itself(upload, library):
    copy = upload("b", ImageOps.mirror(scene(1).crop((120, 0, 480, 216))), metadata={"row": [7]})
    _, verdict = library.ingest([upload("a", scene(1)), copy])
    [match] = verdict.matches
    assert verdict.reason == "A copy of a: the same picture, mirrored and cropped."
    assert (verdict.metadata, match.identical, match.sources[0]) == ({"row": [7]}, False, "code")
    assert match.area == pytest.approx((0.25, 0, 1, 0.8), abs=0.02)


def test_an_identical_file_is_reported_as_such(upload, library):
    [match] = library.ingest([upload("a", scene(1)), upload("b", scene(1))])[1].matches
    assert (match.identical, match.reason) == (True, "the same file, byte for byte")
    assert set(match.sources) >= {"code"}
    assert match.distances == Distances(code=0, phash=0, dhash=0, region=0)


def test_duplicates_keep_their_rows_and_leave_the_view(upload, library, tmp_path):
    first = upload("a", scene(1), region="JP")
    library.ingest([first, first | {"region": "TW"}, upload("b", scene(1)), upload("c", scene(2))])
    data = tmp_path / "data"
    stored = "SELECT video_id, duplicate_of, distance, length(phash), length(dhash) FROM videos"
    assert sorted(table(data, stored))[1] == ("b", "a", 0, 32, 32)
    visible = table(data, "SELECT video_id, copies, regions FROM visible_videos ORDER BY 1")
    assert visible == [("a", 1, '["JP","TW"]'), ("c", 0, "[]")]
    assert table(data, "PRAGMA journal_mode") == [("wal",)]


def test_a_rerun_repeats_nothing_and_retries_failures(site, library):
    site.routes["/a"] = encoded(scene(1))
    uploads = [{"video_id": name, "thumbnail_url": f"{site.url}/{name}"} for name in "ab"]
    assert library.ingest(uploads) == library.ingest(uploads)
    assert library.status().ledger == 5  # the second time, each is a sighting
    site.routes["/b"] = encoded(scene(1).reduce(2))
    assert [(v.status, v.revision) for v in library.ingest(uploads)] == [
        ("unique", 1),
        ("duplicate", 2),
    ]
    assert site.hits == {"/a": 1, "/b": 3}


def test_a_rewritten_file_is_judged_again(upload, judge):
    uploads = upload("a", scene(1)), upload("b", scene(1))
    assert judge(*uploads) == ["unique", "a"]
    scene(2).save(uploads[1]["thumbnail_url"])
    assert judge(*uploads) == ["unique", "unique"]


def test_find_lists_every_copy_and_adds_nothing(upload, library):
    library.ingest([upload(f"v{n}", scene(1).resize((480 - 9 * n, 270))) for n in range(12)])
    found = library.find(encoded(scene(1)))
    assert {(match.video_id, match.relation) for match in found} == {
        (f"v{n}", "duplicate") for n in range(12)
    }
    assert library.status().videos == 12


def test_a_loose_find_lists_lookalikes_as_unverified(upload, library):
    library.ingest([upload(f"v{n}", scene(n)) for n in range(40)])
    stranger = encoded(scene(99))
    assert library.find(stranger) == []
    found = library.find(stranger, tolerance="licence")
    assert ("lookalike", False) in {(match.relation, match.verified) for match in found}


def test_uploads_before_a_bad_one_are_kept(upload, library):
    with pytest.raises(InputError, match="video_id"):
        library.ingest([upload("a", scene(1)), {"thumbnail_url": "x.jpg"}])
    assert library.verdict("a").status == "unique"


def test_verdicts_come_while_the_source_is_still_open(upload, tmp_path):
    async def converse():
        answered = asyncio.Event()

        async def source():
            yield upload("a", scene(1))
            await answered.wait()
            yield upload("b", scene(1))
            await asyncio.Future()

        async with AsyncLibrary(tmp_path / "data") as library:
            async for verdict in library.ingest(source()):
                answered.set()
                if verdict.duplicate_of:
                    return verdict.video_id

    assert asyncio.run(converse()) == "b"


def test_other_commands_work_while_one_process_owns_the_data(upload, cli, tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": tmp_path}
    with subprocess.Popen([*COMMAND, "ingest", "-", "--json"], **pipes) as owner:

        def tell_owner(line):
            print(json.dumps(line), file=owner.stdin, flush=True)
            return json.loads(owner.stdout.readline())

        assert tell_owner(first := upload("a", scene(1)))["status"] == "unique"
        handed = write_lines(tmp_path / "u.jsonl", [upload("b", scene(1)), upload("c", scene(2))])
        assert [v["duplicate_of"] for v in cli("ingest", handed, "--json").records] == ["a", None]
        assert tell_owner(upload("d", scene(2)))["duplicate_of"] == "c"
        assert cli("status", "--json").records[0]["videos"] == 4
        assert len(cli("find", first["thumbnail_url"], "--json").records) == 2
    assert owner.returncode == 0


def test_a_writer_takes_over_when_the_owner_leaves(upload, tmp_path):
    with Library(tmp_path / "data") as second:
        with Library(tmp_path / "data") as first:
            first.ingest([upload("a", scene(1))])
            second.ingest([upload("b", scene(2))])
        assert second.ingest([upload("c", scene(1))])[0].duplicate_of == "a"


def test_a_library_keeps_its_tolerance(tmp_path):
    with Library(tmp_path, tolerance="exact"), Library(tmp_path) as reopened:
        assert reopened.status().tolerance == 0
    with pytest.raises(LibraryError, match="has tolerance 0"), Library(tmp_path, tolerance=10):
        pass


def test_a_library_keeps_its_own_model(upload, tmp_path):
    own = tmp_path / "own.onnx"
    own.write_bytes(BUILT_IN_MODEL.read_bytes() + b"\x32\x03own")  # adds a doc string
    with Library(tmp_path / "data", model=own) as library:
        library.ingest([upload("a", scene(1))])
    own.unlink()
    with Library(tmp_path / "data") as library:
        assert library.ingest([upload("b", scene(1).reduce(2))])[0].duplicate_of == "a"
    with (
        pytest.raises(LibraryError, match="different models"),
        Library(tmp_path / "data", model=BUILT_IN_MODEL),
    ):
        pass


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("PRAGMA user_version = 99", "upgrade sameframe"),
        ("PRAGMA application_id = 1", "not a sameframe"),
    ],
)
def test_files_that_are_not_ours_to_open(tmp_path, sql, cause):
    with Library(tmp_path):
        table(tmp_path, sql)
    with pytest.raises(LibraryError, match=cause), Library(tmp_path):
        pass
