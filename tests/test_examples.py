"""The manual's examples are run, each block in a new copy of the demo's library."""

import doctest
import json
import os
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
import tomllib
from contextlib import closing
from pathlib import Path

import jsonschema
import pytest
from typer.main import get_command

import sameframe
from sameframe.cli.app import app
from sameframe.demo.reuploads import stage
from sameframe.pool.workers import InProcess, Workers
from sameframe.schemas.chart import event_from
from tests.manual import (
    FENCED,
    LIBRARY,
    PAGES,
    PICTURES,
    ROOT,
    TUTORIALS,
    blocks,
    commands,
    provide,
)
from tests.web.servers import serving

# These need a broker or a service, or never end. They are parsed here, and have tests of their own.
ONLY_PARSED = re.compile(r"--broker|--follow|--watch|--serve|://|^(poll|serve)\b")
# What `compare` measures moves a little from one processor to another.
MEASURED = re.compile(r"^  [a-z]\w*( \w+)?  +\d")
# So do timings, the sizes of the demo's files, and the confidence that `find` prints.
VARYING = re.compile(r" in [\d.]+ s( \([\d,.]+/s\))?|taking [\d.]+ kB|  [01]\.\d\d  ")


def each(found):
    return pytest.mark.parametrize("block", found, ids=[block.place for block in found])


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with sameframe.Library(folder) as library:
        library.ingest(staged.upload for staged in stage(folder / "demo-pictures"))
    return folder


@pytest.fixture(autouse=True)
def workspace(demo, tmp_path, monkeypatch):
    shutil.copytree(demo, tmp_path / LIBRARY)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Workers, "run", InProcess.run)  # or each example would start processes
    monkeypatch.setenv("COLUMNS", "200")
    for name in [name for name in os.environ if name.startswith("SAMEFRAME_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def run(capsys, monkeypatch):
    """Gives a command's exit status, and all that it printed."""

    def run(words, provided=True):
        for word in ("uploads.jsonl", *(words if provided else ())):
            provide(word)
        with open("uploads.jsonl") as piped, pytest.raises(BaseException) as ended:
            monkeypatch.setattr(sys, "stdin", piped)
            app(words, prog_name="sameframe")
        printed = "".join(capsys.readouterr())
        if ended.errisinstance(sameframe.SameframeError):
            return 1, f"{printed}error: {ended.value}\n"
        if not ended.errisinstance(SystemExit):
            raise ended.value
        return ended.value.code, printed

    return run


def parsed(name, *words):
    group = get_command(app)
    parent = group.make_context("sameframe", [name])
    return group.commands[name].make_context(name, [*words], parent).params


def test_every_command_line_parses():
    lines = [words for block in blocks("sh") for words in commands(block.text)]
    for page in PAGES:
        spans = re.findall(r"`([^`]+)`", FENCED.sub("", page.read_text()))
        lines += [words for span in spans for words in commands(span.replace("\n", " "))]
    assert len(lines) > 50
    for name, *words in lines:
        assert name in get_command(app).commands
        if words:  # a name alone only mentions the command
            parsed(name, *words)


def runnable(block):
    if "python -m" in block.text:  # a benchmark or a training run, on the reader's own pictures
        return []
    return [words for words in commands(block.text) if not ONLY_PARSED.search(" ".join(words))]


@each([*filter(runnable, blocks("sh"))])
def test_commands_succeed(block, run):
    for words in runnable(block):
        status, printed = run(words)
        assert (status, "Not judged" in printed) == (0, False), (words, printed)


def comparable(text):
    lines = (re.sub(r"\d[\d.]*", "#", n) if MEASURED.search(n) else n for n in text.splitlines())
    return [" ".join(VARYING.sub(" # ", line).split()) for line in lines if line.strip()]


def check_transcript(text, run):
    for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
        line, _, shown = step.partition("\n")
        if line.startswith("cat "):
            Path(line.removeprefix("cat ")).write_text(shown)
            continue
        [words] = commands(line)
        assert "--dry-run" in words or not ONLY_PARSED.search(" ".join(words))
        wanted, printed = comparable(shown), comparable(run(words)[1])
        if "..." in wanted:  # some lines are left out
            wanted = [line for line in wanted if line != "..."]
            printed = [line for line in printed if line in wanted]
        assert printed == wanted


@each(blocks("console", pages=[page for page in PAGES if page not in TUTORIALS]))
def test_transcripts_are_real(block, run):
    check_transcript(block.text, run)


@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.name)
def test_a_tutorial_works_from_an_empty_folder(page, run):
    def as_shown(words):
        status, printed = run(words, provided=False)
        assert status == 0, printed
        return status, printed.replace(str(Path.cwd()), "/tmp/tutorial")

    shutil.rmtree(LIBRARY)
    names = {}
    for block in blocks("console", "pycon", pages=[page]):
        if block.text.startswith("$ "):
            check_transcript(block.text, as_shown)
        else:
            session = doctest.DocTestParser().get_doctest(block.text, names, block.place, None, 0)
            assert doctest.DocTestRunner().run(session, clear_globs=False).failed == 0
            names = session.globs


def test_the_python_page():
    shutil.copytree(PICTURES, "demo-pictures")
    failed, attempted = doctest.testfile(
        str(ROOT / "docs/reference/python.md"), module_relative=False
    )
    assert (failed, attempted > 0) == (0, True)


def test_tuning_from_python_with_the_example_labels():
    [labels], [code] = blocks("csv"), blocks("python")
    Path("labels.csv").write_text(labels.text)
    provide("data")
    exec(code.text, names := {"sameframe": sameframe})
    tuning = names["tuning"]
    assert (tuning.duplicates, tuning.skipped, Path("tuning.html").exists()) == (1, 1, True)


@each(blocks("sql"))
def test_queries_find_rows(block):
    with closing(sqlite3.connect(LIBRARY / "sameframe.db")) as database:
        assert database.execute(block.text).fetchall()


@each(blocks("toml"))
def test_settings_are_taken(block):
    Path("sameframe.toml").write_text(block.text)
    settings = tomllib.loads(block.text)
    for name, words in {"ingest": ["-"], "serve": [], "poll": ["youtube"]}.items():
        taken = parsed(name, *words)
        assert Path(taken["data"]) == Path(settings["data"])
        assert all(taken[key.replace("-", "_")] for key in settings[name])


@each(blocks("json"))
def test_events_fit_their_schemas(block):
    event = json.loads(block.text)
    kind = "verdict" if "status" in event else type(event_from(event)).__name__.lower()
    jsonschema.validate(event, json.loads((ROOT / f"docs/{kind}.schema.json").read_text()))


def test_the_http_page(site):
    if not shutil.which("curl"):
        pytest.skip("needs curl")
    page = (ROOT / "docs/reference/http-api.md").read_text()
    site.routes["/a.jpg"] = (PICTURES / "clip-3.jpg").read_bytes()
    with serving("serve", "--allow-host", "127.0.0.1") as server:
        answers = []
        for line in re.findall(r"^curl .*", page, re.MULTILINE):
            line = line.replace("$api", f"{server.url}/api")
            words = shlex.split(line.replace("https://cdn.example", site.url))
            assert {*re.findall(r"://([\w.]+)", " ".join(words))} == {"127.0.0.1"}
            for word in words:
                provide(word.removeprefix("@"))
            command = [*words, "--silent", "--noproxy", "*", "--max-time", "60"]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as curl:
                answers.append(curl.stdout.readline())
                curl.kill()
        routes = server.get("/openapi.json").json()["paths"]
    receipt, verdict, found = map(json.loads, answers[:3])
    assert [v["duplicate_of"] for v in (*receipt["verdicts"], verdict)] == ["clip-3", "clip-3"]
    assert "b" in [match["video_id"] for match in found["matches"]]
    assert re.fullmatch(r"id: \d+-\d+\n", answers[3])
    served = {(method.upper(), path) for path in routes for method in routes[path]}
    assert {*re.findall(r"`(GET|POST) (/api/[\w/]+)", page)} == served
