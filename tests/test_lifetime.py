"""A library that lives for months: it is polled, loses videos and meets outages.

`tests/kafka/test_lifetime.py` runs `TestEitherRuntime` on Kafka, where all its tests share one
library, and where only uploads that are ingested one after the other keep their order.
"""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import count, permutations

import pytest
from PIL import ImageOps

from sameframe import AsyncLibrary, InputError, Library, Policy
from sameframe.agents import matcher
from sameframe.demo.reuploads import EDITS
from sameframe.demo.scenes import scene
from sameframe.matching.index import shortlists
from sameframe.matching.index.shortlists import SearchParams
from sameframe.pool import jobs
from sameframe.pool.workers import WorkerLostError, Workers
from sameframe.schemas.credentials import public_id
from tests.conftest import on_linux, write_lines
from tests.films import film, pan
from tests.histories import table
from tests.pictures import encoded, episode, slide
from tests.support.commands import server
from tests.support.kafka import wait_until

_seeds = count(200)


def day(number):
    return datetime(2026, 1, number, tzinfo=UTC)


def answer(verdict):
    return verdict.duplicate_of or verdict.status


def with_etag(body):
    tag = f'"{hash(body)}"'

    def route(request):
        if request.headers["If-None-Match"] == tag:
            return request.answer(304)
        request.server.hits["whole"] += 1
        return request.answer(200, body, {"ETag": tag})

    return route


class Story:
    """One test's videos. Their ids and pictures are unlike any other test's."""

    def __init__(self, library, site):
        self.library, self.site, self._name = library, site, f"s{next(_seeds)}"

    def __getitem__(self, name):
        return f"{self._name}-{name}"

    def art(self):
        return scene(next(_seeds))

    def upload(self, name, picture=None, **fields):
        """Each picture has an address of its own. Without one, the video has its usual address."""
        path = f"/{self[name]}"
        if picture:
            self.site.routes[path := f"/{next(_seeds)}"] = with_etag(encoded(picture))
        return {"video_id": self[name], "thumbnail_url": self.site.url + path, **fields}

    def serve(self, name, picture):
        self.site.routes[f"/{self[name]}"] = with_etag(encoded(picture))

    def send(self, *uploads):
        return [self._short(self.library.ingest([upload])[0]) for upload in uploads]

    def now(self, *names):
        return [self._short(self.library.verdict(self[name])) for name in names]

    def stored(self, query, name):
        return self.library.select(f"SELECT {query} WHERE video_id = '{self[name]}'")

    def _short(self, verdict):
        return answer(verdict).removeprefix(f"{self._name}-")


@pytest.fixture
def story(library, site, tmp_path):
    library.select = lambda query: table(tmp_path / "data", query)
    return Story(library, site)


class TestEitherRuntime:
    @pytest.mark.parametrize(("kind", "size"), [("thumbnail_url", 40), ("video_url", 12)])
    def test_the_survivors_of_a_removal_are_matched_again(self, story, tmp_path, kind, size):
        if kind == "video_url":
            body = film(tmp_path / "a.mp4", pan(next(_seeds), 3)).read_bytes()
        else:
            body = encoded(story.art())
        story.site.routes["/same"] = body
        uploads = [{"video_id": story[n], kind: f"{story.site.url}/same"} for n in range(size)]
        story.send(*uploads[:5])
        story.library.ingest(uploads[5:])

        revisions = story.library.remove(story[0], story[1])
        assert story.now(*range(2, size)) == ["unique", *["2"] * (size - 3)]
        assert [v.video_id for v in revisions if v.status == "unique"] == [story[2]]
        story.library.block(story[size - 1])
        story.library.remove(story[2], story[3])
        statuses = {story.library.verdict(story[n]).status for n in range(4, size)}
        assert (statuses, story.now(5)) == ({"blocked"}, ["4"])

    def test_an_earlier_thumbnail_still_catches_its_copies(self, story):
        first, second, other = story.art(), story.art(), story.art()
        story.send(story.upload("gone on", first), story.upload("gone on", second))
        there = story.upload("back", other)
        story.send(there, story.upload("back", story.art()), there)
        copies = [story.upload(n, art.reduce(2)) for n, art in enumerate([first, second, other])]
        assert story.send(*copies) == ["gone on", "gone on", "back"]

    def test_a_copy_that_changes_its_thumbnail_and_changes_back_is_hidden_again(self, story):
        art = story.art()
        copy, own = story.upload("b", art.reduce(2)), story.upload("b", story.art())
        assert story.send(story.upload("a", art), copy, own, copy) == ["unique", "a", "unique", "a"]

    def test_a_file_that_is_its_own_id_shows_only_what_is_there_now(self, story, tmp_path):
        old, new, file = story.art(), story.art(), tmp_path / "own.jpg"
        own = {"video_id": str(file), "thumbnail_url": str(file)}
        old.save(file)
        assert story.send(own, story.upload("export", old.reduce(2))) == ["unique", str(file)]
        old.save(file, comment="with a caption in its metadata")
        assert story.send(own) + story.now("export") == ["unique", str(file)]

        story.send(story.upload("elder", new))
        new.save(file)
        assert story.send(own, story.upload("later", old)) == ["elder", "export"]
        assert story.now("export") == ["unique"]

    def test_an_overwritten_file_keeps_its_corrections_and_not_its_last_episode(
        self, story, tmp_path
    ):
        # The verifier tells the two episodes apart on this scene. On about one in five it does not.
        seed, file = 40, tmp_path / "own.jpg"
        own = {"video_id": str(file), "thumbnail_url": str(file)}
        episode(17, seed).save(file)
        story.send(own)
        episode(18, seed).save(file)
        story.send(own, story.upload("seventeen", episode(17, seed).reduce(2)))
        assert story.now("seventeen") == ["related"]

        story.send(story.upload("eighteen", episode(18, seed)))
        story.library.not_duplicate(story["eighteen"])
        episode(18, seed).save(file, quality=60)
        assert story.send(own) + story.now("eighteen") == ["related", "related"]

    def test_a_card_that_replaces_unrelated_thumbnails_is_a_placeholder(self, story):
        names, arts = range(7), [story.art() for _ in range(6)]
        for name, art in zip(names, [*arts, arts[0].reduce(2)], strict=True):
            story.serve(name, art)
        before = story.send(*(story.upload(name, seen_at=day(1)) for name in names))
        hashes = story.stored("phash FROM videos", 0)
        assert before == [*["unique"] * 6, "0"]

        card = slide("This video is unavailable", story[0])
        for name in [*names, "new", "newer"]:
            story.serve(name, card.reduce(2) if name == 5 else card)
        assert story.send(story.upload(0, seen_at=day(2)), story.upload(1, seen_at=day(2))) == [
            "unique",
            "unique",
        ]
        assert story.send(story.upload("new")) == ["related"]
        assert story.send(*(story.upload(name, seen_at=day(3)) for name in names)) == before
        assert story.send(story.upload("newer")) + story.now("new") == ["failed", "failed"]
        assert (
            story.library.verdict(story["new"]).reason == "Not judged: it shows only a placeholder."
        )
        assert (story.now(*names), story.stored("phash FROM videos", 0)) == (before, hashes)
        assert story.send(story.upload("copy", arts[1].reduce(2))) == ["1"]

        story.serve("new", arts[2].reduce(2))
        assert story.send(story.upload("new", rank=1)) == ["2"]

    def test_a_plain_card_hides_nothing_from_the_first_change_on(self, story):
        cards = (
            slide("Removed by its owner", story[0]),
            ImageOps.invert(slide("No preview", story[1])),
        )
        story.send(story.upload("a", story.art()), story.upload("a", cards[0]))
        assert story.send(*(story.upload(n, cards[0]) for n in range(2))) == ["related"] * 2
        story.send(story.upload("first", cards[1]), story.upload("b", story.art()))
        assert story.send(story.upload("b", cards[1])) == ["related"]
        assert story.library.verdict(story["b"]).cause == "thumbnail_replaced"

    @pytest.mark.parametrize("order", ["a x y b", "x y a b", "x a b y"])
    def test_any_picture_hides_nothing_once_two_unrelated_videos_change_to_it(self, story, order):
        story.send(*(story.upload(name, story.art()) for name in "abc"))
        card, (*first, last) = story.art(), order.split()
        story.send(*(story.upload(name, card) for name in first))
        if last == "b":  # so far it is a copy, for all that is known
            assert story.now("y") == [first[0]]
        story.send(story.upload(last, card), story.upload("z", card.reduce(2)))
        assert {*story.now(*"abxyz")} == {"unique", "related"}
        story.send(story.upload("c", card))
        assert story.now(*"abcxyz") == [*["unique"] * 3, *["failed"] * 3]

    def test_a_file_that_is_encoded_anew_stays_ahead_of_its_copies(self, story, tmp_path):
        art, file = story.art(), tmp_path / "own.jpg"
        own = {"video_id": str(file), "thumbnail_url": str(file)}
        art.save(file, quality=95)
        story.send(own, story.upload("export", art.reduce(2)))
        story.library.select("SELECT 1")  # on Kafka, the writer has the file's fingerprint
        art.save(file, quality=80)
        assert story.send(own) + story.now("export") == ["unique", str(file)]

    def test_a_video_with_a_masked_id_answers_to_the_id_that_was_sent(self, story):
        ids = [f"https://b.example/{story[0]}?oh=secret{n}" for n in range(2)]
        art, library = story.art(), story.library
        story.send(*(story.upload(0, art) | {"video_id": each} for each in ids))
        assert library.verdict(ids[1]).duplicate_of == public_id(ids[0])
        assert [v.status for v in library.not_duplicate(ids[1], ids[0])] == ["related"]
        assert "secret" not in repr(library.remove(ids[0]))
        assert [library.verdict(each).status for each in ids] == ["removed", "unique"]

    def test_a_random_address_is_in_the_feed_once_its_host_is_named_public(self, story):
        story.site.routes[path := "/Zq7sEcReT9xK2/a.jpg"] = encoded(story.art())
        story.send(story.upload("a", region="TW") | {"thumbnail_url": story.site.url + path})
        assert story.stored("thumbnail_url FROM feeds", "a") == [(None,)]
        story.library.apply(Policy(10, public_hosts=("127.0.0.1",)))
        try:
            assert story.stored("thumbnail_url FROM feeds", "a") == [(story.site.url + path,)]
        finally:
            story.library.apply(Policy(10))

    def test_a_creator_and_those_who_copy_every_thumbnail_make_no_placeholder(self, story):
        for art in (story.art(), story.art()):
            uploads = [story.upload(n, art.resize((480 - 20 * n, 270))) for n in range(5)]
            assert story.send(*uploads) == ["unique", *"0000"]

    def test_a_takedown_is_not_ended_by_passing_its_picture_off_as_a_placeholder(self, story):
        story.send(story.upload("banned", art := story.art()))
        story.library.block(story["banned"])
        story.send(*(story.upload(n, story.art()) for n in range(4)))
        assert story.send(*(story.upload(n, art) for n in range(4))) == ["banned"] * 4

    def test_the_newer_upload_stands_though_the_older_comes_last(self, story):
        story.send(story.upload("other", old := story.art()))
        newer = story.upload("a", story.art(), title="New", seen_at=day(2), metadata={"n": 2})
        older = story.upload(
            "a", old, title="Old", language="ja", seen_at=day(1), metadata={"n": 1}
        )
        assert story.send(newer, older) == ["unique", "unique"]
        assert story.library.verdict(story["a"]).metadata == {"n": 2}
        assert story.stored("title, language, thumbnail_url FROM videos", "a") == [
            ("New", "ja", newer["thumbnail_url"])
        ]

    def test_a_video_that_is_removed_during_its_fetch_stays_removed(self, story):
        story.send(story.upload("a", art := story.art()))
        asked, removed = threading.Event(), threading.Event()

        def slowly(request):
            asked.set()
            removed.wait(60)
            request.answer(200, encoded(art))

        story.site.routes[f"/{story['a']}"] = slowly
        with ThreadPoolExecutor() as threads:
            pending = threads.submit(story.send, story.upload("a", title="Private"))
            assert asked.wait(60)
            story.library.remove(story["a"])
            removed.set()
            assert pending.result() == ["removed"]
        assert story.stored("status, title FROM videos", "a") == [("removed", None)]
        assert story.send(story.upload("a", title="Back")) == ["unique"]

    def test_a_video_is_asked_for_conditionally_and_stored_once(self, story, tmp_path):
        body = film(tmp_path / "a.mp4", pan(next(_seeds), 3)).read_bytes()
        story.site.routes["/film"] = with_etag(body)
        story.serve("a", story.art())
        story.send(story.upload("a", video_url=f"{story.site.url}/film", seen_at=day(1)))
        size = "SELECT count(*), sum(length(body)) FROM fingerprints"
        before = story.library.select(size)
        for number in (2, 3):
            story.send(story.upload("a", video_url=f"{story.site.url}/film", seen_at=day(number)))
        assert (story.site.hits["whole"], story.library.select(size)) == (2, before)

        story.serve("a", story.art())
        story.send(story.upload("a", video_url=f"{story.site.url}/film", seen_at=day(4)))
        [(fingerprints, _)] = story.library.select(size)
        assert (story.site.hits["whole"], fingerprints) == (3, before[0][0] + 1)

    def test_a_chart_and_an_upload_that_is_sent_again_are_sightings(self, story):
        long_ago = datetime(2020, 1, 1, tzinfo=UTC)
        names = "charted", "once charted", "sent again", "unseen"
        uploads = [story.upload(name, story.art(), seen_at=long_ago) for name in names]
        story.send(*uploads)
        for name in reversed(names[:2]):
            story.library.set_chart({"region": "JP", "chart": [story[name]]})
        story.send(uploads[2])
        period = datetime.now(UTC) - datetime(2021, 1, 1, tzinfo=UTC)
        doomed = story.library.remove_unseen(period, dry_run=True)
        assert ([v.video_id for v in doomed], story.now("unseen")) == (
            [story["unseen"]],
            ["unique"],
        )
        story.library.remove_unseen(period)
        assert story.now(*names) == ["unique", "unique", "unique", "removed"]

    def test_a_replay_revises_the_matches_too(self, story):
        art = story.art()
        pictures = art, ImageOps.mirror(art), EDITS["cropped"](art), art.reduce(2)
        story.send(*(story.upload(n, picture) for n, picture in enumerate(pictures)))

        def relations():
            return {m.video_id: m.relation for m in story.library.verdict(story[3]).matches}

        assert (story.now(3), relations()[story[1]]) == (["0"], "duplicate")
        story.library.apply(Policy(10, edits={"mirrored": "related"}))
        try:
            assert (story.now(3), relations()[story[1]]) == (["0"], "related")
        finally:
            story.library.apply(Policy(10))

    def test_a_sighting_without_a_rank_keeps_the_rank(self, story):
        story.serve("a", story.art())
        for fields in ({"rank": 3, "view_count": 10}, {"view_count": 20}, {}):
            story.send(story.upload("a", region="KR", **fields))
        assert story.stored("rank, view_count FROM sightings", "a") == [(3, 20)]
        assert story.stored("rank FROM feeds", "a") == [(3,)]


def test_a_video_file_keeps_its_place_only_while_it_has_the_same_footage(judge, tmp_path):
    file, copy = tmp_path / "own.mp4", film(tmp_path / "copy.mp4", pan(1, 3))
    own = {"video_id": str(file), "video_url": str(file)}
    file.write_bytes(film(tmp_path / "a.mkv", pan(1, 3)).read_bytes())
    copied = {"video_id": "copy", "video_url": str(copy)}
    assert judge(own, copied) == ["unique", str(file)]
    file.write_bytes(film(tmp_path / "a.mov", pan(1, 3)).read_bytes())
    assert judge(own, copied) == ["unique", str(file)]
    film(file, pan(2, 3))
    assert judge(own, copied) == ["unique", "unique"]


def test_a_videos_uploads_say_the_same_in_any_order(story):
    arts = story.art(), story.art()
    said = [
        {"picture": arts[0], "title": "1", "language": "ja", "rank": 1, "channel_id": "c"},
        {"picture": arts[1], "title": "2", "view_count": 5, "metadata": {"n": 2}},
        {"rank": 3, "language": "ko"},  # its fetch fails
    ]
    endings = set()
    for name, order in enumerate(permutations(range(3))):
        story.send(*(story.upload(name, seen_at=day(n + 1), region="JP", **said[n]) for n in order))
        columns = "title, language, channel_id, phash, v.seen_at, rank, view_count"
        [row] = story.stored(f"{columns} FROM videos v JOIN sightings USING (video_id)", name)
        endings.add((*row, json.dumps(story.library.verdict(story[name]).metadata)))
    [(title, language, channel, _, seen_at, *rest)] = endings
    assert (title, language, channel, seen_at) == ("2", "ko", "c", day(3).isoformat())
    assert rest == [3, 5, '{"n": 2}']


def test_a_clock_that_is_years_ahead_does_not_freeze_a_video(story):
    story.send(story.upload("a", art := story.art(), title="Old", seen_at="2999-01-01"))
    story.send(story.upload("a", art, title="New"))
    assert story.stored("title FROM videos", "a") == [("New",)]


def test_a_rank_from_before_the_last_chart_does_not_come_back(story):
    story.serve("a", story.art())
    story.send(story.upload("a", region="JP", rank=9, seen_at=day(1)))
    story.library.set_chart({"region": "JP", "chart": [story["a"]], "seen_at": day(2)})
    story.send(story.upload("a", region="JP", seen_at=day(3)))
    assert story.stored("rank FROM feeds", "a") == [(1,)]


def test_what_was_said_of_a_removed_copy_still_holds(story):
    art, library = story.art(), story.library
    story.send(*(story.upload(n, art.resize((480 - 20 * n, 270))) for n in range(4)))
    story.send(story.upload("by hand", story.art()))
    library.duplicate(story["by hand"], story[1])
    library.block(story[0])
    library.lift(story[2])
    library.remove(story[1], story[2])
    for _ in range(2):
        assert story.now(0, 3, "by hand") == ["unique", "0", "0"]
        library.rebuild()


@on_linux
def test_an_upload_that_waited_in_a_stopped_server_does_not_undo_a_removal(site, tmp_path):
    def upload(path, **fields):
        return json.dumps({"video_id": "a", "thumbnail_url": site.url + path, **fields}).encode()

    site.routes |= {"/a": encoded(scene(1)), "/slow": lambda request: site.closing.wait()}
    with server(data := tmp_path / "data") as api:
        api.ask("/api/uploads?wait=true", upload("/a"))
        assert api.ask("/api/uploads", upload("/slow", title="Private"))[0] == 202
    with Library(data) as library:
        library.remove("a")
    site.routes["/slow"] = site.routes["/a"]
    with server(data):
        wait_until(lambda: not table(data, "SELECT * FROM inbox"), "the inbox to empty")
    assert table(data, "SELECT status, title FROM videos") == [("removed", None)]


@on_linux
def test_a_server_removes_a_video_whose_first_upload_it_is_still_fetching(site, tmp_path):
    removed, body = threading.Event(), encoded(scene(1))
    site.routes["/a"] = lambda request: removed.wait(60) and request.answer(200, body)
    upload = {"video_id": "a", "thumbnail_url": f"{site.url}/a", "title": "Private"}
    with server(data := tmp_path / "data") as api:
        assert api.ask("/api/uploads", json.dumps(upload).encode())[0] == 202
        assert api.ask("/api/removals", b'{"video_ids": ["a"]}')[0] == 200
        removed.set()
        wait_until(lambda: not table(data, "SELECT * FROM inbox"), "the inbox to empty")
    assert table(data, "SELECT status, title FROM videos") == [("removed", None)]


@pytest.fixture
def dying(monkeypatch):
    """Has the next so many verifications lose their process."""
    run, deaths = Workers.run, []

    async def sometimes(self, function, *arguments, **options):
        if function is jobs.verify and deaths:
            raise WorkerLostError("crashed", deaths.pop())
        return await run(self, function, *arguments, **options)

    monkeypatch.setattr(Workers, "run", sometimes)
    monkeypatch.setattr(matcher, "PAUSES_S", (0, 0, 0))
    return deaths


def test_a_pair_whose_process_dies_is_verified_again(upload, library, dying):
    dying += [False] * 3
    assert answer(library.ingest([upload("a", scene(1)), upload("b", scene(1))])[1]) == "a"

    dying += [False] * 8
    [verdict] = library.ingest([copy := upload("c", scene(1))])
    assert (verdict.status, verdict.reason) == (
        "failed",
        "Not judged: it could not be compared with a.",
    )
    dying.clear()
    assert answer(library.ingest([copy])[0]) == "a"


def test_a_long_ingest_comes_back_to_what_it_could_not_verify(upload, tmp_path, dying, monkeypatch):
    monkeypatch.setattr("sameframe.streams.judge.FIRST_WAIT_S", 0.02)
    dying += [False] * 8

    async def run():
        async def source():
            yield upload("a", scene(1))
            yield upload("b", scene(1))
            async for verdict in library.verdicts(follow=True):
                if verdict.duplicate_of:
                    return

        async with asyncio.timeout(60), AsyncLibrary(tmp_path / "data") as library:
            return [answer(verdict) async for verdict in library.ingest(source())]

    assert asyncio.run(run()) == ["unique", "failed"]


def test_the_reach_of_a_search_goes_by_the_pictures_that_are_held(story, monkeypatch):
    blind = SearchParams(
        6, 1, 1, 100, 100, 100
    )  # from six pictures on, only a close code is verified
    monkeypatch.setattr(shortlists, "PARAMS_BY_SIZE", (shortlists.PARAMS_BY_SIZE[0], blind))
    arts = [story.art() for _ in range(7)]
    for number, art in enumerate(arts):
        story.serve(number, art)
    for _ in range(3):
        story.send(*(story.upload(n, rank=next(_seeds)) for n in range(4)))
    crops = [story.upload(f"crop{n}", arts[n].crop((0, 0, 290, 150))) for n in range(3)]
    assert story.send(crops[0]) == ["0"]
    story.send(*map(story.upload, range(4, 7)))
    assert story.send(crops[1]) == ["unique"]
    story.library.remove(*(story[name] for name in (3, 4, 5, 6, "crop1")))
    assert story.send(crops[2]) == ["2"]


def test_a_sighting_is_small_and_freed_space_is_used_again(site, tmp_path):
    def size():
        [(pages,)], [(page,)] = (table(data, f"PRAGMA page_{n}") for n in ("count", "size"))
        return pages * page

    def poll(seeds, rounds):
        for seed in seeds:
            site.routes[f"/{seed}"] = with_etag(encoded(scene(seed)))
        library.ingest(
            {
                "video_id": f"video{seed:06}",
                "thumbnail_url": f"{site.url}/{seed}",
                "title": f"A title of about the usual length, which is number {seed}",
                "region": "JP",
                "rank": seed,
                "view_count": 1000 * number,
                "seen_at": day(1) + timedelta(hours=number),
            }
            for number in rounds
            for seed in seeds
        )

    with Library(data := tmp_path / "data", allow_hosts=[site.url]) as library:
        empty = size()
        poll(range(60), [0])
        first = size()
        poll(range(60), range(1, 31))
        full = size()
        assert (site.hits["whole"], (full - first) / (60 * 30) < 300) == (60, True)
        library.remove_unseen(timedelta(days=1))
        poll(range(60, 120), [0])
        poll(range(60, 120), range(1, 31))
        assert size() - full < (full - empty) / 5


def test_a_period_that_could_be_months_erases_nothing(cli, upload, tmp_path):
    uploads = upload("old", scene(1), seen_at="2020-01-01"), upload("new", scene(2))
    cli("ingest", write_lines(tmp_path / "u.jsonl", uploads))
    for period in ("6m", "6M", "6 m"):
        refused = cli("remove", "--unseen-for", period)
        assert refused.returncode == 1
        assert "could mean minutes or months; write 6min, or 180d" in refused.stderr
    for words in (["--unseen-for", "6min"], ["old"]):
        done = cli("remove", *words, "--dry-run", "--json")
        assert [verdict["video_id"] for verdict in done.records] == ["old"]
        assert done.stderr == "1 video would be erased. Nothing was changed.\n"
    assert cli("status", "--json").records[0]["videos"] == 2


def test_a_negative_period_is_refused(library):
    with pytest.raises(InputError, match="negative"):
        library.remove_unseen(timedelta(days=-30))
