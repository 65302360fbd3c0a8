"""Everything that can be measured between two uploads, whichever list proposed the pair."""

import msgspec

from sameframe.matching.distances import Measured
from sameframe.matching.verify.footage import as_footage, verify_footage
from sameframe.matching.verify.pictures import verify_pair
from sameframe.schemas.fingerprint import Media

_measured = msgspec.msgpack.Decoder[Measured](Measured)


def measure(own: Media, other: Media, thorough: bool = False) -> Measured:
    comparison = timeline = None
    if own.picture and other.picture:
        comparison = verify_pair(own.picture, other.picture, thorough)
    footage = own.footage or (as_footage(own.picture) if own.picture else None)
    if footage and other.footage:
        timeline = verify_footage(footage, other.footage)
    # As it will be read back, 1 as 1.0, so that a verdict is the same bytes live and on replay.
    return _measured.decode(msgspec.msgpack.encode((comparison, timeline)))
