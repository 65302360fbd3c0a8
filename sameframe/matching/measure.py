"""Everything that can be measured between two uploads, whichever list proposed the pair."""

from sameframe.matching.distances import Measured
from sameframe.matching.verify import verify_pair
from sameframe.matching.verify_footage import as_footage, verify_footage
from sameframe.schemas.fingerprint import Media


def measure(own: Media, other: Media, thorough: bool = False) -> Measured:
    comparison = timeline = None
    if own.picture and other.picture:
        comparison = verify_pair(own.picture, other.picture, thorough)
    footage = own.footage or (as_footage(own.picture) if own.picture else None)
    if footage and other.footage:
        timeline = verify_footage(footage, other.footage)
    return comparison, timeline
