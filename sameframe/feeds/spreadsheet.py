"""Videos as rows of CSV, in cells that a spreadsheet neither runs nor rewrites."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from unicodedata import normalize
from urllib.parse import quote

import msgspec

from sameframe.schemas.credentials import masked_address, public_metadata, redacted
from sameframe.schemas.video import Video

# A spreadsheet makes 007 a number and -x a formula, and some drop a leading apostrophe. None
# touches a word. What follows the mark is percent-encoded, so no separator splits it.
MARK = "id:"
MOST_CHARACTERS = 16_000  # a cell holds 32,767 UTF-16 units, and the rest spills into the next row

_MONTHS = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
# Full-width forms count too, so this is matched after NFKC.
_REWRITTEN = re.compile(
    rf"""\s*+(?:[-=+@#'"].*|true|false|(?=\D*\d)(?:{_MONTHS}|[ap]m?|[\d\We年月日時分秒년월일])++)\s*""",
    re.IGNORECASE | re.DOTALL,
)
_AWKWARD = re.compile(r"[\x00-\x1f\x7f-\x9f;]|^\s|\s$")
# Where the list separator is a semicolon, Excel starts a cell there, quoted or not.
_SPLIT_OFF = re.compile(r'(?<=[;\t\r\n])(?=[ "]*[-=+@\uff0d\uff1d\uff0b\uff20])')
VERDICT_COLUMNS = (
    *("video_id", "status", "duplicate_of", "reason", "match", "confidence", "edits", "copies"),
    *("title", "channel_id", "language", "duration_s", "published_at", "seen_at"),
    *("thumbnail_url", "video_url", "revision", "metadata", "cause"),
)


def id_cell(video_id: str | None) -> str:
    """The id as it is, or else marked, in a way that can be undone."""
    if not video_id:
        return ""
    if not (_is_rewritten(video_id) or _AWKWARD.search(video_id) or video_id.startswith(MARK)):
        return video_id
    return MARK + _AWKWARD.sub(lambda found: quote(found[0]), video_id.replace("%", "%25"))


def cell(value: str | float | datetime | None) -> str:
    """Anything but an id. Text that would not stay text gets an apostrophe."""
    if isinstance(value, datetime):
        return value.isoformat()
    if not isinstance(value, str):
        return "" if value is None else f"{value:.15g}"
    text = value if len(value) <= MOST_CHARACTERS else f"{value[:MOST_CHARACTERS]}…"
    text = _SPLIT_OFF.sub("'", text.replace("\0", "\ufffd"))
    return f"'{text}" if _is_rewritten(text) else text


def _is_rewritten(text: str) -> bool:
    return bool(_REWRITTEN.fullmatch(normalize("NFKC", text)))


def header(columns: Sequence[str]) -> bytes:
    """Without the byte-order mark, Excel reads UTF-8 in the system's code page."""
    return "\ufeff".encode() + lines([columns])


def lines(rows: Iterable[Sequence[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def verdict_row(video: Video) -> list[str]:
    verdict, facts = video.verdict, video.facts
    match = next(iter(verdict.matches), None)
    # Format 2 stored metadata as it came.
    said = public_metadata(verdict.metadata, (facts.thumbnail_url, facts.video_url))
    metadata = said and msgspec.json.encode(said).decode()
    return [
        id_cell(verdict.video_id),
        verdict.status,
        id_cell(verdict.duplicate_of),
        cell(redacted(verdict.reason)),
        id_cell(match.video_id if match else None),
        cell(match.confidence if match else None),
        " ".join(match.edits if match else ()),
        cell(video.copies),
        cell(facts.title),
        id_cell(facts.channel_id),
        *map(cell, (facts.language, facts.duration_s, facts.published_at, video.seen_at)),
        *(cell(each and masked_address(each)) for each in (facts.thumbnail_url, facts.video_url)),
        *map(cell, (verdict.revision, metadata or None)),
        verdict.cause,
    ]
