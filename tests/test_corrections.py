"""Corrections, removals and takedowns, and that they last."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from PIL import ImageOps

from sameframe import InputError, Library, LibraryError
from sameframe.demo.scenes import scene
from sameframe.fingerprint.model_file import BUILT_IN_MODEL
from tests.conftest import write_lines
from tests.films import pan
from tests.histories import table


@pytest.fixture
def copy(upload):
    """Another size of scene 1, or of the given one."""
    widths = iter(range(480, 0, -11))
    return lambda name, seed=1, **about: upload(
        name, scene(seed).resize((next(widths), 270)), **about
    )


def state(library):
    return {v.video_id: v.duplicate_of or v.status for v in library.verdicts()}


def test_not_a_duplicate_outlives_replays_restarts_and_arrivals(tmp_path, copy):
    with Library(tmp_path / "data") as library:
        library.ingest([copy("a"), copy("b"), copy("c")])
        [verdict] = library.not_duplicate("b")
        assert (verdict.revision, verdict.reason) == (2, "Like a, but a person kept them apart.")
        library.apply(50)
    with Library(tmp_path / "data") as library:
        library.ingest([copy("b")])
        assert state(library) == {"a": "unique", "b": "related", "c": "a"}
        library.remove("a")
        assert state(library) == {"a": "removed", "b": "related", "c": "related"}
        library.forget_corrections("c")
        assert state(library)["c"] == "b"


def test_a_duplicate_by_hand_takes_its_copies_along(library, copy):
    library.ingest([copy("a"), copy("x", 2), copy("y", 2)])
    assert {v.video_id for v in library.duplicate("x", "a")} == {"x", "y"}
    library.ingest([copy("z", 2)])
    library.apply(4)
    assert state(library) == {"a": "unique", "x": "a", "y": "a", "z": "a"}
    library.not_duplicate("x")
    assert state(library) == {"a": "unique", "x": "unique", "y": "x", "z": "x"}


def test_another_member_becomes_the_original(library, copy):
    library.ingest([copy("a"), copy("b"), copy("c")])
    library.make_original("c")
    library.ingest([copy("d")])
    assert state(library) == {"a": "c", "b": "c", "c": "unique", "d": "c"}
    library.forget_corrections("a")
    assert state(library) == {"a": "unique", "b": "a", "c": "a", "d": "a"}


def test_removal_promotes_the_next_and_hides_only_on_direct_evidence(library, upload):
    art = scene(1)
    left, right = art.crop((0, 0, 290, 270)), art.crop((190, 0, 480, 270))
    parts = {"a": art, "left": left, "left too": ImageOps.mirror(left), "right": right}
    library.ingest(upload(name, picture) for name, picture in parts.items())
    assert list(state(library).values()) == ["unique", "a", "a", "a"]
    revisions = library.remove("a")
    assert [(v.video_id, v.duplicate_of or v.status) for v in revisions[:3]] == [
        *[("a", "removed"), ("left", "unique"), ("left too", "left")]
    ]
    assert revisions[3].duplicate_of is None
    assert "a" not in {match.video_id for verdict in revisions for match in verdict.matches}


def test_a_removed_video_is_not_found_and_can_come_back(library, copy, video):
    uploads = [copy("a"), video("v", pan(1, 4)), copy("kept", 2), video("w", pan(2, 4))]
    library.ingest(uploads)
    library.remove("a", "v")
    assert library.find(uploads[0]["thumbnail_url"]) == library.find(uploads[1]["video_url"]) == []
    assert [m.video_id for m in library.find(uploads[2]["thumbnail_url"])] == ["kept"]
    assert [m.video_id for m in library.find(uploads[3]["video_url"])] == ["w"]
    removal = library.verdict("a").revision
    assert [(v.status, v.revision) for v in library.ingest(uploads[:1])] == [
        ("unique", removal + 1)
    ]


def test_what_is_removed_is_gone_from_every_file(tmp_path, copy, upload):
    secret = upload(
        "a",
        scene(7),
        ".secret-path.png",
        title="secret title",
        region="JP",
        metadata={"k": "secret note"},
    )
    with Library(tmp_path / "data") as library:
        library.ingest([*(copy(f"v{n}", n % 5) for n in range(15)), secret, secret | {"rank": 1}])
        library.ingest(copy(f"w{n}", 7) for n in range(15))
        stored = "SELECT p.body FROM contents JOIN fingerprints p ON key = picture WHERE seq = 17"
        [(event,)] = table(tmp_path / "data", stored)
        sketch = event[event.index(b"\xff\xda") :][20:80]

        def traces():
            data = b"".join(file.read_bytes() for file in (tmp_path / "data").glob("[so]*"))
            return [
                trace in data for trace in (b"secret title", b"secret-path", b"secret note", sketch)
            ]

        assert traces() == [True] * 4
        library.remove("a")
        assert traces() == [False] * 4


def test_videos_not_seen_lately_are_removed_but_takedowns_stay(library, copy):
    long_ago = datetime.now(UTC) - timedelta(days=40)
    names = {"old": 1, "again": 2, "banned": 3}
    library.ingest(copy(name, seed, seen_at=long_ago) for name, seed in names.items())
    library.ingest([copy("again", 2), copy("new")])
    library.block("banned")
    library.remove_unseen(timedelta(days=30))
    assert state(library) == {
        "old": "removed",
        "again": "unique",
        "banned": "blocked",
        "new": "unique",
    }


def test_a_takedown_covers_the_cluster_and_later_copies(library, copy, tmp_path):
    library.ingest([copy("a"), copy("b"), copy("other", 2), copy("a")])
    assert [v.status for v in library.block("b")] == ["blocked"] * 2
    assert library.ingest([copy("c")])[0].status == "blocked"
    library.remove("a")
    library.apply(25)
    assert table(tmp_path / "data", "SELECT video_id FROM visible_videos") == [("other",)]
    library.lift("c")
    assert state(library) == {"a": "removed", "b": "unique", "c": "b", "other": "unique"}


def test_mistakes_change_nothing(library, copy):
    library.ingest([copy("a"), {"video_id": "broken", "thumbnail_url": "absent.jpg"}])
    for call, cause in [
        (lambda: library.remove("a", "typo"), "there is no video typo"),
        (lambda: library.not_duplicate("a"), "is not hidden"),
        (lambda: library.duplicate("a", "a"), "named twice"),
        (lambda: library.duplicate("a", "broken"), "could not be read"),
    ]:
        with pytest.raises(InputError, match=cause):
            call()
    assert library.status().ledger == 3


def test_the_commands(cli, copy, tmp_path):
    cli(
        "ingest",
        write_lines(
            tmp_path / "u.jsonl", [copy("a"), copy("b", seen_at="2020-01-01"), copy("c", 2)]
        ),
    )

    def revised(*words):
        return {
            v["video_id"]: v["duplicate_of"] or v["status"] for v in cli(*words, "--json").records
        }

    assert revised("correct", "b", "--not-duplicate") == {"b": "related"}
    assert revised("correct", "c", "--duplicate-of", "a") == {"c": "a"}
    assert revised("remove", "a", "--block") == {"a": "blocked", "c": "a"}
    assert revised("remove", "--unseen-for", "30d") == {"b": "removed"}
    assert cli("correct", "a").returncode == cli("remove").returncode == 2


@pytest.fixture
def lived_in(tmp_path, copy, video):
    with Library(tmp_path / "data") as library:
        library.ingest(
            [
                copy("a", region="JP"),
                copy("b", title="B"),
                copy("c"),
                copy("x", 2),
                video("v", pan(1, 5)),
            ]
        )
        library.not_duplicate("c")
        library.remove("a")
        library.apply(25)
        library.ingest(
            [copy("d", metadata={"n": 1}), {"video_id": "broken", "thumbnail_url": "absent.jpg"}]
        )
    return tmp_path / "data"


def contents(data):
    queries = [f"SELECT * FROM {name}" for name in ("videos", "sightings", "ties", "history")]
    queries += ["SELECT verdict FROM verdicts JOIN videos USING (video_id, revision)"]
    queries += ["SELECT seq, policy FROM policies"]
    return [table(data, query) for query in queries]


def test_a_rebuild_restores_the_store_and_the_indexes(lived_in, cli, copy):
    before = contents(lived_in)
    with closing(sqlite3.connect(lived_in / "sameframe.db")) as db:
        db.executescript("DELETE FROM videos; DELETE FROM verdicts; DELETE FROM ties")
    assert cli("rebuild", "--data", lived_in).stdout.startswith("Rebuilt 6 videos")
    assert contents(lived_in) == before
    with Library(lived_in) as library:
        assert library.ingest([copy("y", 2)])[0].duplicate_of == "x"
        assert "another process owns" in cli("rebuild", "--data", lived_in).stderr


def test_a_library_is_copied_whole(lived_in, tmp_path):
    with Library(lived_in) as library:
        library.rebuild(into=tmp_path / "copy")
        with pytest.raises(LibraryError, match="is in use"):
            library.rebuild(into=tmp_path / "copy")
    assert contents(tmp_path / "copy") == contents(lived_in)


def test_fingerprints_are_renewed_from_sketches(lived_in, tmp_path, copy, video):
    (model := tmp_path / "own.onnx").write_bytes(BUILT_IN_MODEL.read_bytes() + b"\x32\x03own")
    for file in tmp_path.glob("*.jpg"):
        file.unlink()
    with Library(lived_in) as library:
        library.rebuild(into=tmp_path / "renewed", model=model)
        old_model = library.status().model
    with Library(tmp_path / "renewed") as library:
        verdicts = library.ingest([copy("y", 2), video("w", pan(1, 5), fps=15)])
        assert [verdict.duplicate_of for verdict in verdicts] == ["x", "v"]
        assert library.status().model != old_model
