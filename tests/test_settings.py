import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated

import pytest
from typer import Option
from typer.main import get_command

from sameframe import InputError
from sameframe.cli.app import SUMMARIES, app


@pytest.fixture
def parsed(tmp_path, monkeypatch):
    """The options that a command would run with."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("SAMEFRAME_")]:
        monkeypatch.delenv(name)

    def parse(line, toml=None, **variables):
        if toml is not None:
            Path("sameframe.toml").write_bytes(toml.encode() if isinstance(toml, str) else toml)
        for name, value in variables.items():
            monkeypatch.setenv(f"SAMEFRAME_{name}", value)
        group, (name, *words) = get_command(app), line.split()
        root = group.make_context("sameframe", [name])
        return group.commands[name].make_context(name, words, root).params

    return parse


def test_file_then_table_then_environment_then_flag(parsed):
    assert parsed("serve")["port"] == 8377
    assert parsed("serve", "port = 1")["port"] == 1
    assert parsed("serve", "port = 1\n[serve]\nport = 2\n[demo]\nport = 9")["port"] == 2
    assert parsed("serve", PORT="3")["port"] == 3
    assert parsed("serve --port 4")["port"] == 4


def test_every_kind_of_value(parsed):
    toml = """\ufeffTolerance = 4\r\njson = true\r\nallow-host = "cdn.internal"
        [ingest.column]\ntitle = "題名"\n[poll]\nregions = ["JP", "TW"]"""
    given = parsed("ingest -", toml)
    assert (given["tolerance"], given["json"]) == ("4", True)
    assert [*given["allow_host"], *given["column"]] == ["cdn.internal", "title=題名"]
    assert parsed("ingest - --no-json")["json"] is False
    assert [*parsed("poll youtube")["regions"]] == ["JP", "TW"]
    assert [*parsed("worker", BROKER="b:1", RETRY_AFTER="1, 2.5")["retry_after"]] == [1, 2.5]


def test_a_path_starts_from_the_files_folder(parsed, tmp_path):
    (file := tmp_path / "etc/s.toml").parent.mkdir()
    file.write_text('data = "library"')
    assert Path(parsed("status --config etc/s.toml", "oops")["data"]) == Path("etc/library")
    assert Path(parsed("status", CONFIG=str(file))["data"]) == tmp_path / "etc/library"
    with pytest.raises(InputError, match=r"cannot read absent\.toml"):
        parsed("status --config absent.toml")


def test_settings_say_where_to_act_and_never_what_to_do(parsed):
    given = parsed("replay --apply", 'tolerance = 4\ndata = "real"')
    assert (not given["tolerance"], Path(given["data"])) == (True, Path("real"))
    assert parsed("demo", DATA="real")["data"] is None
    assert parsed("gallery photos", BROKER="real:9092")["broker"] is None
    assert parsed("find a.jpg")["broker"] == "real:9092"


def test_a_new_option_is_a_setting(parsed, monkeypatch):
    def paint(shade: Annotated[int, Option("--wall-colour")] = 0): ...

    monkeypatch.setitem(SUMMARIES, "paint", "")
    monkeypatch.setitem(sys.modules, "sameframe.cli.commands.paint", SimpleNamespace(paint=paint))
    assert parsed("paint", "wall_colour = 7") == {"shade": 7}


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("tolerence = 4", "sameframe.toml: tolerence is not a setting; did you mean tolerance"),
        ("[worker]\nshard = 4", r"\[worker\]: shard is not a setting; did you mean shards"),
        ("[status]\nport = 4", "port is not a setting; there are broker, data, json"),
        ("[injest]\njson = true", r"\[injest\] is not a command; did you mean ingest"),
        ("apply = true", "apply cannot be a setting; type --apply each time"),
        ("port = 70000", "sameframe.toml: port: .*65535"),
        ("port = [1]", "port: give one value"),
        ("data = true", "data: give DIR, not true or false"),
        ("allow_host = 'a'\nallow-host = 'b'", "allow_host is given twice"),
        ('data = "C:\\Users"', "not TOML: .*line 1.*single quotes"),
        ("port = 1".encode("utf-16"), "not in UTF-8"),
        pytest.param("a = " + "[" * 5000, "nests too deep|not TOML", id="deep"),
        pytest.param("#" * 1_000_001, "at most 1,000,000", id="long"),
    ],
)
def test_mistakes_in_the_file(parsed, toml, message):
    with pytest.raises(InputError, match=message):
        parsed("serve", toml)


@pytest.mark.parametrize(
    ("variable", "message"),
    [
        ("TOLERENCE", "SAMEFRAME_TOLERENCE is not a setting; did you mean SAMEFRAME_TOLERANCE"),
        ("UNSEEN_FOR", "SAMEFRAME_UNSEEN_FOR cannot be a setting; type --unseen-for"),
        ("PORT", "SAMEFRAME_PORT: .*integer"),
    ],
)
def test_mistakes_in_the_environment(parsed, variable, message):
    with pytest.raises(InputError, match=message):
        parsed("serve", **{variable: "x"})


def test_other_programs_variables_are_left_alone(parsed):
    others = {"PORT": "tcp://10.0.0.1:80", "SERVICE_HOST": "10.0.0.1", "KAFKA_SASL_PASSWORD": "x"}
    assert parsed("serve", **others)["port"] == 8377


def test_a_broken_file_stops_a_command_and_not_its_help(cli, tmp_path):
    (tmp_path / "u.csv").write_text("key,thumbnail\n007,a.jpg\n")
    (tmp_path / "sameframe.toml").write_text('[ingest]\ncolumn = { video_id = "key" }')
    assert json.loads(cli("ingest", "u.csv", "--dry-run").stdout)["video_id"] == "007"
    (tmp_path / "sameframe.toml").write_text("dta = 'x'")
    message = "error: sameframe.toml: dta is not a setting; did you mean data?\n"
    assert (cli("status").stderr, "--config" in cli("status", "--help").stdout) == (message, True)
