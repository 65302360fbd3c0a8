"""Charts on the uploads topic: from `poll`, and from anyone's fetcher."""

import json
import sqlite3
from contextlib import suppress

import pytest

from sameframe.streams.kafka.broker import Outgoing
from tests.histories import table
from tests.support.kafka import wait_until
from tests.youtube import KEY, Api

pytestmark = pytest.mark.kafka


def test_charts_set_the_feeds_and_thumbnails_are_revalidated(rig, site, cli, monkeypatch):
    monkeypatch.setenv("YOUTUBE_API_KEY", KEY)
    api, worker = Api(site, a=1, b=2, c=3), rig.worker("--allow-host", "127.0.0.1")

    def shown(chart):
        def feed():
            with suppress(sqlite3.OperationalError):  # the writer has yet to make its copy
                return table(worker.data, "SELECT rank, video_id FROM feeds")

        return wait_until(lambda: feed() == [*enumerate(chart, 1)], f"the feed of {chart}")

    for chart in (["a", "b"], ["c", "a"]):
        api.charts["JP"] = chart
        done = cli("poll", *api.options, *rig.options, "--regions", "JP", "--once")
        assert done.returncode == 0 and shown(chart)
    assert api.thumbnails["a"].statuses == [200, 304]

    charts = [{"region": "JP", "chart": ["b"]}, {"region": "JP", "chart": "c"}]
    rig.send(Outgoing(f"{rig.prefix}.uploads", json.dumps(c).encode(), b"JP") for c in charts)
    assert shown(["b"])
    [letter] = wait_until(lambda: rig.messages("dead-letters"), "the dead letter")
    assert "array of video ids" in json.loads(letter.value)["cause"]
