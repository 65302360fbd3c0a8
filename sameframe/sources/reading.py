"""What a user may say about how their files are to be read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from sameframe.schemas.chart import Chart
from sameframe.schemas.errors import InputError, did_you_mean
from sameframe.schemas.upload import Upload
from sameframe.sources.columns import Columns
from sameframe.sources.spellings import DATE_ORDERS, DECIMAL_MARKS
from sameframe.sources.text import ENCODING, check_encoding
from sameframe.sources.youtube_items import THUMBNAILS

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
