"""A region's whole chart as an event, and what seeing a video again costs."""

from itertools import permutations

import jsonschema
import pytest

from sameframe import Chart, InputError
from sameframe.schemas.documents import documents
from tests.histories import table
from tests.test_feeds import ago, data, feed, seen  # noqa: F401
from tests.youtube import Thumbnail

# ruff: noqa: F811

MONDAY, TUESDAY = "Mon, 02 Mar 2026 10:00:00 GMT", "Tue, 03 Mar 2026 10:00:00 GMT"


def test_a_video_that_left_the_chart_leaves_that_feed(library, seen, feed, data):
    uploads = [seen("a", 1), seen("b", 2), seen("b", 2, "KR"), seen("007", 3, None)]
    verdicts = library.ingest([*uploads, {"region": "jp", "chart": ["b", "a"]}])
    assert (len(verdicts), feed("JP"), feed("KR")) == (4, ["b", "a"], ["b"])

    library.set_chart(Chart(region="JP", chart=("007", "later", "a", "007")))
    assert (feed("JP"), feed("KR")) == (["007", "a"], ["b"])
    assert table(data, "SELECT also_regions FROM feeds WHERE video_id = 'b'") == [("[]",)]
    library.ingest([seen("later", 4), seen("unlisted", 5)])
    assert feed("JP") == ["007", "later", "a", "unlisted"]

    before = table(data, "SELECT * FROM feeds")
    library.rebuild()
    assert table(data, "SELECT * FROM feeds") == before
    library.set_chart({"region": "JP", "chart": []})
    assert (feed("JP"), library.verdict("a").status) == ([], "unique")


def test_a_copy_stands_for_an_original_that_left(library, seen, feed):
    library.ingest([seen("a", 1), seen("copy", 1), {"region": "JP", "chart": ["a", "copy"]}])
    assert feed("JP") == ["a"]
    library.set_chart({"region": "JP", "chart": ["copy"]})
    assert feed("JP") == ["copy"]


def test_times_decide_and_not_the_order_of_arrival(library, data):
    old, new = ago(hours=4), ago(hours=1)
    for number, order in enumerate([*permutations(range(4))][::4]):
        here = {"region": f"R{number}", "thumbnail_url": "absent.jpg"}
        gone, kept = f"gone{number}", f"kept{number}"
        events = [
            here | {"video_id": gone, "seen_at": old, "rank": 1},
            {"region": here["region"], "chart": [gone, kept], "seen_at": old},
            here | {"video_id": kept, "seen_at": new},
            {"region": here["region"], "chart": [kept], "seenAt": new.isoformat()},
        ]
        library.ingest([events[n] for n in order])
    rows = table(data, "SELECT substr(video_id, 1, 4), rank FROM feeds")
    assert rows == [("kept", 1)] * 6


def test_a_chart_from_the_future_does_not_overrule_later_ones(library, seen, feed):
    future = {"region": "JP", "chart": ["a"], "seen_at": ago(days=-9)}
    library.ingest([seen("a", 1), seen("b", 2), future, {"region": "JP", "chart": ["b"]}])
    assert feed("JP") == ["b"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"chart": ["a"]}, "needs its `region`"),
        ({"region": "JP", "chart": "a,b"}, "array of video ids"),
        ({"region": "JP", "chart": ["a", None]}, r"chart\[1\]"),
        ({"region": "JP", "chart": ["a"] * 10_001}, "length <= 10000"),
    ],
)
def test_a_malformed_chart_is_refused_as_its_schema_says(library, fields, cause):
    schema = documents()["chart.schema.json"]
    jsonschema.validate({"region": "JP", "chart": ["a"]}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(fields, schema)
    with pytest.raises(InputError, match=cause):
        library.ingest([fields])


def test_an_upload_may_have_a_field_called_chart(judge, seen):
    assert judge(seen("a", 1, chart="mostPopular")) == ["unique"]


@pytest.mark.parametrize(
    ("header", "first", "second"), [("ETag", '"1"', 'W/"2"'), ("Last_Modified", MONDAY, TUESDAY)]
)
def test_a_video_seen_again_costs_one_conditional_request(
    library, site, judge, seen, data, header, first, second
):
    def again(rank):
        upload = {"video_id": "a", "thumbnail_url": f"{site.url}/a", "region": "JP", "rank": rank}
        return judge(upload)[0]

    judge(seen("other", 2, None))
    site.routes["/a"] = thumbnail = Thumbnail(1, **{header: first})
    assert [again(1), again(2)] == ["unique", "unique"]
    body, thumbnail.body = thumbnail.body, b""
    again(3)
    thumbnail.body = body
    again(4)
    assert thumbnail.statuses == [200, 304, 404, 304]
    assert table(data, "SELECT rank FROM feeds") == [(4,)]

    site.routes["/a"] = thumbnail = Thumbnail(2, **{header: second})
    assert [again(5), again(6)] == ["other", "other"]
    library.remove("a")
    assert (again(7), thumbnail.statuses) == ("other", [200, 304, 200])


def test_validators_go_only_to_the_address_that_gave_them(site, judge):
    site.routes |= {f"/{seed}": Thumbnail(seed, Last_Modified=MONDAY) for seed in (1, 2)}
    for rank, target in enumerate(["/1", "/1", "/2"]):
        site.routes["/a"] = lambda request, to=target: request.answer(302, b"", {"Location": to})
        judge({"video_id": "a", "thumbnail_url": f"{site.url}/a", "rank": rank})
    assert (site.routes["/1"].statuses, site.routes["/2"].statuses) == ([200, 304], [200])


def test_an_unasked_304_is_a_failure(site, judge):
    site.routes["/a"] = lambda request: request.answer(304)
    assert judge({"video_id": "a", "thumbnail_url": f"{site.url}/a"}) == ["failed"]
