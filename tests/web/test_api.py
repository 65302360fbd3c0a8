"""The HTTP API, over loopback."""

import io
import json
import threading
from itertools import islice

import numpy as np
import pytest
from PIL import Image, ImageOps

from sameframe.demo.scenes import scene, write
from sameframe.streams.inbox import MOST_BYTES
from tests.films import film, pan
from tests.pictures import encoded
from tests.support.kafka import wait_until
from tests.web.servers import serving


@pytest.fixture
def hosted(site):
    def make(video_id, picture, **fields):
        site.routes[path := f"/{len(site.routes)}.jpg"] = encoded(picture)
        return {"video_id": video_id, "thumbnail_url": site.url + path, **fields}

    return make


def events(response):
    fields = {}
    for line in response.iter_lines(chunk_size=None, decode_unicode=True):
        name, _, fields[name] = line.partition(": ")
        if name == "data":
            yield fields["id"], fields["event"], json.loads(fields["data"])


def paged(api, path, key, **query):
    page = {"next": None}
    while (page := api.read(path, cursor=page["next"], limit=2, **query))[key]:
        yield from page[key]
        if not page["next"]:
            break


def test_uploads_by_address_singly_and_in_batches(api, hosted):
    first = api.post("/api/uploads", json=hosted("a1", scene(1)))
    assert (first.status_code, first.json()) == (202, {"accepted": 1, "verdicts": None})
    api.tell("uploads?wait=true", hosted("a1", scene(1), rank=1))
    batch = [hosted("a2", ImageOps.mirror(scene(1))), hosted("a2", scene(2))]
    batch += [batch[0] | {"video_id": "a3", "thumbnail_url": batch[0]["thumbnail_url"] + "x"}]
    verdicts = api.tell("uploads?wait=true", batch)["verdicts"]
    assert [(v["video_id"], v["duplicate_of"] or v["status"]) for v in verdicts] == [
        *[("a2", "a1"), ("a2", "unique"), ("a3", "failed")]
    ]
    assert api.get("/picture?id=a1").headers["content-type"] == "image/jpeg"


def test_files_and_lookups(api, hosted, tmp_path):
    assert api.add("f1", encoded(scene(3)))["status"] == "unique"
    assert api.add("f1", encoded(scene(3)))["revision"] == 1
    clip = film(tmp_path / "clip.mp4", pan(3, 3)).read_bytes()
    api.add("f2", clip)
    entries = api.read("status")["library"]["ledger"]
    url = hosted("", ImageOps.mirror(scene(3)))["thumbnail_url"]
    for how, video_id in [({"params": {"url": url}}, "f1"), ({"data": clip}, "f2")]:
        best = api.post("/api/lookup", **how).json()["matches"][0]
        assert (best["video_id"], best["relation"]) == (video_id, "duplicate")
    assert api.read("status")["library"]["ledger"] == entries


def test_a_lookup_goes_on_while_it_finds_copies(api):
    for n in range(14):
        api.add(f"many-{n}", encoded(scene(5).resize((480 - 9 * n, 270))))
    for query in ("", "?thorough=true"):
        matches = api.post(f"/api/lookup{query}", data=encoded(scene(5))).json()["matches"]
        assert [match["relation"] for match in matches] == ["duplicate"] * 14


def test_the_feed_files_follow_a_running_server(api, hosted):
    api.tell("uploads", hosted("followed", scene(6), region="FI"))
    file = api.data / "feeds/FI/feed.json"
    wait_until(file.exists, "the feed")
    assert [item["id"] for item in json.loads(file.read_text())["items"]] == ["followed"]


def test_cursors_give_everything_once(api, hosted):
    uploads = [hosted(f"p{n}", scene(10 + n), region="NZ", title="paged") for n in range(5)]
    api.tell("uploads?wait=true", uploads)
    api.tell("uploads?wait=true", [uploads[0] | {"video_id": f"p0-{n}"} for n in range(3)])
    for path, key, query, count in [
        ("feed", "cards", {"region": "nz"}, 5),
        ("search", "cards", {"q": "paged"}, 8),
        ("cluster", "copies", {"video_id": "p0-1"}, 3),
        ("feed", "cards", {}, None),
        ("verdicts", "verdicts", {}, None),
    ]:
        whole = api.read(path, limit=1000, **query)[key]
        assert [*paged(api, path, key, **query)] == whole
        assert len(whole) == count if count else len(whole) >= 5


def test_events_resume_and_tell_of_spam(api, hosted):
    upload = hosted("e", scene(20), channel_id="spammer", duration_s=9)
    with api.get("/api/events", stream=True) as live:
        api.tell("uploads?wait=true", upload)
        last, _, verdict = next(events(live))
    assert verdict["video_id"] == "e"
    api.tell("uploads?wait=true", [upload | {"video_id": f"e{n}"} for n in range(6)])
    assert api.read("channels")["channels"][0]["floods"] == [{"cluster_id": "e", "copies": 6}]
    api.tell("channels/clear", {"channel_id": "spammer"})
    with api.get("/api/events", headers={"Last-Event-ID": last}, stream=True) as resumed:
        missed = [(kind, data) for _, kind, data in islice(events(resumed), 8)]
    assert sorted(data["video_id"] for _, data in missed[:6]) == [f"e{n}" for n in range(6)]
    assert missed[6:] == [("flag", {"channel_id": "spammer", "flagged": f}) for f in (True, False)]


def test_undo_keeps_earlier_corrections(api):
    ids = ["u1", "u2", "u3", "u4"]
    for video_id in ids:
        api.add(video_id, encoded(scene(30)))

    def correct(action, video_id, other=None):
        return api.tell("corrections", {"action": action, "video_id": video_id, "other": other})

    correct("different", "u4")
    correct("original", "u2")
    before = [*map(api.standing, ids)]
    assert before == ["u2", "unique", "u2", "related"]
    for change in [("original", "u3"), ("same", "u4", "u2"), ("original", "u4", "u3")]:
        undo = correct(*change)["undo"]
        assert [*map(api.standing, ids)] != before
        for step in undo:
            api.tell("corrections", step)
        assert [*map(api.standing, ids)] == before, change


def test_a_removal_leaves_no_trace(api, hosted):
    api.tell("uploads?wait=true", hosted("r", scene(40), title="xyzzy plugh", region="IS"))
    assert api.tell("removals", {"video_ids": ["r"]})["verdicts"][0]["status"] == "removed"
    files = [file for file in api.data.rglob("*") if file.is_file()]
    assert [file for file in files if b"xyzzy" in file.read_bytes()] == []
    assert api.get("/picture?id=r").headers["content-type"] == "image/svg+xml"


def test_the_overlay_marks_what_differs_where_it_is(api):
    write(
        copy := ImageOps.mirror(scene(50)).crop((40, 20, 480, 270)), "NEW", (70, 210), 44, "white"
    )
    api.add("o1", encoded(scene(50)))
    api.add("o2", encoded(copy))
    for query, place in [("id=o2&other=o1", (0.77, 0.85)), ("id=o1&other=o2", (0.16, 0.84))]:
        pixels = np.asarray(Image.open(io.BytesIO(api.get(f"/overlay?{query}").content)), int)
        rows, columns = np.nonzero(np.abs(pixels - (255, 30, 150)).sum(2) < 70)
        middle = np.median(columns) / pixels.shape[1], np.median(rows) / pixels.shape[0]
        assert middle == pytest.approx(place, abs=0.08)


def test_overload_gets_429_and_what_was_acknowledged_outlives_kill_9(tmp_path, site):
    opened = threading.Event()
    site.routes["/slow"] = lambda r: opened.wait(60) and r.answer(200, encoded(scene(1)))
    upload = {"video_id": "k", "thumbnail_url": f"{site.url}/slow"}
    heavy = [upload | {"video_id": "heavy", "metadata": {"text": "x" * 250_000}}] * 16
    words = "serve", "--data", tmp_path, "--allow-host", "127.0.0.1"
    with serving(*words) as server:
        assert server.post("/api/uploads", json=upload).status_code == 202
        for _ in range(MOST_BYTES // (16 * 251_000)):
            server.tell("uploads", heavy)
        waiting = server.read("status")["inbox"]
        refused = server.post("/api/uploads", json=heavy)
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "5")
        assert server.read("status")["inbox"] == waiting
        server.process.kill()
    opened.set()
    with serving(*words) as server, server.get("/api/events?cursor=0", stream=True) as stream:
        assert {data["video_id"] for *_, data in islice(events(stream), 2)} == {"k", "heavy"}


def test_a_chart_sets_a_feed(api):
    for seed in (91, 92):
        api.add(f"charted-{seed}", encoded(scene(seed)), region="NZ")
    api.tell("charts", {"region": "NZ", "chart": ["absent", "charted-92"]})
    [card] = api.read("feed", region="NZ")["cards"]
    assert (card["video_id"], card["rank"]) == ("charted-92", 2)
    refusal = api.post("/api/charts", json={"region": "NZ", "chart": [], "seen_at": "noon"})
    assert (refusal.status_code, "`seen_at` is 'noon'" in refusal.text) == (400, True)
