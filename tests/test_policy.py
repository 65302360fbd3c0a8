import pytest
from hypothesis import given
from hypothesis import strategies as st

from sameframe.demo.reuploads import EDITS
from sameframe.demo.scenes import scene
from sameframe.matching.decide.pictures import decide
from sameframe.matching.distances import candidate
from sameframe.matching.verify.measure import measure
from sameframe.schemas.fingerprint import Media
from sameframe.schemas.policy import Policy, policy_for, thresholds
from sameframe.schemas.video import Facts
from tests.pictures import episode, fingerprint_of

STRENGTH = ["different", "lookalike", "related", "duplicate"]


@pytest.fixture(scope="module")
def pairs():
    art = episode(17)
    copies = {name: edit(art) for name, edit in EDITS.items()}
    copies |= {"quarter": art.crop((240, 135, 480, 270)), "next": episode(18), "other": scene(2)}
    other = Media(fingerprint_of(art))
    prints = {name: Media(fingerprint_of(picture)) for name, picture in copies.items()}
    return {
        name: candidate(own, 1, "a", other, measure(own, other)) for name, own in prints.items()
    }


def relations(pairs, tolerance):
    limits = thresholds(policy_for(tolerance))
    return {name: decide(pair, Facts(), Facts(), limits).relation for name, pair in pairs.items()}


@given(st.floats(0, 50), st.floats(0, 50))
def test_a_higher_tolerance_never_weakens_a_match(pairs, a, b):
    tight, loose = (relations(pairs, tolerance) for tolerance in sorted([a, b]))
    assert all(STRENGTH.index(tight[name]) <= STRENGTH.index(loose[name]) for name in pairs)


def test_what_each_preset_hides(pairs):
    def hidden(preset):
        return {name for name, kind in relations(pairs, preset).items() if kind == "duplicate"}

    assert hidden("exact") == {"shrunk", "letterboxed", "blur-filled"}
    assert hidden("default") == set(EDITS)
    assert hidden("search") == hidden("licence") == {*EDITS, "quarter"}


def test_thresholds_run_straight_between_knots():
    low, middle, high = (thresholds(Policy(tolerance)) for tolerance in (10, 17.5, 25))
    assert middle == pytest.approx([(a + b) / 2 for a, b in zip(low, high, strict=True)])
