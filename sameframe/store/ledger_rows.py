"""How an upload is stored: in three parts, so that seeing a video again costs only the first.

`ledger` has what happened, in order. `details` has what the video said of itself. `contents` has
each thumbnail or file that it has had, and points into `fingerprints`, where equal ones are shared.
"""

import hashlib
from datetime import datetime

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sameframe.schemas.causes import FailureCause
from sameframe.schemas.fingerprint import Fingerprint, Footage
from sameframe.schemas.ledger import (
    Act,
    BothValidators,
    Charted,
    Content,
    Imported,
    Place,
    PolicySet,
    Uploaded,
)
from sameframe.schemas.upload import Upload
from sameframe.store.errors import Stored


class Details(Struct, frozen=True, array_like=True, omit_defaults=True):
    """A row of `details`."""

    upload: Upload  # without its `Place`
    cause: str | None = None
    old: Imported | None = None
    code: FailureCause = "unknown"


class Arrival(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """The event in an upload's row of `ledger`."""

    received: int
    place: Place
    first_received: int | None = None  # if the very same upload was sent before
    overwrites: bool = False


encode = msgspec.msgpack.encode
TIME = Stored(datetime.fromisoformat)
EVENT = Stored(msgspec.msgpack.Decoder[PolicySet | Act | Charted](PolicySet | Act | Charted).decode)
ARRIVAL = Stored(msgspec.msgpack.Decoder(Arrival).decode)
DETAILS = Stored(msgspec.msgpack.Decoder(Details).decode)
CONTENT = Stored(msgspec.msgpack.Decoder(Content).decode)
PICTURE = Stored(msgspec.msgpack.Decoder(Fingerprint).decode)
FOOTAGE = Stored(msgspec.msgpack.Decoder(Footage).decode)
VALIDATORS = Stored(msgspec.msgpack.Decoder[BothValidators](BothValidators).decode)


def digest_of(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()[:16]


def place_of(upload: Upload) -> Place:
    return Place(upload.seen_at, upload.region, upload.rank, upload.view_count)


def placed(upload: Upload, place: Place) -> Upload:
    return replace(
        upload,
        seen_at=place.seen_at,
        region=place.region,
        rank=place.rank,
        view_count=place.view_count,
    )


def encoded_details(
    upload: Upload,
    cause: str | None = None,
    old: Imported | None = None,
    code: FailureCause = "unknown",
) -> bytes:
    return encode(Details(placed(upload, Place()), cause, old, code))


def uploaded(arrival: Arrival, details: Details, content: Content | None) -> Uploaded:
    """Without its media."""
    return Uploaded(
        placed(details.upload, arrival.place),
        arrival.received,
        arrival.received if arrival.first_received is None else arrival.first_received,
        content,
        cause=details.cause,
        old=details.old,
        overwrites=arrival.overwrites,
        code=details.code,
    )
