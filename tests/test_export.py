"""Results on their way out: tables for spreadsheets, and a folder's gallery."""

import csv
import io
import json
import os
import re
import shutil
from urllib.parse import unquote

import pytest
from hypothesis import given, strategies
from PIL import ImageOps

from sameframe.demo.scenes import scene
from sameframe.feeds.spreadsheet import MARK, cell, id_cell, lines
from tests.films import film, pan


@pytest.mark.parametrize(
    "text", ["007", "-x7", "=1+1", " @SUM(A1)", "+81", "12e345", "MAR1", "1:30", "true", "３月４日"]
)
def test_what_a_spreadsheet_would_rewrite_is_marked(text):
    assert (unquote(id_cell(text)), cell(text)) == (f"id:{text}", f"'{text}")


@pytest.mark.parametrize("text", ["dQ4w9", "2cd036", "/photos/旅行 1.jpg", "10 best days", "_-7"])
def test_other_text_is_left_alone(text):
    assert (id_cell(text), cell(text)) == (text, text)


@given(strategies.text('=-@;,"\t\r\n %3Bid:a料', min_size=1))
def test_no_separator_makes_a_formula_and_ids_can_be_had_back(text):
    written = lines([[id_cell(text), cell(text)]]).decode()
    for separator in ",;\t":
        rows = csv.reader(io.StringIO(written, newline=""), delimiter=separator)
        assert [c for row in rows for c in row if c.lstrip().startswith(("=", "-", "@"))] == []
    marked = id_cell(text)
    assert (unquote(marked[len(MARK) :]) if marked.startswith(MARK) else marked) == text


def test_verdicts_and_clusters(library, upload, cli, tmp_path):
    library.ingest(
        [
            upload("007", scene(1), title="=料理()", metadata={"n": 1}),
            upload("b", scene(2)),
            upload("-x", ImageOps.mirror(scene(1)), duration_s=212),
        ]
    )
    data = "--data", tmp_path / "data"
    assert cli("export", "clusters", "-o", "out.csv", *data).returncode == 0
    content = (tmp_path / "out.csv").read_bytes()
    assert content.startswith(b"\xef\xbb\xbfcluster_id,video_id,")
    names = "cluster_id", "video_id", "status", "edits", "title", "duration_s", "metadata"
    rows = csv.DictReader(io.StringIO(content.decode("utf-8-sig")))
    assert [[row[name] for name in names] for row in rows] == [
        ["id:007", "id:007", "unique", "", "'=料理()", "", '{"n":1}'],
        ["id:007", "id:-x", "duplicate", "mirrored", "", "212", ""],
    ]
    refused = cli("export", "verdicts", "-o", "out.csv", *data)
    assert "--overwrite" in refused.stderr and (tmp_path / "out.csv").read_bytes() == content

    clusters = cli("export", "clusters", "--json", *data).records
    assert clusters == [{"cluster_id": "007", "copies": ["-x"]}]
    cli("export", "verdicts", "-o", "out.jsonl", *data)
    verdicts = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert [verdict["duplicate_of"] for verdict in verdicts] == [None, None, "007"]
    assert cli("export", "verdicts", *data).stdout.count("\n") == 4


def test_a_gallery_suggests_the_best_copy_and_touches_nothing(cli, tmp_path):
    def groups(*options):
        before = {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.iterdir()}
        done = cli("gallery", folder, "--data", "data", "--json", *options)
        assert before == {f: (f.read_bytes(), f.stat().st_mtime_ns) for f in folder.iterdir()}
        name = os.path.basename
        return {name(g["keep"]): (sorted(map(name, g["spares"])), g["bytes"]) for g in done.records}

    def spares(*names, links=()):
        return sorted([*names, *links]), sum((folder / name).stat().st_size for name in names)

    (folder := tmp_path / "photos").mkdir()
    whole = scene(1)
    whole.crop((40, 20, 440, 250)).resize(whole.size).save(folder / "a-crop.jpg")
    whole.reduce(2).save(folder / "b-<i>small.jpg")
    whole.save(folder / "c-全体.jpg")
    ImageOps.grayscale(scene(2)).save(folder / "d-grey.png")
    scene(2).save(folder / "e.jpg")
    (folder / "a-link.jpg").symlink_to("e.jpg")
    os.link(folder / "e.jpg", folder / "e-again.jpg")
    scene(3).save(folder / "f.jpg")
    shutil.copy(folder / "f.jpg", folder / "f copy.jpg")
    film(folder / "short.mp4", pan(1, 5).cut(0.5, 5))
    film(folder / "whole.mp4", pan(1, 5))
    (folder / "broken.jpg").write_text("not a picture")

    assert groups() == {
        "c-全体.jpg": spares("a-crop.jpg", "b-<i>small.jpg"),
        "e.jpg": spares("d-grey.png", links=["a-link.jpg", "e-again.jpg"]),
        "f.jpg": spares("f copy.jpg"),
        "whole.mp4": spares("short.mp4"),
    }
    page = (tmp_path / "duplicates.html").read_text()
    said = ["b-&lt;i&gt;small.jpg", "The least cropped", "The longest", "1 file could not be read"]
    assert [words for words in said if words not in page] == []
    assert re.findall(r' src="(\w+)', page) == ["data"] * 11

    scene(9).save(folder / "a-crop.jpg")  # the library keeps its copies behind it
    (folder / "f.jpg").write_text("spoilt")
    again = groups("--overwrite")
    assert (again["c-全体.jpg"], len(again)) == (spares("b-<i>small.jpg"), 3)
