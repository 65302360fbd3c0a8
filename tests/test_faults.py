"""Quick, seeded forms of `python -m benchmarks.faults`. Each run raises at the first fault."""

import pytest

from tests.conftest import on_linux
from tests.faults.damage import damage
from tests.faults.doors import DOORS
from tests.faults.hostile import bad_servers, giant_files, giant_lines, withstand
from tests.faults.kills import kills
from tests.faults.mutations import mutations
from tests.faults.soak import soak

pytestmark = on_linux


def test_kill_9_at_random_moments(tmp_path):
    assert kills(tmp_path, 4, 1, uploads=12).total() == 4


@pytest.mark.parametrize(("door", "count"), [("cli", 100), ("python", 20), ("http", 20)])
def test_mutated_input_gets_a_verdict_or_an_error(tmp_path, door, count):
    assert {*mutations(tmp_path, count, 1, DOORS[door])} == {"unique", "failed", "rejected"}


def test_giants_and_bad_servers_are_refused_within_a_gigabyte(tmp_path):
    cases, lines = {**giant_files(), **bad_servers(patient=False)}, giant_lines(20_000_000)
    assert withstand(tmp_path, cases, lines, DOORS["cli"])["rejected"] == len(lines)


def test_damage_to_the_file_is_named(tmp_path):
    assert damage(tmp_path, 3, 1)["reported"]


def test_a_busy_server_keeps_nothing_open(tmp_path):
    tally = soak(tmp_path, 8, 1, round_s=0.1)
    assert tally["duplicate"] and tally["failed"] and tally["removals"]
