import asyncio
import json
import shutil
import sqlite3
import subprocess
from contextlib import aclosing, closing
from datetime import UTC, datetime
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ImageOps

from sameframe import InputError, Library, Policy
from sameframe.demo.reuploads import EDITS
from sameframe.demo.scenes import scene
from sameframe.schemas.ledger import PolicySet
from sameframe.store.database import Database
from sameframe.store.videos import Videos
from tests.conftest import COMMAND, write_lines
from tests.films import pan
from tests.histories import history, resolve, table

policies = st.builds(
    Policy,
    st.sampled_from([0, 4, 10, 25]),
    edits=st.sampled_from([{}, {"mirrored": "related"}, {"mirrored": "ignored"}]),
    never_hide=st.sampled_from([(), ("a",)]),
)


def ending(steps, batch):
    async def run():
        async with aclosing(await Database.open(Path(":memory:"))) as database:
            await resolve(Videos(database), steps, batch)
            query = "SELECT video_id, status, duplicate_of, copies FROM videos ORDER BY 1"
            return await database.read(query)

    return asyncio.run(run())


@settings(max_examples=120)
@given(st.integers(), policies, policies, policies, st.sampled_from([1, 7, 99]))
def test_a_replay_ends_as_a_fresh_ingest_does(seed, first, second, last, batch):
    steps, dice = history(seed, 40, videos=10), Random(seed)
    a, b = sorted(dice.choices(range(41), k=2))
    switched = [PolicySet(first), *steps[:a], PolicySet(second), *steps[a:b], PolicySet(last)]
    fresh = ending([PolicySet(last), *steps], 1)
    assert ending([*switched, *steps[b:]], batch) == fresh

    # Whatever people did, clusters are one level deep, and their counts are right.
    originals = [original for _, _, original, _ in fresh if original]
    for video_id, status, original, copies in fresh:
        assert copies == originals.count(video_id)
        assert not (copies and (original or status in ("removed", "failed")))
        assert status == "blocked" or (status == "duplicate") == bool(original)


@pytest.fixture
def uploads(upload):
    art = scene(1)
    return [
        upload("a", art, seen_at="2026-01-01"),
        upload("shrunk", art.reduce(2), seen_at="2026-01-02"),
        upload("mirror", ImageOps.mirror(art), seen_at="2026-01-03", channel_id="partner"),
        upload("crop", EDITS["cropped"](art), seen_at="2026-01-04"),
        upload("other", scene(2), seen_at="2026-01-05"),
    ]


def hidden(library):
    return {verdict.video_id for verdict in library.verdicts() if verdict.duplicate_of}


def test_a_dry_run_reads_no_picture_and_changes_nothing(library, uploads, tmp_path):
    before = library.ingest(uploads)
    for each in uploads:
        Path(each["thumbnail_url"]).unlink()
    exact, same = library.replay("exact", 10)
    assert [verdict.video_id for verdict in exact.restored.examples] == ["mirror", "crop"]
    assert (exact.duplicates, exact.hidden.count, same.duplicates, same.restored.count) == (
        1,
        0,
        3,
        0,
    )
    assert library.replay(0, since=datetime(2026, 1, 4, tzinfo=UTC))[0].restored.count == 1
    assert (list(library.verdicts()), library.status().ledger) == (before, 6)


def test_apply_revises_only_what_changed_and_can_go_back(library, uploads):
    before = library.ingest(uploads)
    foreseen = {verdict.video_id: verdict for verdict in library.replay_verdicts(0)}
    assert [(v.video_id, v.revision) for v in library.apply(0)] == [("mirror", 2), ("crop", 2)]
    assert {verdict.video_id: verdict for verdict in library.verdicts()} == foreseen
    library.apply(library.policies()[0].policy)
    for verdict in before:
        now = library.verdict(verdict.video_id)
        assert (now.status, now.duplicate_of, now.matches) == (
            verdict.status,
            verdict.duplicate_of,
            verdict.matches,
        )
    assert [record.policy.tolerance for record in library.policies()] == [10, 0, 10]


@pytest.mark.parametrize(
    ("policy", "status"),
    [
        (Policy(10, edits={"mirrored": "related"}), "related"),
        (Policy(10, edits={"mirrored": "ignored"}), "unique"),
        (Policy(10, never_hide=("partner",)), "related"),
    ],
)
def test_a_policy_can_spare_mirrors_or_a_channel(library, uploads, policy, status):
    library.ingest(uploads[:2])
    library.apply(policy)
    assert [v.status for v in library.ingest(uploads[2:4])] == [status, "duplicate"]


def test_one_threshold_can_be_overridden(library, uploads):
    library.ingest(uploads)
    library.apply(Policy(10, overrides={"outer_cover": 0.9}))
    assert hidden(library) == {"shrunk", "mirror"}
    with pytest.raises(InputError, match="the thresholds are agreement"):
        Policy(10, overrides={"sharpness": 1})


def test_clips_can_be_hidden_or_ignored(library, video):
    shot = pan(1, 14)
    library.ingest([video("whole", shot), video("clip", shot.cut(3, 8))])
    for way, status in [("duplicate", "duplicate"), ("ignored", "unique"), ("related", "related")]:
        assert [v.status for v in library.apply(Policy(10, edits={"clip": way}))] == [status]


def test_the_commands(cli, uploads, tmp_path):
    cli("ingest", write_lines(tmp_path / "u.jsonl", uploads))
    text = cli("replay", "--tolerance", "0", "--tolerance", "25").stdout
    assert "With tolerance 0: 1 duplicates\n       0 newly hidden\n       2 restored\n" in text
    statuses = [v["status"] for v in cli("replay", "--tolerance", "0", "--json").records]
    assert statuses == ["unique", "duplicate", "related", "related", "unique"]
    # The mirror, and the crop, whose match with the mirror changes.
    assert "2 verdicts revised" in cli("replay", "--edit", "mirrored=related", "--apply").stdout
    cli("replay", "--tolerance", "0", "--set", "motion=0.9", "--never-hide", "bbc", "--apply")
    assert "tolerance 0, motion=0.9, mirrored=related, never hiding bbc" in cli("policies").stdout
    assert "2 verdicts revised" in cli("replay", "--policy", "1", "--apply").stdout
    assert "cannot treat mirrored as fine" in cli("replay", "--edit", "mirrored=fine").stderr


def test_kill_9_during_apply(cli, uploads, tmp_path):
    cli("ingest", write_lines(tmp_path / "u.jsonl", uploads), "--data", "calm")
    shutil.copytree(tmp_path / "calm", killed := tmp_path / "killed")
    cli("replay", "--tolerance", "0", "--apply", "--data", "calm")

    # The transaction that records the revisions is made to stall after its first writes.
    with closing(sqlite3.connect(killed / "sameframe.db", timeout=0, isolation_level=None)) as db:
        db.execute(
            """CREATE TRIGGER stall AFTER INSERT ON policies BEGIN SELECT count(*) FROM
            (WITH RECURSIVE n AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT * FROM n); END"""
        )
        with subprocess.Popen(
            [*COMMAND, "replay", "--tolerance", "0", "--apply", "--data", killed]
        ) as process:
            while not (table(killed, "SELECT max(seq) FROM ledger") == [(7,)] and is_locked(db)):
                assert process.poll() is None
            process.kill()
        db.execute("DROP TRIGGER stall")
    assert json.loads(cli("status", "--data", killed, "--json").stdout)["waiting"] == 1
    cli("ingest", "-", "--data", killed, stdin="")
    for name in ("videos", "verdicts", "history"):
        assert table(killed, f"SELECT * FROM {name}") == table(
            tmp_path / "calm", f"SELECT * FROM {name}"
        )


def is_locked(db):
    try:
        db.executescript("BEGIN IMMEDIATE; ROLLBACK")
    except sqlite3.OperationalError:
        return True
    return False


def test_a_real_history_replays_to_a_fresh_one(tmp_path, upload):
    dice, edits = Random(5), list(EDITS.values())
    uploads = [upload(f"v{n}", dice.choice(edits)(scene(n % 3))) for n in range(36)]
    endings = []
    for name, tolerance in (("replayed", 10), ("fresh", 4)):
        with Library(tmp_path / name, tolerance=tolerance) as library:
            library.ingest(uploads[:20])
            library.not_duplicate("v6", "v0")
            library.remove("v1", "v5")
            library.ingest(uploads[20:30])
            library.duplicate("v2", "v3")
            library.make_original("v10")
            library.ingest(uploads[30:])
            assert bool(library.apply(4)) == (name == "replayed")
        endings.append(table(tmp_path / name, "SELECT video_id, status, duplicate_of FROM videos"))
    assert endings[0] == endings[1]
