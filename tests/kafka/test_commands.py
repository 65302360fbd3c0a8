"""The commands that read or add to a library, given `--broker`."""

import imagehash
import pytest
from PIL import ImageOps

from sameframe.demo.scenes import scene


@pytest.mark.kafka
def test_commands_work_on_a_library_on_kafka(rig, cli, tmp_path):
    def run(*words):
        done = cli(*words, *rig.options)
        assert done.returncode == 0, done.stderr
        return done

    (photos := tmp_path / "photos").mkdir()
    scene(1).save(original := photos / "a.jpg")
    ImageOps.mirror(scene(1)).reduce(2).save(copy := photos / "b.jpg")
    worker = rig.worker("--media-root", tmp_path)

    [group] = run("gallery", "photos", "--json").records
    assert (group["keep"], group["spares"]) == (str(original), [str(copy)])
    assert str(original) in run("find", original).stdout
    [cluster] = run("export", "clusters", "--json").records
    # Either may reach the ledger first, since they are in different partitions.
    assert {cluster["cluster_id"], *cluster["copies"]} == {str(original), str(copy)}

    (tmp_path / "labels.csv").write_text(f"video_id,other_id,label\n{original},{copy},same\n")
    assert "Labelled pairs: 1 duplicate, 0 distinct." in run("tune", "labels.csv").stdout

    hashes = f"{imagehash.phash(scene(2), 16)},{imagehash.dhash(scene(2), 16)}"
    (tmp_path / "old.csv").write_text(f"video_id,thumbnail_url,phash,dhash\nold,,{hashes}\n")
    assert "1 videos: 0 with a picture, 1 without" in run("import", "old.csv").stderr
    # Repeats get no outcome, and the writer that keeps this folder must still read past them.
    assert "1 without" in run("import", "old.csv", "--data", worker.data).stderr

    assert run("backup", "saved").stdout == "Backed up the library on Kafka in saved.\n"
    assert run("rebuild", "--into", "rebuilt").stdout == "Rebuilt 3 videos in rebuilt.\n"
    for folder in ("saved", "rebuilt"):
        assert cli("export", "clusters", "--data", folder, "--json").records == [cluster]
