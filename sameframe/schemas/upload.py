"""An upload: the public event that everything starts from."""

import hashlib
from collections.abc import Mapping
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from os import PathLike, fspath
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from sameframe.schemas.credentials import LONGEST_ID, public_id, public_metadata
from sameframe.schemas.durations import seconds_in
from sameframe.schemas.errors import InputError

MAX_UPLOAD_BYTES = 256 * 1024  # as JSON; with a fingerprint it stays well inside a Kafka message
MAX_NESTING = 32
TOO_LARGE = f"an upload may take at most {MAX_UPLOAD_BYTES:,} bytes"
TOO_DEEP = f"an upload may nest at most {MAX_NESTING} deep"

Id = Annotated[str, Meta(min_length=1, max_length=LONGEST_ID)]
Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Measure = Annotated[float, Meta(ge=0, le=1e9)]


class Upload(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One sighting of a video: where its thumbnail or file is, and what is known of it."""

    video_id: Id
    thumbnail_url: str | None = None
    video_url: str | None = None
    title: str | None = None
    channel_id: str | None = None
    region: str | None = None
    language: str | None = None
    duration_s: Measure | None = None  # 0 means unknown, as for a live stream
    aspect_ratio: Measure | None = None  # width over height
    published_at: datetime | None = None
    seen_at: datetime | None = None
    rank: Count | None = None
    view_count: Count | None = None
    metadata: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        if not (self.thumbnail_url or self.video_url):
            raise InputError("an upload needs `thumbnail_url` or `video_url`")


def video_key(video_id: str) -> int:
    """A number for an id, the same in every process. It picks the video's shard."""
    return int.from_bytes(hashlib.blake2b(video_id.encode(), digest_size=8).digest()) >> 1


def parse_json(text: bytes, wanted: str) -> object:
    try:
        return msgspec.json.decode(text)
    except RecursionError:
        raise InputError(TOO_DEEP) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"not {wanted} ({error})") from None


def upload_from(fields: object) -> Upload:
    """Check a mapping, taking the spellings that exports use: `Video ID`, `"42"`, `16:9`."""
    if not isinstance(fields, Mapping):
        raise InputError("an upload must be a JSON object, one to a line")
    if _deeper_than(fields, MAX_NESTING):
        raise InputError(TOO_DEEP)
    tidy: dict[str, Any] = {}
    for key, given in fields.items():
        name = _NAMES.get(key) or _NAMES.get(spelling(key))
        if not name or (value := _tidy(name, given)) is None:
            continue
        if tidy.setdefault(name, value) is not value and tidy[name] != value:
            raise InputError(f"`{name}` is given twice, with different values")
    try:
        upload = msgspec.convert(tidy, Upload, strict=False)
        # The ledger holds it as MessagePack and consumers get JSON, so it must suit both.
        msgspec.msgpack.encode(upload)
        encoded = msgspec.json.encode(upload)
    except msgspec.ValidationError as error:
        raise InputError(str(error).replace("`$.", "`")) from None
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"a value cannot be stored: {error}") from None
    if len(encoded) <= MAX_UPLOAD_BYTES:
        # Only now, when it is plain JSON whatever objects it was given as.
        upload = with_public_metadata(msgspec.json.decode(encoded, type=Upload))
        encoded = msgspec.json.encode(upload) if upload.metadata else encoded
    if len(encoded) > MAX_UPLOAD_BYTES:
        raise InputError(TOO_LARGE)
    return upload


def with_public_metadata(upload: Upload) -> Upload:
    """Its metadata comes back in the verdict, so the credentials in it are masked."""
    if not upload.metadata:
        return upload
    addresses = upload.thumbnail_url, upload.video_url
    return msgspec.structs.replace(upload, metadata=public_metadata(upload.metadata, addresses))


def spelling(name: object) -> str:
    """The same for `Video ID`, `videoId` and `video_id`."""
    return "".join(filter(str.isalnum, str(name))).lower()


_NAMES = {key: name for name in Upload.__struct_fields__ for key in (name, name.replace("_", ""))}
_NESTED = dict, list


def _tidy(name: str, value: object) -> object:
    if type(value) is int and name in ("video_id", "channel_id", "title"):
        return str(value)
    if isinstance(value, str):
        if "\0" in value and name in ("video_id", "channel_id"):  # SQLite's JSON ends a text there
            raise InputError(f"`{name}` may not hold a NUL character")
        value = value.strip() if name not in ("video_id", "title") else value
        if name in ("video_id", "channel_id"):
            value = public_id(value)
        if name == "duration_s" and (seconds := seconds_in(value)) is not None:
            return seconds
        try:
            if value and name.endswith("_at"):
                value = datetime.fromisoformat(value)
            elif name == "aspect_ratio" and ":" in value:
                width, height = map(float, value.split(":"))
                return width / height
        except (ValueError, ZeroDivisionError):
            example = "2026-03-31T18:00:00Z" if name.endswith("_at") else "16:9 or 1.78"
            raise InputError(f"`{name}` is {value!r:.60}; write it like {example}") from None
    if isinstance(value, datetime):
        # The first and last days of the calendar are placeholders, and overflow between zones.
        known = MINYEAR < value.year < MAXYEAR
        return value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC) if known else None
    if isinstance(value, (str, int, float)):
        return None if value == "" else value
    return fspath(value) if isinstance(value, PathLike) else value


def _deeper_than(value: object, depth: int) -> bool:
    if not isinstance(value, _NESTED):
        return False
    inner = value.values() if isinstance(value, dict) else value
    nested = [item for item in inner if isinstance(item, _NESTED)]
    return depth == 0 or any(_deeper_than(item, depth - 1) for item in nested)
