"""The `cause` codes of verdicts and matches, and those that format 2's sentences are given."""

import csv
import json

import msgspec
import pytest
from msgspec.structs import replace
from PIL import Image, ImageOps

from sameframe import Library, Policy, Verdict
from sameframe.agents import fingerprinter, matcher
from sameframe.demo.scenes import scene
from sameframe.matching.decide.placeholders import SEVERAL
from sameframe.matching.decide.state import numbered
from sameframe.media.limits import FetchLimits
from sameframe.pool import jobs
from sameframe.pool.workers import WorkerLostError, Workers
from sameframe.schemas.format_2 import upgraded_event, upgraded_verdict
from sameframe.schemas.ledger import Failed
from sameframe.schemas.upload import Upload
from sameframe.schemas.video import Facts, Video
from sameframe.streams.kafka import wire
from tests.films import pan
from tests.histories import table
from tests.pictures import encoded, slide
from tests.support.site import cut_short, stall
from tests.test_stored_libraries import unpacked


def causes(verdicts):
    """Also checks that format 2's sentence for each would be given the same causes."""
    verdicts = [*verdicts]
    assert [upgraded_verdict(without_causes(v)) for v in verdicts] == verdicts
    return {verdict.video_id: verdict.cause for verdict in verdicts}


def without_causes(verdict):
    matches = tuple(replace(match, cause="unknown") for match in verdict.matches)
    return replace(verdict, cause="unknown", matches=matches)


def answering(status, headers=()):
    return lambda request: request.answer(status, headers=headers)


def test_copies_and_doubts(library, upload):
    picture, flat = scene(1), Image.new("RGB", (320, 180), "grey")
    uploads = [
        upload("first", picture, duration_s=60, channel_id="c", aspect_ratio=1.78),
        upload("again", picture, duration_s=60),
        upload("mirrored", ImageOps.mirror(picture), duration_s=60),
        upload("loop", picture, duration_s=36_000),
        upload("other", scene(2), channel_id="c"),
        upload("reused", scene(2), channel_id="c"),
        upload("wide", scene(3), aspect_ratio=1.78),
        upload("upright", scene(3), aspect_ratio=0.56),
        upload("flat", flat),
        upload("flat-too", flat),
    ]
    assert causes(library.ingest(uploads)) == {
        "first": "first_of_its_kind",
        "again": "same_file",
        "mirrored": "same_picture",
        "loop": "durations_differ",
        "other": "first_of_its_kind",
        "reused": "channel_artwork_reused",
        "wide": "first_of_its_kind",
        "upright": "shapes_differ",
        "flat": "first_of_its_kind",
        "flat-too": "too_little_detail",
    }


def test_footage(library, video):
    shot = pan(1, 12)
    shots = {
        "first": shot,
        "mirrored": shot.edited(ImageOps.mirror),
        "clip": shot.cut(2, 7),
        "short": pan(2, 5),
        "compilation": pan(3, 8) + pan(2, 5),
    }
    assert causes(library.ingest(video(name, each) for name, each in shots.items())) == {
        "first": "first_of_its_kind",
        "mirrored": "same_footage",
        "clip": "clip",
        "short": "first_of_its_kind",
        "compilation": "compilation",
    }


def test_policies_and_operators(library, upload):
    picture = scene(1)
    mirrored = upload("b", ImageOps.mirror(picture), channel_id="c")
    library.ingest([upload("a", picture), mirrored, upload("c", scene(2))])
    assert causes(library.apply(Policy(0))) == {"b": "not_exact"}
    assert causes(library.apply(Policy(10, edits={"mirrored": "related"}))) == {
        "b": "edit_kept_apart"
    }
    [spared] = library.apply(Policy(10, never_hide=("c",)))
    assert (causes([spared]), spared.matches[0].cause) == ({"b": "never_hidden"}, "same_picture")
    assert causes(library.not_duplicate("b", "a")) == {"b": "kept_apart"}
    assert causes(library.duplicate("c", "a")) == {"c": "correction"}
    assert causes(library.block("b")) == {"b": "takedown"}
    assert causes(library.remove("c")) == {"c": "removed"}


def test_failures_keep_their_causes_through_a_rebuild(library, site, tmp_path):
    (tmp_path / "cut").write_bytes(encoded(scene(1))[:4000])
    with (tmp_path / "huge").open("wb") as huge:
        huge.truncate(200 << 20)
    site.routes["/private"] = answering(403)
    site.routes["/odd"] = answering(418)
    site.routes["/busy"] = answering(503, {"Retry-After": 3600})
    expected = {
        f"{site.url}/gone": "not_found",
        f"{site.url}/private": "access_denied",
        f"{site.url}/odd": "bad_response",
        f"{site.url}/busy": "unavailable",
        "ftp://cdn.example/a": "invalid_address",
        str(tmp_path): "invalid_address",
        str(tmp_path / "absent"): "not_found",
        str(tmp_path / "cut"): "undecodable",
        str(tmp_path / "huge"): "too_large",
    }
    verdicts = library.ingest({"video_id": each, "thumbnail_url": each} for each in expected)
    assert causes(verdicts) == expected
    library.rebuild()
    assert causes(library.verdicts()) == expected
    query = f"SELECT failure FROM videos WHERE video_id = '{site.url}/gone'"
    assert table(tmp_path / "data", query) == [("127.0.0.1 answered HTTP 404",)]


@pytest.mark.parametrize(
    ("route", "lost_job", "cause"),
    [
        (answering(410), None, "not_found"),
        (answering(401), None, "access_denied"),
        (answering(451), None, "access_denied"),
        (answering(429), None, "unavailable"),
        (cut_short, None, "unavailable"),
        (stall, None, "timeout"),
        (answering(302, {"Location": "/b"}), None, "bad_response"),
        (answering(302, {"Location": "x:"}), None, "invalid_address"),
        (answering(200, {"Content-Length": 2**30}), None, "too_large"),
        (b"<html>Sign in</html>", None, "undecodable"),
        (None, jobs.fingerprint, "internal_error"),
        (None, jobs.verify, "not_compared"),
    ],
)
def test_why_an_upload_fails(library, upload, site, monkeypatch, route, lost_job, cause):
    """It copies a stored picture, if it gets that far. `lost_job` crashes its worker."""

    async def run(_, job, *arguments, **options):
        if job is lost_job:
            raise WorkerLostError("crashed", False)
        return job(*arguments)

    limits = FetchLimits(attempts=1, silence_s=0.2 if route is stall else 30)
    monkeypatch.setattr(fingerprinter, "FetchLimits", lambda: limits)
    monkeypatch.setattr(matcher, "PAUSES_S", (0, 0, 0))
    monkeypatch.setattr(Workers, "run", run)
    site.routes["/b"] = route or encoded(ImageOps.mirror(scene(1)))
    copy = {"video_id": "b", "thumbnail_url": f"{site.url}/b"}
    [_, verdict] = library.ingest([upload("a", scene(1)), copy])
    assert (verdict.status, verdict.cause) == ("failed", cause)


def test_a_video_that_shows_only_a_placeholder(library, upload):
    card = slide("This video is unavailable", "host")
    library.ingest(upload(str(n), scene(n)) for n in range(SEVERAL))
    library.ingest(upload(str(n), card) for n in range(SEVERAL))
    assert library.ingest([upload("new", card)])[0].cause == "placeholder"


def test_a_failure_whose_reason_a_correction_replaced(library, upload, cli, tmp_path):
    (tmp_path / "old.csv").write_text(f"video_id,thumbnail_url,phash\nold,,{'a5' * 32}\n")
    cli("import", "old.csv", "--data", "data")
    library.ingest([upload("a", scene(1))])
    assert library.verdict("old").cause == "not_found"
    library.duplicate("old", "a")
    assert causes(library.forget_corrections("old")) == {"old": "unreadable"}


def test_an_address_that_is_not_admitted(site, tmp_path):
    with Library(tmp_path / "data") as library:
        verdicts = library.ingest([{"video_id": "a", "thumbnail_url": site.url}])
    assert causes(verdicts) == {"a": "refused_address"}


def test_a_csv_export_ends_in_the_cause(library, upload, cli, tmp_path):
    library.ingest([upload("a", scene(1)), upload("b", scene(1))])
    cli("export", "verdicts", "--data", "data", "--output", "out.csv")
    rows = csv.reader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert [row[-1] for row in rows] == ["cause", "first_of_its_kind", "same_file"]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("the request to cdn.example timed out", "timeout"),
        ("cannot connect to cdn.example: Connection refused", "unavailable"),
        ("the file.jpg is a local file, outside the worker's --media-root", "refused_address"),
        ("the picture has more than 80,000,000 pixels", "too_large"),
        ("the decoder crashed", "internal_error"),
        ("something that no release said", "unknown"),
    ],
)
def test_a_failure_in_a_format_2_ledger(text, code):
    assert (
        upgraded_event(Failed(b"key", Upload(video_id="a", thumbnail_url="a"), text)).code == code
    )


def test_a_format_2_folder_has_the_causes_that_deciding_again_gives(tmp_path):
    with Library(unpacked("folder-2", tmp_path / "old")) as library:
        before = {verdict.video_id: verdict for verdict in library.verdicts()}
        failures = table(tmp_path / "old", query := "SELECT failure FROM videos ORDER BY video_id")
        library.rebuild()
        after = {verdict.video_id: verdict for verdict in library.verdicts()}
    assert "unknown" not in {each.cause for v in before.values() for each in (v, *v.matches)}
    same = [v for v in before if before[v].reason == after[v].reason]
    assert len(same) > len(before) / 2
    assert [before[v].cause for v in same] == [after[v].cause for v in same]
    for video_id, verdict in after.items():
        old = replace(without_causes(before[video_id]), revision=verdict.revision)
        if without_causes(verdict) == old:
            assert verdict == before[video_id]
    assert any(text for (text,) in failures) and table(tmp_path / "old", query) == failures


def test_format_2_outcomes_on_kafka_are_given_causes(tmp_path):
    topics = msgspec.msgpack.decode((unpacked("kafka-2", tmp_path) / "topics.msgpack").read_bytes())
    outcomes = wire.outcomes(
        wire.Message("outcomes", 0, 0, value, headers) for _, value, headers in topics["outcomes"]
    )
    videos = [video for outcome in outcomes for video in outcome.videos]
    verdicts = [v for outcome in outcomes for v in outcome.verdicts] + [v.verdict for v in videos]
    assert verdicts and "unknown" not in {each.cause for v in verdicts for each in (v, *v.matches)}
    assert all(bool(video.failure) == (video.verdict.status == "failed") for video in videos)


def test_a_published_verdict_without_a_cause_is_still_read():
    old = json.dumps({"video_id": "a", "revision": 1, "status": "unique", "reason": "New."})
    assert msgspec.json.decode(old, type=Verdict).cause == "unknown"


def test_a_cause_alone_makes_no_revision():
    old = Verdict(video_id="a", revision=3, status="failed", reason="Not judged: no.")
    new = Video(replace(old, cause="timeout"), Facts())
    assert numbered(new, Video(old, Facts())).verdict == old
