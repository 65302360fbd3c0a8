"""Spam flags."""

import pytest

from sameframe import InputError
from sameframe.demo.scenes import scene
from tests.histories import table
from tests.support.commands import spelled


@pytest.fixture
def again(upload):
    """One channel's thumbnail and running time, under new titles."""
    first = {seed: upload("", scene(seed), channel_id="c", duration_s=60) for seed in (1, 2)}
    return lambda numbers, seed=1: [
        first[seed] | {"video_id": f"v{n}", "title": f"Title {spelled(n)}"} for n in numbers
    ]


def flags(library):
    return {
        c.channel_id: [(f.cluster_id, f.copies) for f in c.floods]
        for c in library.flagged_channels()
    }


def test_the_sixth_copy_in_one_cluster_flags_a_channel(library, again, tmp_path):
    library.ingest([*again(range(6)), *again(range(10, 16), 2)])
    assert flags(library) == {}
    library.ingest(again([6]))
    assert flags(library) == {"c": [("v0", 6)]}
    library.not_duplicate("v3")
    assert flags(library) == {}
    assert table(tmp_path / "data", "SELECT * FROM flags") == [(1, "c", 1), (2, "c", 0)]


def test_a_cleared_flag_stays_so_until_six_more(library, again, cli, tmp_path):
    library.ingest(again(range(8)))
    data = "--data", tmp_path / "data"
    assert cli("channels", *data).stdout == "spam  c  7 copies of v0\n"
    assert cli("channels", "--clear", "c", *data).returncode == 0
    library.apply(25)
    library.ingest(again(range(8, 13)))
    assert flags(library) == {}
    with pytest.raises(InputError, match="is not flagged"):
        library.clear_flag("c")
    library.ingest(again([13]))
    assert flags(library) == {"c": [("v0", 13)]}
