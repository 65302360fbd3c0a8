import csv
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sameframe import InputError
from sameframe.sources.columns import Columns
from sameframe.sources.tables import read_query, read_table
from sameframe.sources.text import MAX_RECORD

NAMES = {"video_id": ["id"], "title": ["name"]}
LAYOUT = Columns(NAMES, [["video_id"], ["title"]])
CLEAN = [{"video_id": "007", "title": "料理"}, {"video_id": "-b", "title": "two"}]


def cells(rows):
    return [str(row) if isinstance(row, InputError) else row.cells for row in rows]


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(content, layout=LAYOUT, **options):
        (tmp_path / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return cells(read_table("t.csv", layout, **options))

    return read


@pytest.mark.parametrize(
    "text",
    [
        "video_id,title\n007,料理\n-b,two",
        '\ufeff"Video ID";TITLE\r\n007;料理\r\n;\r\n\r\n-b;two\r\n',
        "sep=;\nid;name;;\n007;料理;;\n-b;two\n",
        'Charts, May\n"12 inch\n\n\tid\tname\n\t007\t料理\n\t-b\ttwo\n',
        'id,"Video\nID",title\r1,007,料理,\r\ufeffid,"Video\nID",title\r2, "-b", two ,\r',
        "| id | name |\n|---|---|\n| 007 | 料理 |\n| -b | two |\n",
    ],
)
def test_tables_as_people_save_them(table, text):
    assert table(text) == CLEAN


def test_another_encoding_is_named_and_then_read(table):
    text = "id\tname\r\n007\t料理\r\n-b\ttwo\r\n"
    with pytest.raises(InputError, match="give --encoding utf-16"):
        table(text.encode("utf-16"))
    refused, _ = table(text.encode("cp932"))
    assert refused.startswith("t.csv, line 2: `title` is not in UTF-8")
    assert [table(text.encode(e), encoding=e) for e in ("utf-16", "cp932")] == [CLEAN] * 2


def test_bad_rows_are_placed_and_the_rest_go_on(table):
    assert table('id,name,title,Title\n1,"a\nb",x,x\n2,a,b,c,\n3;a\n4,"a"b\n5,,x,y\n6,,z') == [
        {"video_id": "1", "title": "x"},
        "t.csv, line 4: it has more cells than the header; quote a cell that has ','",
        "t.csv, line 5: its cells are not parted by ',', as above",
        "t.csv, line 6: ',' expected after '\"'; check its quotes",
        "t.csv, line 7: `title` is given twice, with different values",
        {"video_id": "6", "title": "z"},
    ]


def test_quotes_in_unquoted_tsv_swallow_no_row(table):
    titles = ['"Best" song', '"Open', 'and 12"', "last"]
    text = "id\tname\n" + "".join(f"a\t{title}\n" for title in titles)
    assert [row["title"] for row in table(text)] == titles


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: "key,name\n1,a", r"\(it has key, name\); it needs a column for video_id; "),
        (lambda: 'id,name\n1,"a\n2,b\n', "line 2: unexpected end of data; check its quotes"),
        (lambda: "id,name\n1," + "x" * MAX_RECORD, "line 2: .* at most 16,000,000"),
        (lambda: "x" * (MAX_RECORD + 1), "line 1: .* at most 16,000,000"),
        (lambda: 'id,name\n1,"' + "\n" * 200_000, "line 2: a row may take 100,000 lines"),
        (lambda: b"PK\3\4\x14\0", "save the sheet as CSV"),
    ],
)
def test_what_spoils_the_file_stops_it(table, content, message):
    with pytest.raises(InputError, match=message):
        table(content())


def test_columns_can_be_chosen_or_left_out(table):
    text = "id,name,題名\n1,a,b"
    assert table(text, Columns(NAMES, [], {"title": "題名"})) == [{"video_id": "1", "title": "b"}]
    assert table(text, Columns(NAMES, [], {"video_id": "name"})) == [{"video_id": "a"}]
    assert table(text, Columns(NAMES, [], {"title": ""})) == [{"video_id": "1"}]
    with pytest.raises(InputError, match="needs a column for title named 'titel'"):
        table(text, Columns(NAMES, [], {"title": "titel"}))


@given(st.lists(st.text('a料 ,;|"\n\\').map("<{}>".format), max_size=4), st.sampled_from(",;\t|"))
def test_what_a_csv_writer_wrote_comes_back(tmp_path_factory, titles, separator):
    file = tmp_path_factory.getbasetemp() / "written.csv"
    with file.open("w", newline="", encoding="utf-8") as out:
        csv.writer(out, delimiter=separator).writerows([("id", "name"), *enumerate(titles)])
    assert [row["title"] for row in cells(read_table(file, LAYOUT))] == titles


@pytest.fixture
def database(tmp_path):
    with closing(sqlite3.connect(file := tmp_path / "動画 #1?.db")) as made:
        made.executescript(
            '''CREATE TABLE "my ""videos""" (id TEXT, name TEXT); CREATE TABLE other (n);
            INSERT INTO "my ""videos""" VALUES ('007', '料理'), ('-b', 'two');'''
        )
    return file


def test_a_database_gives_its_fitting_table_or_a_query(database):
    assert cells(read_query(database, LAYOUT)) == CLEAN
    [row] = read_query(database, LAYOUT, "SELECT 7 AS id, x'00ff' AS title")
    assert row[:2] == (f"{database}, row 1", {"video_id": 7, "title": b"\0\xff"})
    with pytest.raises(InputError, match="the query gives n; it needs a column for video_id"):
        list(read_query(database, LAYOUT, "SELECT * FROM other"))
    with pytest.raises(InputError, match=r'none of its tables \(my "videos", other\)'):
        list(read_query(database, Columns({"phash": []}, [["phash"]])))
    with pytest.raises(InputError, match="other all have the columns; choose"):
        list(read_query(database, Columns({"video_id": ["id", "n"]}, [])))


@pytest.mark.parametrize(
    "query", ["DROP TABLE other", "VACUUM INTO '{}/new.db'", "ATTACH '{}/new.db' AS new"]
)
def test_a_query_writes_nothing(database, tmp_path, query):
    before = database.read_bytes()
    with pytest.raises(InputError, match=r"readonly|too many attached"):
        list(read_query(database, LAYOUT, query.format(tmp_path)))
    assert (database.read_bytes(), [*tmp_path.iterdir()]) == (before, [database])
