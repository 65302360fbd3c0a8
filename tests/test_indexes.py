from random import Random

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from sameframe.demo.scenes import scene
from sameframe.matching.indexes import HashIndex, RegionIndex
from sameframe.matching.shortlists import SHORTLISTS, choose
from sameframe.matching.table import Table
from sameframe.schemas.fingerprint import REGIONS, Media
from tests.pictures import fingerprint_of


def flipped(dice, value, most):
    bits = dice.sample(range(8 * len(value)), dice.randint(0, most))
    return (int.from_bytes(value) ^ sum(1 << bit for bit in bits)).to_bytes(len(value))


def distance(a, b):
    return (int.from_bytes(a) ^ int.from_bytes(b)).bit_count()


@given(st.integers(), st.sampled_from([0, 3, 200, 2500]), st.integers(0, 12))
def test_hashes_are_found_exactly_with_ties_to_the_oldest(seed, count, radius):
    dice, index = Random(seed), HashIndex()
    query = dice.randbytes(32)
    values = [flipped(dice, query, dice.choice([6, 40])) for _ in range(count)]
    for value in values:
        index.add(value)
    within = [
        (d, row) for row, value in enumerate(values) if (d := distance(query, value)) <= radius
    ]
    assert index.nearest(query, radius, 8) == sorted(within)[:8]
    assert index.oldest(query, radius, 300) == [row for _, row in within[:300]]


@given(st.integers(), st.sampled_from([1, 5, 30]))
def test_regions_are_found_exactly_to_three_bits(seed, spread):
    dice, index = Random(seed), RegionIndex({})
    query = [dice.randbytes(8) for _ in range(REGIONS)]
    pictures = [[flipped(dice, dice.choice(query), spread) for _ in query] for _ in range(60)]
    for row, regions in enumerate(pictures):
        index.add(b"".join(regions), row)
    closest = [min(distance(a, b) for a in query for b in regions) for regions in pictures]
    expected = sorted((d, row) for row, d in enumerate(closest) if d <= 3)[:4]
    assert index.nearest(b"".join(query), 3, 4) == expected


def test_the_50_000th_copy_is_no_more_work_than_the_100th():
    dice, table, original = Random(1), Table(), fingerprint_of(scene(1))
    table.add(1, 1, Media(original))
    edited = replace(original, code=flipped(Random(0), original.code, 40))
    for seq in range(2, 50_002):
        table.add(seq, seq, copy := Media(replace(edited, code=flipped(dice, edited.code, 3))))
        if seq in (101, 50_001):
            shortlists = table.search(copy)
            chosen = choose(shortlists, seq)
            assert 1 in chosen
            assert len(chosen) <= sum(rule.verified for rule in SHORTLISTS)
            assert sum(map(len, shortlists)) <= sum(rule.length for rule in SHORTLISTS)
    assert len(table.arrays()["owners"]) <= 4 * REGIONS  # each value is stored once
