"""The ledger's entries. Their order is the only order that any stage knows."""

from datetime import datetime

from msgspec import Struct

from sameframe.schemas.fingerprint import Fingerprint, Footage, Media
from sameframe.schemas.policy import Policy
from sameframe.schemas.upload import Upload


class Fingerprinted(Struct, frozen=True, tag="fingerprinted"):
    key: bytes  # the same for every delivery of one upload
    upload: Upload
    fingerprint: Fingerprint | None  # of the thumbnail
    footage: Footage | None = None

    @property
    def media(self) -> Media:
        return Media(self.fingerprint, self.footage)


class Failed(Struct, frozen=True, tag="failed"):
    key: bytes
    upload: Upload
    cause: str
    transient: bool = False


class PolicySet(Struct, frozen=True, tag="policy"):
    policy: Policy


Event = Fingerprinted | Failed | PolicySet


class Entry(Struct, frozen=True):
    seq: int  # from 1, without gaps
    at: datetime
    event: Event
