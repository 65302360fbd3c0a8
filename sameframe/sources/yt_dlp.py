"""What yt-dlp says of a video, as an upload."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sameframe.schemas.errors import InputError
from sameframe.schemas.upload import Upload, upload_from

INFO = ".info.json"
# A download under way, and the separate streams that it is merged from.
UNFINISHED = re.compile(r"(\.f(\d|hls|dash|http)[\w-]*|\.temp)?\.\w+(\.part(-Frag\d+)?|\.ytdl)*$")
# These serve any site, and take a video's id from the last part of its address, such as `video`.
# Each is here by its name, and by its key where that differs.
GENERIC_EXTRACTORS = "generic", "html5", "html5mediaembed", "rtmp"


def is_info(value: Mapping[str, Any]) -> bool:
    marks = "extractor", "extractor_key", "ie_key", "_type", "webpage_url"
    return "id" in value and any(mark in value for mark in marks)


def is_playlist(value: Mapping[str, Any]) -> bool:
    return value.get("_type") in ("playlist", "multi_video")


def upload_from_info(
    info: Mapping[str, Any], video: Path | None = None, thumbnail: Path | None = None
) -> Upload:
    """The saved files come first. The video's own address expires in hours, and is not used."""
    if info.get("vcodec") == "none":  # only the sound was saved
        video = None
    width, height = info.get("width"), info.get("height")
    # With the video at hand, nothing needs fetching.
    picture = thumbnail or (None if video else _thumbnail_address(info))
    if not (video or picture):
        raise InputError("it names no thumbnail, and no video or picture is saved beside it")
    return upload_from(
        {
            "video_id": _video_id(info),
            "video_url": video,
            "thumbnail_url": picture,
            "title": info.get("title"),
            "channel_id": info.get("channel_id") or info.get("uploader_id"),
            "language": info.get("language"),
            "duration_s": info.get("duration") or None,
            "aspect_ratio": f"{width}:{height}" if width and height else None,
            "published_at": info.get("timestamp") or info.get("upload_date"),
            "view_count": info.get("view_count"),
        }
    )


def _video_id(info: Mapping[str, Any]) -> object:
    """Ids are published, and an address may hold a credential, so only its digest is added."""
    extractor = str(info.get("extractor") or info.get("extractor_key") or info.get("ie_key"))
    page = info.get("webpage_url") or info.get("url")
    if not (page and extractor.lower() in GENERIC_EXTRACTORS):
        return info.get("id")
    page = str(page).partition("#")[0]
    place = f"{page} {info.get('id')}"
    if extractor == "generic" and info.get("playlist_index") and not info.get("direct"):
        place += f" {info.get('url') or info['playlist_index']}"  # one page's videos can share one
    digest = hashlib.blake2b(place.encode(errors="replace"), digest_size=8).hexdigest()
    # Its own id will not serve as the name, since that can have a part of the query in it.
    name = Path(page.partition("?")[0].rpartition("@")[2]).stem
    return f"{name:.100}-{digest}"


def thumbnail_ids(info: Mapping[str, Any]) -> list[str]:
    """The best first. `--write-all-thumbnails` saves each as `Name.ID.jpg`."""
    ids = (str(each["id"]) for each in _thumbnails(info) if "id" in each)
    return [each for each in ids if not re.search(r"[/\\]", each)]


def _thumbnails(info: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The best first. Its own list runs from worst to best."""
    listed = info["thumbnails"] if isinstance(info.get("thumbnails"), list) else []
    return [each for each in reversed(listed) if isinstance(each, dict)]


def _thumbnail_address(info: Mapping[str, Any]) -> str | None:
    """The list has guesses; `thumbnail` is the one that it chose."""
    others = (each.get("url") for each in _thumbnails(info))
    addresses = map(str, (info.get("thumbnail"), *others))
    return next((each for each in addresses if each.startswith(("https://", "http://"))), None)
