"""The same lives on Kafka, with three shards."""

import json

import pytest

from sameframe import Library
from tests.histories import table
from tests.kafka.conftest import verdict_of
from tests.support.kafka import Rig, wait_until
from tests.test_backends import TestEitherBackend  # noqa: F401
from tests.test_lifetime import Story, TestEitherRuntime, day  # noqa: F401

pytestmark = pytest.mark.kafka


@pytest.fixture(scope="module")
def library(node, tmp_path_factory):
    with Rig(node.address, tmp_path_factory.mktemp("lifetime")) as rig:
        access = "--media-root", tmp_path_factory.getbasetemp(), "--allow-host", "127.0.0.1"
        worker = rig.worker("--shards", 3, "--retry-after", 2, *access)
        wait_until(rig.status, "the library")

        def select(query):
            """In the writer's copy, once it has caught up."""
            resolved = rig.ask(lambda broker: broker.resolved())
            reached = f"SELECT 1 FROM settings WHERE name = 'resolved' AND value >= {resolved}"
            wait_until(lambda: table(worker.data, reached), "the writer")
            return table(worker.data, query)

        with Library(rig.folder / "client", broker=node.address, prefix=rig.prefix) as opened:
            opened.rig, opened.select = rig, select
            yield opened
        assert "Traceback" not in worker.log.read_text()


@pytest.fixture
def story(library, site):
    return Story(library, site)


def test_a_delayed_retry_neither_reverts_a_video_nor_brings_it_back(story):
    def busy(request):
        request.answer(503, headers={"Retry-After": 60})

    story.send(story.upload("other", old := story.art()))
    for name in ("updated", "removed"):
        story.site.routes[f"/{story[name]}"] = busy
        assert story.send(story.upload(name, title="Old")) == ["failed"]
    story.send(story.upload("updated", story.art(), title="New"))
    story.library.remove(story["removed"])
    for name in ("updated", "removed"):
        story.serve(name, old)
    wait_until(lambda: story.site.hits["whole"] == 4, "the retries")
    story.library.rig.settle()
    rows = [story.stored("status, title FROM videos", name) for name in ("updated", "removed")]
    assert rows == [[("unique", "New")], [("removed", None)]]


def test_a_message_that_repeats_a_removed_upload_does_not_bring_it_back(story):
    story.send(upload := story.upload("a", story.art()))
    story.library.remove(story["a"])
    story.library.rig.publish([upload])
    story.library.rig.settle()
    assert story.now("a") == ["removed"]
    revision = story.library.verdict(story["a"]).revision
    story.library.rig.publish([upload | {"title": "Back"}])
    assert verdict_of(story.library.rig, story["a"], revision + 1)["status"] == "unique"


def test_a_sighting_is_small_on_the_topics_that_last(story):
    def size():
        story.library.rig.settle()
        messages = [m for kind in ("ledger", "outcomes") for m in story.library.rig.messages(kind)]
        return sum(len(message.value) for message in messages)

    def poll(number):
        about = {
            "title": "A title of about the usual length",
            "region": "JP",
            "seen_at": day(number),
        }
        return [story.upload(n, rank=n, view_count=9999 * number, **about) for n in range(20)]

    for name in range(20):
        story.serve(name, story.art())
    story.library.ingest(poll(1))
    before = size()
    story.library.rig.publish(json.loads(json.dumps(poll(2) + poll(3), default=str)))
    assert (size() - before) / 40 < 300
    assert story.site.hits["whole"] == 20
