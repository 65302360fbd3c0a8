"""Videos as rows of CSV."""

import csv
import io
from collections.abc import Iterable, Sequence

import msgspec

from sameframe.feeds.cells import cell, id_cell
from sameframe.schemas.credentials import masked_address, public_metadata, redacted
from sameframe.schemas.video import Video

VERDICT_COLUMNS = (
    *("video_id", "status", "duplicate_of", "reason", "match", "confidence", "edits", "copies"),
    *("title", "channel_id", "language", "duration_s", "published_at", "seen_at"),
    *("thumbnail_url", "video_url", "revision", "metadata"),
)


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
    ]
