"""What a video's uploads say of it, merged so that the order of their arrival does not matter."""

from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from sameframe.schemas.ledger import Entry, Uploaded
from sameframe.schemas.received import moment_of, nanoseconds
from sameframe.schemas.video import Facts, Recency, Sighting, Video

# A `seen_at` later than this after its arrival is a wrong clock's, and must not overrule all until
# then. It allows for any time zone that was left off.
AHEAD_NS = 86_400 * 10**9


class Description(NamedTuple):
    """A video, once one more upload is taken in."""

    video: Video  # its content and verdict are as they were
    sighting: Sighting
    shows_content: bool  # no newer upload's files were read


def describe(video: Video, entry: Entry, event: Uploaded) -> Description:
    """Each field is that of the newest upload that gave it."""
    upload, recency = event.upload, _recency(entry, event)
    latest = video.latest or (video.seen_at and (nanoseconds(video.seen_at), 0)) or recency
    held = {name: getattr(video.facts, name) or None for name in Facts.__struct_fields__}
    given = {name: getattr(upload, name) or None for name in held}
    held |= {"metadata": video.verdict.metadata, "content": video.digest or video.footage}
    given |= {"metadata": upload.metadata, "content": event.content}
    times = {name: video.earlier.get(name, latest) for name, v in held.items() if v is not None}
    won = {n: v for n, v in given.items() if v is not None and recency >= times.get(n, recency)}
    times |= dict.fromkeys(won, recency)

    latest, seen_at = max(latest, recency), seen_time(entry, event)
    shows_content, metadata = bool(won.pop("content", None)), won.pop("metadata", held["metadata"])
    video = replace(
        video,
        verdict=replace(video.verdict, metadata=metadata),
        facts=replace(video.facts, **won),
        seen_at=max(seen_at, video.seen_at or seen_at),
        latest=latest,
        earlier={name: time for name, time in times.items() if time < latest},
    )
    resent = upload.seen_at and event.received > event.first_received
    sighting = Sighting(
        upload.video_id,
        seen_at,
        latest,
        upload.region and upload.region.upper(),
        upload.rank,
        upload.view_count,
        moment_of(event.received) if resent else None,
    )
    return Description(video, sighting, shows_content or event.overwrites)


def seen_time(entry: Entry, event: Uploaded) -> datetime:
    return event.upload.seen_at or (moment_of(event.received) if event.received else entry.at)


def _recency(entry: Entry, event: Uploaded) -> Recency:
    """One that gives its time is no newer for being sent again."""
    received = event.received or nanoseconds(entry.at)
    if not (seen_at := event.upload.seen_at):
        return received, event.received
    seen = max(0, nanoseconds(seen_at))
    return received if seen > received + AHEAD_NS else seen, event.first_received
