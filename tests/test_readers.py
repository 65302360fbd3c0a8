"""Uploads from tables, databases, JSON documents and downloads."""

import json
import signal
import sqlite3
import subprocess
import tracemalloc
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sameframe import Chart, InputError, Upload, read_uploads
from sameframe.demo.scenes import scene
from sameframe.sources import json_files as documents
from sameframe.sources.folders import Watcher
from sameframe.sources.text import MAX_RECORD
from tests.conftest import COMMAND
from tests.test_youtube_items import item

URL = "https://cdn.example/a.jpg"
INFO = {"id": "-07", "extractor": "youtube", "thumbnail": URL, "ext": "mkv"}


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Saves a file, and gives its uploads with its errors among them."""
    monkeypatch.chdir(tmp_path)

    def save_and_read(name, content=None, **options):
        if content is not None:
            Path(name).write_text(content, encoding="utf-8")
        found = []
        for each in read_uploads(name, on_error=lambda e: found.append(str(e)), **options):
            found.append(each)
        return found

    return save_and_read


def ids(found):
    return [each if isinstance(each, str) else each.video_id for each in found]


def test_a_trending_table(read):
    text = "id,video_id,trending_date,title,channel_title,publish_time,views,thumbnail_link,likes\n"
    text += f'1,007,17.02.11,"Salt,\nagain",Cooks,2017-11-01T17:13:01.000Z,"1,200",{URL},5\n'
    assert read("動画.csv", text, columns={"metadata.liked": "Likes"}) == [
        Upload(
            video_id="007",
            thumbnail_url=URL,
            title="Salt,\nagain",
            channel_id="Cooks",
            published_at=datetime(2017, 11, 1, 17, 13, 1, tzinfo=UTC),
            seen_at=datetime(2017, 11, 2, tzinfo=UTC),
            view_count=1200,
            metadata={"liked": "5"},
        )
    ]


def test_what_exports_put_in_cells(read, tmp_path):
    text = "id;thumbnail;video_url;duration;channel;region;aspect ratio;metadata\n"
    text += '="007";a.jpg;https://youtu.be/007;61,5;NULL;NA;1,778;{"n": 1}'
    file, rest = str(tmp_path / "a.jpg"), {"aspect_ratio": 1.778, "metadata": {"n": 1}}
    assert read("u.txt", text) == [
        Upload(video_id="007", thumbnail_url=file, duration_s=61.5, region="NA", **rest)
    ]


@pytest.mark.parametrize("damaged", ["#NAME?", "#NOM?", "1.23E+11", "1,23457E+11", "Err:509"])
def test_an_id_that_a_spreadsheet_damaged(read, damaged):
    refused, kept = ids(read("u.csv", f"id;thumbnail\n{damaged};{URL}\n-1e5;{URL}"))
    assert refused.startswith(f"u.csv, line 2: `video_id`: a spreadsheet has made it '{damaged}'")
    assert kept == "-1e5"


def test_a_doubt_stops_a_table_until_an_option_settles_it(read):
    text = f"id;thumbnail;published;duration\na;{URL};01/02/2024;1.234\nb;{URL};;5"
    [stopped] = read("u.csv", text, decimal=",")
    assert "line 2: `published_at`: '01/02/2024' may be 2024-02-01 or 2024-01-02" in stopped
    [stopped] = read("u.csv", date_order="dmy")
    assert "line 2: `duration_s`: '1.234' may be 1.234 or 1234; give --decimal" in stopped
    first, _ = read("u.csv", date_order="dmy", decimal=",")
    assert (first.published_at.month, first.duration_s) == (2, 1234)
    assert read("u.csv", text.replace(";", ","), date_order="mdy")[0].duration_s == 1.234


def test_bad_options_and_rows_raise(read):
    read("u.csv", "id,thumbnail\na,")
    for options, message in [
        ({}, "u.csv, line 2: an upload needs `thumbnail_url`"),
        ({"columns": {"thumbnail": "x"}}, "did you mean thumbnail_url"),
        ({"encoding": "ansi-ish"}, "no encoding is called"),
        ({"date_order": "day"}, "one of dmy"),
        ({"query": "SELECT 1"}, "not an SQLite database"),
    ]:
        with pytest.raises(InputError, match=message):
            list(read_uploads("u.csv", **options))


def test_a_database(read, tmp_path):
    with closing(sqlite3.connect("old.data")) as database:
        database.executescript(
            """CREATE TABLE videos (id, thumb, published, duration);
            INSERT INTO videos VALUES (7, 'a.jpg', 20240102, 'PT1M'), ('08', 'a.jpg', NULL, 2.5)"""
        )
    file, day = str(tmp_path / "a.jpg"), datetime(2024, 1, 2, tzinfo=UTC)
    assert read("old.data") == [
        Upload(video_id="7", thumbnail_url=file, published_at=day, duration_s=60),
        Upload(video_id="08", thumbnail_url=file, duration_s=2.5),
    ]
    assert ids(read("old.data", query="SELECT * FROM videos WHERE duration = 2.5")) == ["08"]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("name", ["u.json", "u"])
def test_every_shape_of_json(read, name, indent):
    ours = {"id": "-07", "thumbnail": URL, "channel": {"name": "c"}, "tags": [{"t": 1}]}
    response = {"kind": "youtube#videoListResponse", "items": [item()]}
    playlist = {"_type": "playlist", "id": "p", "entries": [INFO, None]}
    shapes = [ours, item(), response, INFO, playlist, {"total": 1, "videos": [ours]}]
    for shape in [*shapes, shapes]:
        expected = ["-07"] * (len(shapes) if shape is shapes else 1)
        assert ids(read(name, json.dumps(shape, indent=indent))) == expected
    pages = "\n".join(json.dumps(shape, indent=indent) for shape in shapes)
    assert ids(read(name, pages)) == ["-07"] * len(shapes)


def test_a_saved_search_and_a_chart(read):
    results = [
        item(id={"kind": f"youtube#{kind}", "videoId": "v"}) for kind in ("channel", "video")
    ]
    saved = {"kind": "youtube#searchListResponse", "regionCode": "GB", "items": results}
    found, chart = read("s.jsonl", json.dumps(saved) + '\n{"region": "GB", "chart": ["v"]}')
    assert (found.video_id, found.region, chart) == ("v", "GB", Chart(region="GB", chart=("v",)))


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        (lambda: "7]", "line 3, item 2: an upload must be a JSON object"),
        (lambda: '{"a":\n oops}' + " " * 20, "line 4: not JSON (Expecting value)"),
        (lambda: '{"a": "b', "line 3: not JSON (it ends early)"),
        (lambda: "[" * 100_000, "line 3: an upload may nest at most 32 deep"),
        (lambda: '"' + "x" * 3 * MAX_RECORD, "line 3: a line, a row or a JSON object may take"),
        (lambda: '{"error": {"message": "Quota"}}]', "line 3, item 2: it is an error that the API"),
        (lambda: '{"kind": "youtube#channelListResponse"}]', "line 3, item 2: it is a youtube#cha"),
    ],
)
def test_trouble_in_an_array_is_placed(read, rest, message):
    first, error = ids(read("u.json", f'[\n{{"id": "a", "thumbnail": "{URL}"}},\n{rest()}'))
    assert (first, error[: len(message) + 8]) == ("a", f"u.json, {message}")


values = st.none() | st.booleans() | st.floats(-1e30, 1e30) | st.text(max_size=20)


@given(st.lists(st.dictionaries(st.text(max_size=3), values), max_size=3), st.integers(1, 40))
def test_an_array_may_be_cut_anywhere(objects, size):
    text = json.dumps(objects, indent=1)
    pieces = (text[at : at + size] for at in range(0, len(text), size))
    with patch.object(documents, "BLOCK", 1):
        assert [value for _, value in documents.json_values(pieces, "")] == objects


@pytest.mark.parametrize(
    ("name", "start", "row", "end"),
    [
        ("u.txt", "id,thumbnail,note\n", "a,{},{}\n", ""),
        ("u.json", "[", '{{"id": "a", "thumbnail": "{}", "note": "{}"}},\n', "]"),
    ],
)
def test_a_file_is_never_held_whole(tmp_path, name, start, row, end):
    (file := tmp_path / name).write_text(start + row.format(URL, "x" * 5000) * 2000 + end)
    tracemalloc.start()
    count = sum(1 for _ in read_uploads(file))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (count, peak < file.stat().st_size / 5) == (2000, True)


def test_what_yt_dlp_says_of_a_video(read):
    info = INFO | {"title": "T", "channel_id": "c", "duration": 5, "upload_date": "20210720"}
    info |= {"width": 200, "height": 100, "url": "https://cdn.example/expires.mp4"}
    assert read("a.info.json", json.dumps(info)) == [
        Upload(
            video_id="-07",
            thumbnail_url=URL,
            title="T",
            channel_id="c",
            duration_s=5,
            aspect_ratio=2,
            published_at=datetime(2021, 7, 20, tzinfo=UTC),
        )
    ]


def test_a_download_is_one_upload_with_the_files_beside_it(read, tmp_path):
    stem = "第1.5話 [-07]"
    for suffix in (".jpg", ".mkv", ".avi", ".f137.mp4", ".final.mp4"):
        Path(stem + suffix).touch()
    Path("list.jpg").touch()
    Path("list.info.json").write_text(json.dumps({"id": "p", "_type": "playlist"}))
    [download] = read(f"{stem}.info.json", json.dumps(INFO))
    files = {"thumbnail_url": f"{tmp_path / stem}.jpg", "video_url": f"{tmp_path / stem}.mkv"}
    assert download == Upload(video_id="-07", **files)
    for found in (read("."), [*read_uploads(*sorted(tmp_path.iterdir()))]):
        assert (ids(found), found[1]) == ([f"{tmp_path / stem}.final.mp4", "-07"], download)


def generic(address, **more):
    named = {"id": "video", "extractor": "generic", "extractor_key": "Generic", "thumbnail": URL}
    return json.dumps(named | {"webpage_url": f"https://{address}"} | more)


def test_videos_that_yt_dlp_names_after_their_files_stay_apart(read):
    html5 = {"extractor": "html5", "extractor_key": "HTML5MediaEmbed"}
    records = [
        generic("a.example/one/video.mp4", direct=True),
        generic("a.example/two/video.mp4", direct=True),
        generic("b.example/one/video.mp4", direct=True),
        *(generic(f"a.example/get.php?clip={n}", id="get") for n in (1, 2)),
        *(generic(f"a.example/{n}/", id=f"page-{m}", **html5) for n in (1, 2) for m in (1, 2)),
        *(generic("a.example/list", playlist_index=n, url=f"/{n}/video.mp4") for n in (1, 2)),
    ]
    found = ids(read("all.jsonl", "\n".join(records)))
    assert len(set(found)) == len(records)
    assert found[0] == "video-0f448d007061f681"  # stored libraries hold it, so it must never change
    assert ids(read("a.info.json", records[0])) == found[:1]


def test_a_generic_id_holds_no_credential(read):
    address = "ann:secret@a.example/video.mp4?sig=secret&v=1.2"
    [found] = ids(read("a.info.json", generic(address, id="video.mp4?sig=secret&v=1")))
    assert found.rpartition("-")[0] == "video"


def test_all_of_a_downloads_thumbnails_belong_to_it(read, tmp_path):
    listed = {"thumbnails": [{"id": name, "url": URL} for name in ("9", "v1.2", "10", "gone")]}
    for name in ("a.b.9.jpg", "a.b.v1.2.jpg", "a.b.10.webp", "a.b.mine.jpg", "list.9.jpg"):
        scene(1).resize((8, 8)).save(name)
    Path("list.info.json").write_text(json.dumps({"id": "p", "_type": "playlist"} | listed))
    [download] = read("a.b.info.json", json.dumps(INFO | listed))
    assert download == Upload(video_id="-07", thumbnail_url=f"{tmp_path}/a.b.10.webp")
    for found in (read("."), [*read_uploads(*sorted(tmp_path.iterdir()))]):
        assert (ids(found), found[0]) == (["-07", f"{tmp_path}/a.b.mine.jpg"], download)


def test_watched_thumbnails_wait_for_their_record_but_not_for_ever(tmp_path):
    watcher = Watcher([tmp_path])
    due = {11: ["a.info.json"], 60: ["camera.0.jpg"], 61: ["camera.1.jpg"]}
    for now in range(62):
        (tmp_path / f"camera.{now}.jpg").write_bytes(b"x")
        if now < 9:
            (tmp_path / f"a.{now}.jpg").write_bytes(b"x")
        elif now == 9:
            (tmp_path / "a.info.json").write_text(json.dumps(INFO))
        given = [bundle[0].name for bundle in watcher.look(now)]
        assert given == due.get(now, [])


def test_media_beside_a_broken_record_are_still_read(read, tmp_path):
    Path("a.mp4").touch()
    Path("a.info.json").write_text('{"id": ')
    assert ids(read(".")) == [
        f"{tmp_path}/a.info.json, line 1: not JSON (it ends early)",
        f"{tmp_path}/a.mp4",
    ]


def test_a_watched_file_is_given_once_it_rests(tmp_path):
    watcher, file = Watcher([tmp_path]), tmp_path / "a.mp4"
    file.touch()
    assert [watcher.look(0), watcher.look(5)] == [[], []]
    for now in (6, 9):
        file.write_bytes(b"x" * now)
        assert watcher.look(now) == []
    assert [watcher.look(now) for now in (10, 11, 20)] == [[], [(file,)], []]
    file.write_bytes(b"again")
    assert [watcher.look(now) for now in (21, 23)] == [[], [(file,)]]


def test_a_download_under_way_holds_back_its_thumbnail(tmp_path):
    watcher = Watcher([tmp_path])
    info, picture, part = (tmp_path / f"a{s}" for s in (".info.json", ".jpg", ".f137.mp4.part"))
    info.write_text(json.dumps(INFO))
    picture.write_bytes(b"x")
    for now in (1, 4, 7):
        part.write_bytes(b"x" * now)
        assert watcher.look(now) == []
    video = part.rename(tmp_path / "a.mp4")
    assert [watcher.look(8), watcher.look(10)] == [[], [(info, picture, video)]]


def test_a_table_is_judged_and_a_folder_watched_until_ctrl_c(tmp_path):
    (tmp_path / "in").mkdir()
    scene(1).save(tmp_path / "料理.jpg")
    words = [*COMMAND, "ingest", "-", "in", "--watch", "--json"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(words, cwd=tmp_path, **pipes) as process:
        try:
            process.stdin.write("Video ID;Thumbnail\r\n007;料理.jpg\r\n".encode())
            process.stdin.close()
            assert json.loads(process.stdout.readline())["status"] == "unique"
            scene(1).save(tmp_path / "in/copy.png")
            assert json.loads(process.stdout.readline())["duplicate_of"] == "007"
        finally:
            process.send_signal(signal.SIGINT)
        assert b"2 uploads in" in process.stderr.read()
    assert process.returncode == 0
