"""Which column of someone's table holds which field, and what a user may say about reading it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol
from unicodedata import normalize

from sameframe.schemas.chart import Chart
from sameframe.schemas.errors import InputError, did_you_mean
from sameframe.schemas.upload import Upload
from sameframe.sources.spellings import DATE_ORDERS, DECIMAL_MARKS
from sameframe.sources.text import ENCODING, check_decoded, check_encoding
from sameframe.sources.youtube_items import THUMBNAILS

Found = Mapping[str, Sequence[int]]  # each field's column; several, if the header repeats a name


class Row(NamedTuple):
    """One row of a table, and where it came from."""

    place: str  # such as "videos.csv, line 4"
    cells: dict[str, Any]  # by field, without those that are empty
    separator: str = ""  # of a text file


class Layout(Protocol):
    """What a reader needs to know of the table that is wanted."""

    def find(self, header: Sequence[str]) -> Found | None:
        """None if these names are not that table's header."""

    def advice(self, header: Sequence[str]) -> str:
        """For a file without one. `header` is the likeliest line, if any."""


@dataclass(frozen=True, eq=False)
class Columns:
    """A layout by names, in which letter case, spaces and punctuation do not count."""

    names: Mapping[str, Sequence[str]]  # each field's other names, best first
    needed: Sequence[Sequence[str]]  # a header has at least one field of each group
    given: Mapping[str, str] = field(default_factory=dict)  # the user's choices; "" for none

    def find(self, header: Sequence[str]) -> Found | None:
        found = self.among(header)
        return None if self._lacking(found) else found

    def among(self, header: Sequence[str]) -> Found:
        """The fields that these names hold, be they enough or not."""
        places: dict[str, list[int]] = {}
        for place, name in enumerate(header):
            places.setdefault(bare(name), []).append(place)
        chosen = {ours: bare(theirs) for ours, theirs in self.given.items() if theirs}
        free = places.keys() - {name for ours, name in chosen.items() if ours in self.names}
        for ours, others in self.names.items():
            if ours not in self.given:
                chosen[ours] = next((n for n in map(bare, (ours, *others)) if n in free), "")
        return {ours: places[name] for ours, name in chosen.items() if name and name in places}

    def advice(self, header: Sequence[str]) -> str:
        lacking = ", and ".join(self._lacking(self.among(header)))
        return f"it needs a column for {lacking}; name it so, or give --column FIELD=COLUMN"

    def _lacking(self, found: Found) -> list[str]:
        named = [f"{f} named {n!r}" for f, n in self.given.items() if n and f not in found]
        return named or [" or ".join(group) for group in self.needed if not found.keys() & group]


def bare(name: str) -> str:
    """The same for `Video ID`, `videoId` and `video_id`."""
    return "".join(filter(str.isalnum, normalize("NFKC", name).casefold())) or name.strip()


def picked(found: Found, values: Sequence[object]) -> dict[str, Any]:
    """A row's values by field. A row may end early."""
    cells: dict[str, Any] = {}
    for name, places in found.items():
        for place in places:
            if place >= len(values) or (value := values[place]) is None or value == "":
                continue
            if isinstance(value, str) and not value.isascii():
                check_decoded(f"`{name}`", value)
            if cells.setdefault(name, value) is not value and cells[name] != value:
                raise InputError(f"`{name}` is given twice, with different values")
    return cells


Read = Upload | Chart | InputError  # a bad line is reported, and the rest go on

METADATA = "metadata."  # before a name, it passes that column through
TRENDING_DATE = "trending_date"  # apart from `seen_at`, since Kaggle's tables write it yy.dd.mm
# Best first. Those with dots are the API's, as pandas flattens them. A bare `url` or `link` is
# left out: it is more often a page than a file.
NAMES = {
    "video_id": "yt_video_id youtube_id yt_id id.videoId id",
    "thumbnail_url": "thumbnail_link thumbnail thumbnail_path thumbnail_file thumb_url thumb "
    "image_url image_path image cover_url "
    + " ".join(f"snippet.thumbnails.{size}.url" for size in THUMBNAILS),
    "video_url": "video_path video_file",
    "title": "video_title snippet.title",
    "channel_id": "snippet.channelId uploader_id channel_title channel_name channel uploader",
    "region": "region_code country_code country",
    "language": "lang default_audio_language default_language snippet.defaultAudioLanguage",
    "duration_s": "duration_seconds duration_secs duration_sec length_seconds duration "
    "video_duration contentDetails.duration",
    "aspect_ratio": "",
    "published_at": "publish_time publish_date published_date published upload_date uploaded_at "
    "snippet.publishedAt",
    "seen_at": "fetched_at snapshot_date",
    TRENDING_DATE: "",
    "rank": "daily_rank",
    "view_count": "views video_views statistics.viewCount",
    "metadata": "",
}
NEEDED = ["video_id"], ["thumbnail_url", "video_url"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Reading:
    """The user's choices of how to read a table or a text file."""

    columns: Mapping[str, str] = field(default_factory=dict)  # our field, and their column
    query: str | None = None
    encoding: str = ENCODING
    date_order: str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        check_encoding(self.encoding)
        fields = Upload.__struct_fields__
        for name in self.columns:
            if name not in fields and not name.startswith(METADATA):
                raise InputError(f"an upload has no field {name!r}; {did_you_mean(name, fields)}")
        if self.date_order not in (None, *DATE_ORDERS):
            raise InputError(f"the date order is one of {', '.join(DATE_ORDERS)}")
        if self.decimal not in (None, *DECIMAL_MARKS):
            raise InputError("the decimal mark is a point or a comma")

    @cached_property
    def layout(self) -> Columns:
        names = {name: others.split() for name, others in NAMES.items()}
        if "seen_at" in self.columns:
            del names[TRENDING_DATE]
        return Columns(names, NEEDED, self.columns)
