"""Which of the pictures in a shortlist are worth verifying: most strangers end here."""

import math
from collections.abc import Iterator, Mapping, Sequence

from sameframe.matching.index.shortlists import SHORTLISTS, SearchParams
from sameframe.matching.verify.layouts import Placement, place
from sameframe.schemas.evidence import Hit
from sameframe.schemas.fingerprint import Fingerprint

# A hit is promising when its distance, less what its layout says for it and plus what speaks
# against it, is within a limit. These weights were fitted on 4,165 copies and 53,180 near
# strangers, trading one copy for 80 strangers. The code's limit was then loosened by 2 bits, for
# crowds of look-alikes. Both are 6 bits looser again in a small library, which found 8 more copies
# of 920 with the edits of `benchmarks.stream`, for a tenth more time.
LIMITS = {"code": 80, "zoom": 72}
BITS_A_POINT = {"code": 0.22, "zoom": 0.5}  # of the layouts' score
PLAIN_BITS = {"code": 12, "zoom": 20}  # products on white all look alike
TURNED_BITS = 9  # a stranger fits one of the other seven orientations by chance
SMALL_BITS = 8  # for each factor of e between the two areas, as a zoom expects

# Nothing records that these were part of that fit, so take them as chosen by judgement.
SURE_BITS = 45  # a code this close is promising, whatever its layout
BEST_ALLOWANCE = {"code": 16, "zoom": 28}  # beyond this, no layout makes up the distance
ASKEW_BITS = 28  # neither the code nor the layout follows a rotation far

ANY_PLACE = 100  # not tuned: it only has to be beyond the end of every shortlist


def to_screen(params: SearchParams, own: Fingerprint, shortlists: Sequence[list[Hit]]) -> set[int]:
    """The entries whose fingerprints `screen` needs."""
    return {hit.seq for _, hit, excess in _hopeful(params, own, shortlists) if excess is not None}


def screen(
    params: SearchParams,
    own: Fingerprint,
    shortlists: Sequence[list[Hit]],
    stored: Mapping[int, Fingerprint],
) -> None:
    """Marks the promising hits of one ledger entry. `stored` lacks any that was just removed."""
    hopeful = [*_hopeful(params, own, shortlists)]
    unsure = {hit.seq for _, hit, excess in hopeful if excess is not None and hit.seq in stored}
    layouts = [stored[other].layout for other in unsure]
    placements = dict(zip(unsure, place(own.layout, layouts), strict=True))
    step = params.bits_a_place
    for source, hit, excess in hopeful:
        if excess is None:
            hit.promising_to = ANY_PLACE
        elif hit.seq in unsure:
            allowed = _allowance(source, own, stored[hit.seq], placements[hit.seq])
            hit.promising_to = max(0, int((min(allowed, _most(source, own)) - excess) // step) + 1)


def _hopeful(
    params: SearchParams, own: Fingerprint, shortlists: Sequence[list[Hit]]
) -> Iterator[tuple[str, Hit, int | None]]:
    """Hits that may pass, with the bits by which each is over its limit, or None if it is sure.

    A hit's place over all shards is never before its place here, so none is left out wrongly.
    """
    for shortlist, hits in zip(SHORTLISTS, shortlists, strict=False):
        if shortlist.of_siblings:
            continue
        source, limit = shortlist.source, LIMITS[shortlist.source] - params.stricter
        most = _most(source, own)
        for number, hit in enumerate(hits):
            if source == "code" and hit.bits <= SURE_BITS:
                yield source, hit, None
            elif hit.bits - limit + number * params.bits_a_place <= most:
                yield source, hit, hit.bits - limit


def _most(source: str, own: Fingerprint) -> int:
    return BEST_ALLOWANCE[source] + (ASKEW_BITS if own.askew else 0)


def _allowance(source: str, own: Fingerprint, other: Fingerprint, placement: Placement) -> float:
    bits = BITS_A_POINT[source] * placement.score
    if placement.way:
        bits -= TURNED_BITS
    if own.is_plain and other.is_plain:
        bits -= PLAIN_BITS[source]
    if source == "zoom":
        return bits + SMALL_BITS * abs(math.log(placement.across[0] * placement.down[0]))
    return bits + ASKEW_BITS if own.askew != other.askew else bits
