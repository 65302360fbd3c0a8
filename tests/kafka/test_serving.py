"""The server in front of a library on Kafka, and the renderer's role."""

import json

import pytest
from PIL import ImageOps

from sameframe.demo.scenes import scene
from tests.pictures import encoded
from tests.support.kafka import wait_until
from tests.web.servers import serving

pytestmark = pytest.mark.kafka


def test_the_server_fronts_the_workers(rig, site, tmp_path):
    site.routes["/a"], mirrored = encoded(scene(1)), encoded(ImageOps.mirror(scene(1)))
    upload = {"video_id": "a", "thumbnail_url": f"{site.url}/a", "region": "JP", "title": "xyzzy"}
    worker = rig.worker("--allow-host", "127.0.0.1")

    def feed(data):
        file = data / "feeds/JP/feed.json"
        return file.exists() and [item["id"] for item in json.loads(file.read_text())["items"]]

    with serving("serve", *rig.options, "--data", front := tmp_path / "front") as server:
        assert server.tell("uploads?wait=true", upload)["verdicts"][0]["status"] == "unique"
        assert server.standing("a") == "unique"
        for _ in range(2):
            assert server.add("b", mirrored, region="JP")["duplicate_of"] == "a"
        matches = server.post("/api/lookup", data=mirrored).json()["matches"]
        assert {match["video_id"] for match in matches} == {"a", "b"}
        wait_until(lambda: feed(worker.data) == ["a"], "the worker's feed")

        assert server.tell("policy", {"tolerance": 0}) == {"revised": 1}
        assert sorted(feed(front)) == ["a", "b"]
        server.tell("corrections", {"action": "same", "video_id": "b", "other": "a"})
        assert feed(front) == ["a"]
        server.tell("removals", {"video_ids": ["a"]})
        assert (feed(front), server.read("search", q="xyzzy")["cards"]) == (["b"], [])
        wait_until(lambda: feed(worker.data) == ["b"], "the removal in the worker's feed")
        assert "resolver" in [stage["stage"] for stage in server.read("status")["stages"]]
