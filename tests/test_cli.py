import json
import os
import pty
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from PIL import ImageOps
from typer.main import get_command

from sameframe.cli.app import app
from sameframe.demo.scenes import scene
from tests.conftest import COMMAND, write_lines
from tests.pictures import encoded

DOCS = Path(__file__).parents[1] / "docs"


def test_demo(cli, tmp_path):
    assert "Caught 11 of 11 re-uploads, and hid 0 of 15 distinct videos" in cli("demo").stdout
    assert not list(tmp_path.iterdir())


def test_bad_input_is_answered_and_the_rest_go_on(cli, tmp_path, site):
    (tmp_path / "in").mkdir()
    files = {"good": encoded(scene(1)), "cut": encoded(scene(1))[:4000], "text": b"hello"}
    for name, data in files.items():
        (tmp_path / "in" / name).write_bytes(data)
    with (tmp_path / "in/huge").open("wb") as huge:
        huge.truncate(200 << 20)
    addresses = [*files, "huge", "absent", ".", site.url, "ftp://cdn.example/a", "good"]
    lines = [{"video_id": str(n), "thumbnail_url": url} for n, url in enumerate(addresses)]
    lines.insert(2, "not an object")
    done = cli("ingest", write_lines(tmp_path / "in/u.jsonl", lines), "--json")
    causes = ["No earlier", "truncated", "not a JPEG", "larger than 100 MB", "No such file"]
    causes += ["not a regular file", "--allow-host", "not a valid http", "A copy of 0"]
    for cause, verdict in zip(causes, done.records, strict=True):
        assert cause in verdict["reason"]
    assert "u.jsonl, line 3: an upload must be a JSON object" in done.stderr
    assert "1 unique, 0 related, 1 duplicate, 7 failed; 1 rejected" in done.stderr
    assert done.returncode == 1


def test_a_failed_verdict_is_not_a_failed_command(cli, site):
    line = json.dumps({"video_id": "a", "thumbnail_url": f"{site.url}/a"})
    done = cli("ingest", "-", "--allow-host", "127.0.0.1", stdin=line)
    assert (done.returncode, done.stdout) == (
        0,
        "failed     a  Not judged: 127.0.0.1 answered HTTP 404.\n",
    )
    assert "1: Not judged: 127.0.0.1 answered HTTP 404." in cli("status").stdout


def test_a_folder_then_find_and_verdicts(cli, tmp_path):
    (folder := tmp_path / "pictures").mkdir()
    scene(1).save(folder / "a.jpg")
    ImageOps.mirror(scene(1)).save(folder / "b.png")
    printed = cli("ingest", "pictures", "--json").records
    assert [verdict["duplicate_of"] for verdict in printed] == [None, str(folder / "a.jpg")]
    assert cli("verdicts", "--json").records == printed
    assert f"{folder / 'a.jpg'}  the same picture, mirrored" in cli("find", "pictures/b.png").stdout


def test_compare_explains_a_pair(cli, tmp_path):
    for name, picture in {
        "a": scene(1),
        "b": scene(1).crop((96, 0, 480, 270)),
        "c": scene(2),
    }.items():
        picture.save(tmp_path / f"{name}.png")
    text = cli("compare", "a.png", "b.png").stdout
    assert text.startswith("duplicate  b.png against a.png: the same picture, cropped\n")
    assert "cropped to  20% to 100% across" in text
    assert cli("compare", "a.png", "b.png", "--tolerance", "exact").stdout.startswith("related")
    [match] = cli("compare", "a.png", "c.png", "--json").records
    assert (match["relation"], match["verified"], match["area"]) == ("different", False, None)


def test_ids_cannot_drive_the_terminal(cli):
    line = json.dumps({"video_id": "[red]\x1b[2J\nx", "thumbnail_url": "absent.jpg"})
    assert cli("ingest", "-", stdin=line).stdout.startswith(r"failed     [red]\x1b[2J\x0ax  Not")


def test_a_terminal_gets_a_progress_bar(tmp_path, upload):
    file = write_lines(tmp_path / "u.jsonl", [upload("[b]a", scene(1)), upload("b", scene(1))])
    ours, theirs = pty.openpty()
    pipes = {"stdout": theirs, "stderr": theirs, "env": os.environ | {"TERM": "xterm"}}
    with subprocess.Popen([*COMMAND, "ingest", file], cwd=tmp_path, **pipes) as process:
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as screen, suppress(OSError):  # raised when it closes
            while chunk := screen.read(4096):
                shown += chunk
    assert process.returncode == 0
    assert b"2/2" in shown
    assert b"A copy of [b]a" in shown


def test_follow_prints_new_verdicts_until_ctrl_c(cli, tmp_path, upload):
    cli("ingest", "-", stdin=json.dumps(upload("a", scene(1))))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": tmp_path}
    with subprocess.Popen([*COMMAND, "verdicts", "--follow", "--json"], **pipes) as follower:
        assert json.loads(follower.stdout.readline())["video_id"] == "a"
        cli("ingest", "-", stdin=json.dumps(upload("b", scene(1))))
        assert json.loads(follower.stdout.readline())["duplicate_of"] == "a"
        follower.send_signal(signal.SIGINT)
        assert b"Traceback" not in follower.stderr.read()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["status"], "there is no library in"),
        (["ingest", "absent.jsonl"], "cannot read absent.jsonl: there is no such file"),
        (["ingest", "-", "--tolerance", "51"], "runs from 0 to 50"),
        (["ingest", "-", "--tolerance", "loose"], "one of exact, default, search, licence"),
        (["ingest", "-", "--model", __file__], "is not an ONNX model"),
        (["compare", "a.jpg", "b.jpg"], "No such file"),
    ],
)
def test_mistakes_get_one_clear_line(cli, tmp_path, words, cause):
    done = cli(*words, stdin="")
    assert (done.returncode, done.stdout) == (1, "")
    assert re.fullmatch(f"error: .*{cause}.*\n", done.stderr)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", get_command(app).commands)
def test_every_command_and_option_is_documented(name):
    manual = "".join(page.read_text() for page in DOCS.rglob("*.md"))
    options = [o for p in get_command(app).commands[name].params for o in p.opts if o[0] == "-"]
    assert [word for word in (f"sameframe {name}", *options) if word not in manual] == []
