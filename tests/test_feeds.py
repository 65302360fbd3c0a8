"""Feeds as files and as the SQL view, and titles in the search index."""

import asyncio
import json
import sqlite3
from contextlib import aclosing, closing
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import pytest

from sameframe import Library
from sameframe.demo.scenes import scene
from sameframe.store.cards import Catalogue
from sameframe.store.database import Database
from sameframe.store.videos import PROJECTIONS
from tests.histories import table
from tests.pictures import encoded

ATOM = "{http://www.w3.org/2005/Atom}"


def ago(**period):
    return datetime.now(UTC) - timedelta(**period)


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def seen(upload):
    return lambda name, seed, region="JP", **about: upload(
        name, scene(seed), region=region, **about
    )


@pytest.fixture
def feed(data):
    """A region's video ids, on which the view and all three files must agree."""

    def read(region):
        with closing(sqlite3.connect(data / "sameframe.db")) as db:
            query = "SELECT video_id FROM feeds WHERE region = ? ORDER BY place"
            ids = [video_id for (video_id,) in db.execute(query, [region])]
        if not (folder := data / "feeds" / region).exists():
            assert ids == []
            return ids
        assert [i["id"] for i in json.loads((folder / "feed.json").read_text())["items"]] == ids
        entries = ElementTree.parse(folder / "feed.atom").iterfind(f"{ATOM}entry/{ATOM}id")
        assert [entry.text for entry in entries] == [f"urn:sameframe:video:{v}" for v in ids]
        assert (folder / "index.html").read_text().count('class="card"') == len(ids)
        return ids

    return read


def search(data, *texts):
    async def each():
        async with aclosing(await Database.open(data / "sameframe.db")) as database:
            pages = [await Catalogue(database).search(text, None, 50) for text in texts]
        return [sorted(card.video_id for card in page.cards) for page in pages]

    return dict(zip(texts, asyncio.run(each()), strict=True))


def test_rank_then_recency_and_no_backfill(library, seen, feed):
    library.ingest(
        [
            seen("earlier", 1, seen_at=ago(hours=5)),
            seen("tenth", 2, rank=10),
            seen("later", 3, seen_at=ago(hours=1)),
            seen("second", 4, rank=2, seen_at=ago(hours=30)),
            seen("backfill", 5, rank=1, seen_at=ago(days=3)),
            seen("backfill-kr", 6, "KR", rank=1, seen_at=ago(days=400)),
            seen("bad-clock", 7, "US", seen_at=ago(days=-400)),
            {"video_id": "broken", "thumbnail_url": "absent.jpg", "region": "jp", "rank": 11},
        ]
    )
    assert feed("JP") == ["second", "tenth", "broken", "later", "earlier"]
    assert feed("KR") == []


def test_a_cluster_shows_once_by_its_earliest_published_member_there(library, seen, feed, data):
    library.ingest(
        [
            seen("first", 1, "US", language="en", published_at="2026-03-05"),
            seen("other", 2, rank=5),
            seen("subtitled", 1, language="ja", rank=3, published_at="2026-03-09"),
            seen("undated", 1, language="ko"),
        ]
    )
    assert (feed("US"), feed("JP")) == (["first"], ["subtitled", "other"])
    library.ingest([seen("creator", 1, language="ja", rank=40, published_at="2026-03-01")])
    assert (feed("US"), feed("JP")) == (["first"], ["creator", "other"])
    item = json.loads((data / "feeds/JP/feed.json").read_text())["items"][0]
    assert item["content_text"] == "Also available in en, ko, US"
    assert (item["_sameframe"]["rank"], item["_sameframe"]["copies"]) == (3, 3)
    library.make_original("subtitled")
    assert feed("JP") == ["subtitled", "other"]


def test_revisions_takedowns_and_removals_reach_the_feeds(library, seen, feed, data):
    library.ingest([seen("a", 1, rank=1), seen("b", 1, rank=2), seen("c", 1, "KR")])
    assert (feed("JP"), feed("KR")) == (["a"], ["c"])
    untouched = (data / "feeds/KR/feed.atom").stat().st_ino
    library.not_duplicate("b")
    assert feed("JP") == ["a", "b"]
    assert (data / "feeds/KR/feed.atom").stat().st_ino == untouched
    library.block("c")
    assert (feed("JP"), feed("KR")) == (["b"], [])
    library.lift("a")
    library.remove("b")
    assert (feed("JP"), feed("KR")) == (["a"], ["c"])


def test_a_removed_title_is_in_no_file(library, seen, data):
    library.ingest([seen("a", 1, title="zyxwvu 魑魅"), seen("b", 2, title="kept")])
    library.ingest([seen("a", 1, "KR", title="qwertz")])

    def traces():
        content = b"".join(f.read_bytes() for f in data.rglob("*") if f.is_file())
        return [word.encode() in content for word in ("zyxwvu", "魑魅", "qwertz")]

    assert traces() == [True] * 3
    library.remove("a")
    assert traces() == [False] * 3
    assert search(data, "qwertz", "kept") == {"qwertz": [], "kept": ["b"]}


def test_what_uploads_say_stays_text(library, seen, site, data):
    title, site.routes["/t.jpg"] = "<script>alert(1)</script> & \x01]]>", encoded(scene(3))
    library.ingest(
        [
            seen("a", 1, title=title, video_url="javascript:alert(1)", rank=1),
            seen("b", 2, "../../OUT", language='"><b>'),
            {"video_id": "c", "region": "JP", "thumbnail_url": f"{site.url}/t.jpg"},
            seen("d", 4),
        ]
    )
    files = {f.relative_to(data): f.read_text() for f in data.glob("feeds/**/*.*")}
    assert len(files) == 7
    assert not [
        name for name, text in files.items() if "javascript:" in text or str(data.parent) in text
    ]
    assert not [
        n for n, t in files.items() if n.suffix != ".json" and ("<script" in t or "<b>" in t)
    ]
    atom = ElementTree.parse(data / "feeds/JP/feed.atom")
    assert atom.findtext(f"{ATOM}entry/{ATOM}title") == title.replace("\x01", "\ufffd")
    page = (data / "feeds/JP/index.html").read_text()
    assert (page.count(f'src="{site.url}/t.jpg"'), page.count('src="data:image/jpeg')) == (1, 1)


def test_search_finds_short_words_in_any_script(library, data):
    titles = {
        "ja": "簡単な料理の動画",
        "ko": "오늘은 요리를 합니다",
        "zh": "iPhone15开箱和家常料理",
        "en": 'Café "Spider-Man" NOT cooking',
        "wide": "\uff21\uff22\uff23 ｶﾚｰ",
        "apart": "料金 理由",
        "th": "ทำอาหารไทย",
    }
    library.ingest({"video_id": v, "title": t, "thumbnail_url": "no"} for v, t in titles.items())
    wanted = {
        "料理": ["ja", "zh"],
        "料理の動画": ["ja"],
        "料理 iphone": ["zh"],
        "画": ["ja"],
        "理": ["apart", "ja", "zh"],
        "요리": ["ko"],
        "요리 없음": [],
        "15开箱": [],
        "iphone15开箱": ["zh"],
        "abc カレー": ["wide"],
        "อาหาร": ["th"],
        "cafe cook": ["en"],
        'spider-man "': ["en"],
        "NOT": ["en"],
        "cafe OR 料理": [],
        "words: * ( \0": [],
        "": [],
    }
    assert search(data, *wanted) == wanted


def test_feeds_that_cannot_be_written_stop_nothing_and_catch_up(library, seen, feed, data, caplog):
    (data / "feeds").write_text("in the way")
    assert library.ingest([seen("a", 1)])[0].status == "unique"
    assert "feeds is out of date" in caplog.text
    (data / "feeds").unlink()
    library.ingest([])
    assert feed("JP") == ["a"]


def test_a_rebuild_restores_them(tmp_path, seen, feed, data):
    with Library(data) as library:
        library.ingest([seen("a", 1, title="first"), seen("x", 2, "KR", title="gone")])
        library.ingest(seen(f"c{n}", 1, channel_id="c", title="again") for n in range(7))
        library.clear_flag("c")
        library.remove("x")
        kept = [name for name in PROJECTIONS if name != "titles"]  # whose numbers may differ
        before = [table(data, f"SELECT * FROM {name}") for name in kept]
        with closing(sqlite3.connect(data / "sameframe.db")) as db:
            db.executescript("DELETE FROM feed_entries; DELETE FROM titles; DELETE FROM clearances")
        (data / "feeds/JP/feed.json").unlink()
        library.rebuild()
    assert [table(data, f"SELECT * FROM {name}") for name in kept] == before
    assert (feed("JP"), search(data, "first", "gone")) == (["a"], {"first": ["a"], "gone": []})
