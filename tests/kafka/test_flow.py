"""One worker with every role, used from outside. The tests share it, so each has its own scenes."""

import base64
import json
import subprocess
import sys
import threading
from urllib.request import urlopen

import jsonschema
import pytest
from PIL import ImageOps

from sameframe.demo.scenes import scene
from sameframe.streams.kafka.broker import Outgoing
from tests.conftest import write_lines
from tests.kafka.conftest import need, output_of, verdict_of, verdicts
from tests.pictures import encoded
from tests.support.kafka import ROOT, SAMEFRAME, Rig, rows, wait_until

pytestmark = pytest.mark.kafka


@pytest.fixture(scope="module")
def rig(node, tmp_path_factory):
    with Rig(node.address, tmp_path_factory.mktemp("flow")) as made:
        made.worker(
            *("--shards", 2, "--partitions", 1, "--media-root", tmp_path_factory.getbasetemp()),
            *("--allow-host", "127.0.0.1", "--retry-after", 0.2, "--monitor", 0),
        )
        made.settle()
        yield made


def schema(name):
    return json.loads((ROOT / f"docs/{name}.schema.json").read_text())


def test_ingest_answers_every_line_in_order_and_a_repeat_changes_nothing(
    rig, cli, upload, tmp_path
):
    first = upload("a", scene(1))
    assert cli("ingest", "-", *rig.options, stdin=json.dumps(first)).stdout.startswith("unique")
    missing = {"video_id": "gone", "thumbnail_url": "gone.jpg"}
    lines = [upload("b", ImageOps.mirror(scene(1))), first, missing, upload("c", scene(2)), missing]
    file = write_lines(tmp_path / "u.jsonl", lines)
    done = cli("ingest", file, *rig.options, "--json")
    assert [(v["video_id"], v["duplicate_of"] or v["status"]) for v in done.records] == [
        *(("b", "a"), ("a", "unique"), ("gone", "failed"), ("c", "unique"), ("gone", "failed"))
    ]
    assert done.returncode == 0
    sent, entries = len(rig.messages("verdicts")), rig.status().ledger
    assert cli("ingest", file, *rig.options, "--json").records == done.records
    assert len(rig.messages("verdicts")) == sent
    assert rig.status().ledger == entries + len(lines)  # each is a sighting
    for verdict in done.records:
        jsonschema.validate(verdict, schema("verdict"))


def test_the_writers_folder_is_a_library_that_only_it_may_change(rig, cli, upload):
    rig.publish([original := upload("kept", scene(3))])
    rig.settle()
    data = rig.workers[0].data
    found = cli("find", original["thumbnail_url"], "--data", data, "--json").records
    assert [match["video_id"] for match in found] == ["kept"]
    local, remote = (cli("verdicts", *o, "--json").records for o in (["--data", data], rig.options))
    assert sorted(map(str, local)) == sorted(map(str, remote)) != []

    before = rows(data)
    for words in (["ingest", upload("x", scene(4))["thumbnail_url"]], ["remove", "kept"]):
        refused = cli(*words, "--data", data)
        assert (refused.returncode, "use --broker" in refused.stderr) == (1, True)
    assert rows(data) == before


def test_unreadable_messages_become_dead_letters_and_block_nothing(rig, upload):
    bad = [b"\xff{", b"[1]", b'{"video_id": "x"}', None, b" " * 300_000]
    internal = ["answers", "ledger", "outcomes", "retries"]
    rig.send(Outgoing(f"{rig.prefix}.uploads", value, b"key") for value in bad)
    rig.send(Outgoing(f"{rig.prefix}.{kind}", b"hello") for kind in internal)
    rig.publish([upload("after", scene(5))])
    assert verdict_of(rig, "after")["status"] == "unique"
    assert rig.settle().dead_letters == 9
    letters = [json.loads(message.value) for message in rig.messages("dead-letters")]
    for letter in letters:
        jsonschema.validate(letter, schema("dead-letter"))
    letters.sort(key=lambda letter: (letter["topic"], letter["offset"]))
    assert [(each["topic"].split(".")[1], each["cause"].split(" (")[0]) for each in letters] == [
        *((kind, "sameframe did not write it") for kind in internal),
        ("uploads", "not a line of UTF-8 JSON"),
        ("uploads", "an upload must be a JSON object, one to a line"),
        ("uploads", "an upload needs `thumbnail_url` or `video_url`"),
        ("uploads", "not a line of UTF-8 JSON"),
        ("uploads", "an upload may take at most 262,144 bytes"),
    ]
    assert base64.b64decode(letters[4]["value"]) == bad[0]


def test_a_slow_upload_holds_up_only_its_own_video(rig, site, upload):
    release = threading.Event()
    site.routes["/slow"] = lambda r: release.wait(60) and r.answer(200, encoded(scene(6)))
    slow = {"video_id": "slow", "thumbnail_url": f"{site.url}/slow", "metadata": {"n": 1}}
    rig.publish([slow, upload("slow", scene(7), metadata={"n": 2}), upload("quick", scene(8))])
    assert verdict_of(rig, "quick")["status"] == "unique"
    assert "slow" not in verdicts(rig)
    release.set()
    assert verdict_of(rig, "slow", revision=2)["metadata"] == {"n": 2}


def test_a_fetch_that_fails_for_now_is_tried_again_and_then_given_up(rig, site):
    def busy(request):
        request.answer(503, headers={"Retry-After": "3600"})

    def recovers(request):
        return busy(request) if site.hits["/back"] == 1 else request.answer(200, encoded(scene(9)))

    site.routes = {"/back": recovers, "/down": busy}
    names = ("back", "down", "absent")
    rig.publish({"video_id": name, "thumbnail_url": f"{site.url}/{name}"} for name in names)
    assert verdict_of(rig, "back", revision=2)["status"] == "unique"
    rig.settle()
    assert site.hits == {"/back": 2, "/down": 2, "/absent": 1}
    assert verdicts(rig)["down"]["reason"] == "Not judged: 127.0.0.1 answered HTTP 503."


def test_a_file_outside_the_media_root_is_not_read(rig):
    rig.publish([{"video_id": "outside", "video_url": __file__}])
    assert verdict_of(rig, "outside")["reason"].endswith("outside the worker's --media-root.")


def test_the_largest_uploads_pass_together(rig, upload):
    picture, padding = upload("large", scene(10)), "x" * 250_000
    rig.publish(picture | {"video_id": f"l{n}", "metadata": {"n": padding}} for n in range(40))
    rig.settle()
    assert sum(v["metadata"] == {"n": padding} for v in verdicts(rig).values()) == 40


def test_followers_see_what_was_and_what_comes(rig, upload, tmp_path):
    rig.publish([upload("old", scene(11))])
    verdict_of(rig, "old")
    example = [sys.executable, ROOT / "examples/hide_duplicates.py", rig.settings.address]
    with (
        output_of(*SAMEFRAME, "verdicts", "--follow", *rig.options, file=tmp_path / "a") as shown,
        output_of(*example, rig.prefix, file=tmp_path / "b") as advised,
    ):
        shown("unique     old ")
        rig.publish([upload("new", ImageOps.mirror(scene(11))), upload("new", scene(12))])
        shown("unique     new ")
        advised("show 'new'")
        assert (tmp_path / "b").read_text().endswith("hide 'new' behind 'old'\nshow 'new'\n")
        followed = [line.split()[:2] for line in (tmp_path / "a").read_text().splitlines()]
        assert followed[-2:] == [["duplicate", "new"], ["unique", "new"]]
        block = [*SAMEFRAME, "remove", "--block", "new", *rig.options, "--data", tmp_path / "desk"]
        subprocess.run(block, check=True)
        advised("hide 'new': it is blocked")


@pytest.mark.parametrize(("codec", "seed"), [("snappy", 13), ("lz4", 14), ("zstd", 15)])
def test_kcat_can_produce_and_consume(rig, upload, codec, seed):
    need("kcat")
    kcat, topic = ["kcat", "-q", "-b", rig.settings.address, "-K", "|", "-t"], f"{rig.prefix}."
    line = json.dumps(upload(codec, scene(seed), title="compressible " * 99))
    jsonschema.validate(json.loads(line), schema("upload"))
    subprocess.run([*kcat, f"{topic}uploads", "-P", "-z", codec], input=line.encode(), check=True)
    expected = verdict_of(rig, codec)
    lines = subprocess.check_output([*kcat, f"{topic}verdicts", "-C", "-e"], text=True).splitlines()
    by_key = dict(line.split("|", 1) for line in lines)
    assert json.loads(by_key[codec]) == expected


def test_health_and_metrics(rig, upload):
    def get(path):
        url = rig.workers[0].log.read_text().split(" at ")[1].split()[0]
        with urlopen(url + path) as response:
            return response.read().decode()

    def metric(name):
        return float(
            dict(line.rsplit(" ", 1) for line in get("/metrics").splitlines()).get(name, 0)
        )

    rig.settle()
    before = metric(unique := 'sameframe_verdicts_total{status="unique"}')
    rig.publish([upload("counted", scene(16))])
    wait_until(lambda: metric(unique) == before + 1, "the count")
    assert 'sameframe_lag{stage="matcher-1"} 0.0' in get("/metrics")
    assert get("/health") == "ok\n"
