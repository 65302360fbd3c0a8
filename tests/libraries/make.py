"""Stores a small library of the present format, in a folder and on Kafka, for later releases.

Run `python -m tests.libraries.make` once for each new format. A stored library is never made again
or changed. It has the built-in model, and to stay small leaves out its own copy of that. So a
release with another built-in model must first put this one into each archive, as `model.onnx`.
"""

import json
import shutil
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import imagehash
import msgspec

from tests.faults.mutations import filmed, frames
from tests.libraries.reading import everything
from tests.support.commands import blots, done, encoded, read, write_uploads
from tests.support.kafka import Node, Rig, wait_until
from tests.support.site import Site

SEEN = "2026-01-01T00:00:00Z"
TOPICS = "ledger", "answers", "outcomes", "verdicts"


def halved(whole):
    return whole.reduce(2)


class Life:
    """Gives a library a history, through the commands. `where` has their options."""

    def __init__(self, site, folder, *where):
        self._site, self._folder, self._where = site, folder, where

    def upload(self, video_id, content, name="thumbnail_url", query="", **fields):
        self._site.routes[path := f"/{len(self._site.routes)}"] = content
        about = {
            "title": f"Blots {video_id.strip('0123456789')}",
            "region": "JP",
            "seen_at": SEEN,
            **fields,
        }
        return {"video_id": video_id, name: self._site.url + path + query, **about}

    def picture(self, video_id, seed, edit=lambda same: same, **fields):
        return self.upload(video_id, encoded(edit(blots(seed))), **fields)

    def ingest(self, *uploads):
        file = write_uploads(self._folder / "uploads.jsonl", uploads)
        self.run("ingest", file, "--allow-host", self._site.url)

    def run(self, *words):
        done(*words, *self._where)

    def live(self):
        """An original is ingested before its copies, since Kafka keeps no other order."""
        picture, own = self.picture, self._folder / "own.jpg"
        own_path = {"video_id": str(own), "thumbnail_url": str(own), "seen_at": SEEN}
        blots(12).save(own)
        self.ingest(
            a := picture("a", 1, rank=1, channel_id="c1", language="ja", metadata={"tags": ["青"]}),
            picture("b", 2, duration_s=61, view_count=1200, published_at=SEEN),
            *(picture(name, seed) for name, seed in {"c": 3, "d": 4, "e": 6, "g": 9}.items()),
            *(picture(name, seed) for name, seed in {"h": 10, "same-0": 14}.items()),
            picture("signed", 15, query="?sig=Zq7sEcReT9"),
            self.upload("film", filmed(frames(7, 40)), "video_url"),
            self.upload("broken", b"nonsense"),
            own_path,
        )
        blots(13).save(own)
        self.ingest(
            a | {"seen_at": "2026-01-01T01:00:00Z"},
            picture("a-small", 1, halved),
            picture("a-bright", 1, lambda whole: whole.point(lambda level: level + 25)),
            picture("b-apart", 2, halved),
            picture("c-small", 3, halved),
            picture("d-by-hand", 5),
            picture("g-small", 9, halved),
            picture("h", 11, seen_at="2026-01-01T01:00:00Z"),
            picture("same-1", 14),
            self.upload("film-copy", filmed(frames(7, 40), "webm", "libvpx"), "video_url"),
            own_path,
        )
        self.ingest(picture("same-2", 14))
        self.ingest(*(picture(f"same-{n}", 14) for n in range(3, 6)))
        self.run("correct", "b-apart", "--not-duplicate")
        self.run("correct", "d-by-hand", "--duplicate-of", "d")
        self.run("remove", "--block", "e", "g")
        self.run("remove", "c", "g", "same-0", "same-1")
        self.ingest({"region": "JP", "chart": ["b", "a", "film", "signed"], "seen_at": SEEN})
        self.run("replay", "--tolerance", 12, "--apply")


def in_a_folder(site, folder):
    life = Life(site, folder, "--data", data := folder / "library")
    life.live()
    (table := folder / "old.csv").write_text(
        f"video_id,phash,thumbnail_url,seen_at\n"
        f"old,{imagehash.phash(blots(8), 16)},{site.url}/gone,{SEEN}\n"
    )
    life.run("import", table, "--allow-host", site.url)
    return data


def on_kafka(site, folder):
    """The worker's folder, with the topics in it. The resolver has yet to see the last upload."""
    with Node(folder / "broker") as node, Rig(node.address, folder) as rig:
        access = "--media-root", folder, "--allow-host", site.url
        worker = rig.worker("--shards", 2, *access)
        life = Life(site, folder, *rig.options, "--data", folder / "desk")
        life.live()
        rig.settle()
        worker.stop()
        answers = len(rig.messages("answers"))
        rig.worker("fingerprinter", "matcher", *access)
        rig.publish([life.picture("waiting", 4, halved)])
        wait_until(lambda: len(rig.messages("answers")) >= answers + 2, "the shards")
        rig.workers[-1].stop()
        topics = {
            kind: [(m.partition, m.value, m.headers) for m in rig.messages(kind)] for kind in TOPICS
        }
    (worker.data / "topics.msgpack").write_bytes(msgspec.msgpack.encode(topics))
    return worker.data


def main():
    for name, make in (("folder", in_a_folder), ("kafka", on_kafka)):
        with TemporaryDirectory() as scratch, Site() as site:
            data = make(site, Path(scratch))
            (data / "expected.json").write_text(json.dumps(everything(data), indent=1))
            [(version,)] = read(data, "PRAGMA user_version")
            shutil.rmtree(data / "feeds")
            kept = (
                f for f in data.rglob("*") if f.is_file() and f.suffix not in (".onnx", ".lock")
            )
            with tarfile.open(Path(__file__).with_name(f"{name}-{version}.tar.xz"), "x:xz") as out:
                for file in sorted(kept):
                    out.add(file, file.relative_to(data))


if __name__ == "__main__":
    main()
