from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from sameframe.demo.scenes import scene
from sameframe.fingerprint.model import read_centroids
from sameframe.fingerprint.model_file import BUILT_IN_MODEL
from sameframe.matching.distances import distance
from sameframe.matching.index import shortlists
from sameframe.matching.index.codes import CodeIndex, Queries, Wanted, rows_of, unpacked, winners
from sameframe.matching.index.pictures import Numbered, PictureIndex
from sameframe.matching.index.screening import screen
from sameframe.matching.index.shortlists import SHORTLISTS, SearchParams, choose, may_be_chosen
from sameframe.schemas.evidence import Hit, ShardAnswer
from sameframe.schemas.fingerprint import LISTS, ZOOMS
from tests.pictures import fingerprint_of


def flipped(dice, value, most):
    bits = dice.sample(range(8 * len(value)), dice.randint(0, most))
    return (int.from_bytes(value) ^ sum(1 << bit for bit in bits)).to_bytes(len(value))


def numbered(seq, picture):
    return Numbered(seq, seq, picture, shortlists.search_params(seq))


def centroids():
    return read_centroids(BUILT_IN_MODEL)


@given(st.integers(), st.sampled_from([0, 3, 200, 2500]), st.integers(0, 12), st.integers(1, 3))
def test_earlier_codes_are_found_exactly_with_ties_to_the_oldest(seed, count, radius, lists):
    dice, index = Random(seed), CodeIndex("codes", lists)
    query = dice.randbytes(32)
    values = [flipped(dice, query, dice.choice([6, 40])) for _ in range(count)]
    list_ids = np.array([dice.randrange(lists) for _ in values], int)
    index.add(rows_of(b"".join(values)), np.arange(count), list_ids)
    gone = sorted(dice.sample(range(count), count // 10))
    index.remove(np.array(gone, int))
    below = dice.randint(count // 2, count)
    within = [(distance(query, values[seq]), seq) for seq in sorted({*range(below)} - {*gone})]
    within = [hit for hit in within if hit[0] <= radius]

    wanted = [Wanted(radius, 8), Wanted(radius, 30, by_age=True)]
    asked = Queries(rows_of(query), np.array([0]), np.array([below]), np.ones((1, lists), bool))
    with pytest.MonkeyPatch.context() as patch:  # so that a crowd is thinned many times
        patch.setattr("sameframe.matching.index.codes.PAIRS_AT_ONCE", 1024)
        patch.setattr("sameframe.matching.index.codes.CROWD", 20)
        hits = index.search(asked, wanted)
    nearest, oldest = ([*zip(*unpacked(winners(hits, want))[1:], strict=True)] for want in wanted)
    assert nearest == sorted(within)[:8]
    assert oldest == within[:30]


def families(count):
    """Pictures in families of about six, whose members are 0 to 90 bits apart."""
    dice, model = Random(1), fingerprint_of(scene(1))
    founders = [dice.randbytes(32) for _ in range(count // 6)]
    for seq in range(1, count + 1):
        code, *zooms = (flipped(dice, dice.choice(founders), 55) for _ in range(1 + ZOOMS))
        yield numbered(seq, replace(model, code=code, zooms=b"".join(zooms)))


def shortlisted(pictures, shards=1, batch=64, reopen=False):
    indexes, found = [PictureIndex(centroids) for _ in range(shards)], []
    for start in range(0, len(pictures), batch):
        some, answers = pictures[start : start + batch], []
        for number, index in enumerate(indexes):
            index.add([each for each in some if each.video % shards == number])
            answers.append(index.search(some))
            if reopen:
                parts = index.parts()
                indexes[number] = PictureIndex(None, lambda name, p=parts: bytearray(p[name]))
        for each in zip(*answers, strict=True):
            found.append(shortlists.merged([ShardAnswer(0, 0, tuple(lists)) for lists in each]))
    return found


@pytest.mark.parametrize(("shards", "batch"), [(1, 1), (1, 500), (3, 37)])
def test_a_large_library_gives_the_same_shortlists_however_it_is_cut(monkeypatch, shards, batch):
    pictures = [*families(420)]
    exact = shortlisted(pictures)
    reaches = (
        SearchParams(0, LISTS, LISTS, 0, 0, 2),
        SearchParams(150, 40, 10, 4, 0, 2),
        SearchParams(300, 10, 4, 8, 0, 2),
    )
    monkeypatch.setattr(shortlists, "PARAMS_BY_SIZE", reaches)
    pictures = [numbered(each.seq, each.picture) for each in pictures]
    probed = shortlisted(pictures)
    assert probed[:149] == exact[:149]
    assert probed[300:] != exact[300:]
    assert sum(bool(lists[0]) for lists in probed[300:]) > 60
    assert shortlisted(pictures, shards, batch) == probed


def test_the_same_pictures_are_chosen_with_any_number_of_shards():
    pictures = [numbered(n, fingerprint_of(scene(n))) for n in range(1, 60)]
    stored = {each.seq: each.picture for each in pictures}

    def chosen(shards):
        indexes = [PictureIndex(centroids) for _ in range(shards)]
        for number, index in enumerate(indexes):
            index.add(pictures[number::shards])
        for seq, _, picture, params in pictures:
            answers = [index.search([numbered(seq, picture)])[0] for index in indexes]
            for found in answers:
                screen(params, picture, found, stored)
            overall = choose(shortlists.merged([ShardAnswer(0, 0, (*a,)) for a in answers]), seq)
            assert {*overall} <= {other for found in answers for other in may_be_chosen(found, seq)}
            yield overall

    alone = [*chosen(1)]
    assert sum(map(len, alone)) > 100
    assert [*chosen(4)] == alone


@given(st.integers(), st.integers(2, 4))
def test_a_shard_verifies_whatever_may_be_chosen_overall(seed, shards):
    dice, lists = Random(seed), []
    for _ in SHORTLISTS:
        seqs = dice.sample(range(40), 20)
        promise = (dice.choice([0, 1, 2, 3, 5, 8, 100]) for _ in seqs)
        lists.append(sorted(Hit(dice.randrange(99), n, n // 2, next(promise), 60) for n in seqs))
    answers = [
        [[hit for hit in hits if hit.video % shards == number] for hits in lists]
        for number in range(shards)
    ]
    overall = choose(shortlists.merged([ShardAnswer(0, 0, (*each,)) for each in answers]), 3)
    assert {*overall} <= {seq for each in answers for seq in may_be_chosen(each, 3)}


def test_sorted_lists_come_back_from_their_parts(monkeypatch):
    monkeypatch.setattr(
        shortlists,
        "PARAMS_BY_SIZE",
        (SearchParams(0, LISTS, LISTS, 0, 0, 2), SearchParams(20, 9, 9, 0, 0, 2)),
    )
    pictures = [*families(200)]
    assert shortlisted(pictures, reopen=True) == shortlisted(pictures)


def test_a_flood_of_copies_does_not_crowd_out_the_original():
    dice, index, original = Random(1), PictureIndex(centroids), fingerprint_of(scene(1))
    edited = flipped(Random(0), original.code, 40)
    copies = [replace(original, code=flipped(dice, edited, 3)) for _ in range(50_002)]
    pictures = [numbered(seq, each) for seq, each in enumerate([original, *copies], 1)]
    index.add(pictures)
    for seq, _, copy, params in (pictures[100], pictures[-1]):
        [found] = index.search([numbered(seq, copy)])
        screen(params, copy, found, {})
        chosen = choose(found, seq)
        assert 1 in chosen
        assert len(chosen) <= sum(rule.verified + rule.more for rule in SHORTLISTS)
        assert sum(map(len, found)) <= sum(rule.length for rule in SHORTLISTS)
