"""What an upload changes: the video's description, and the steps that it adds to the history.

The order in which a video's uploads arrive does not matter, and seeing it again adds no step.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from sameframe.matching.decide.titles import numbering
from sameframe.schemas.evidence import Evidence, HashMatch
from sameframe.schemas.fingerprint import Hashes
from sameframe.schemas.history import Observation
from sameframe.schemas.ledger import Content, Entry, Uploaded
from sameframe.schemas.received import moment_of, nanoseconds
from sameframe.schemas.video import Facts, Recency, Sighting, Video

# A `seen_at` later than this after its arrival is a wrong clock's, and must not overrule all until
# then. It allows for any time zone that was left off. Chosen by judgement, not measured.
# `test_a_clock_that_is_years_ahead_does_not_freeze_a_video` depends on it.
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


def needs_history(seq: int, event: Uploaded, before: Video, description: Description) -> bool:
    """Whether `upload_steps` must have the video's earlier steps."""
    if not (before.since or before.placeholders):
        return False
    content = event.content
    returns = content and content.seq < seq and _changes(content, before, description)
    return bool(returns) or _guards_change(before, description)


def upload_steps(
    seq: int,
    event: Uploaded,
    before: Video,
    description: Description,
    found: tuple[Evidence, tuple[HashMatch, ...]],
    history: Sequence[Observation],
) -> list[Observation]:
    """`found` is the search's result, if the content is new. Otherwise what was measured for that
    content holds. The first step is that of the content, if it has one.
    """
    guards, content = _guards(description.video.facts), event.content
    at, video_id = description.sighting.seen_at, event.upload.video_id
    blank = Observation(seq, at, video_id, *guards, None, None, Evidence())
    blank = replace(blank, numbering=numbering(description.video.facts))

    def like(earlier: Observation) -> Observation:
        measured = {"evidence": earlier.evidence, "hash_matches": earlier.hash_matches}
        return replace(blank, digest=earlier.digest, footage=earlier.footage, **measured)

    steps = []
    if content and content.seq == seq:
        step = replace(blank, digest=content.picture, footage=content.footage)
        step = replace(step, evidence=found[0], hash_matches=found[1])
        if not description.shows_content:
            steps.append(replace(step, ignored="late"))
        else:
            replaces = not event.overwrites and _shows_something_else(content, before)
            renews = step.digests == (before.digest, before.footage)
            return [replace(step, replaces=replaces, renews=renews)]
    elif content and _changes(content, before, description):
        if same := [s for s in history if s.digests == (content.picture, content.footage)]:
            # To go back to a thumbnail that it was once judged on is no sign of a placeholder.
            new = all(step.ignored for step in same) and _shows_something_else(content, before)
            return [replace(like(same[-1]), replaces=new)]
    elif event.old:
        return [replace(blank, old=True, hash_matches=event.old.hash_matches)]
    if not before.seen_at or _guards_change(before, description):
        shown = [s for s in history if s.digests == (before.digest, None) and not s.ignored]
        steps.append(like(shown[-1]) if shown and before.digest else blank)
    return steps


def _changes(content: Content, before: Video, description: Description) -> bool:
    if not description.shows_content or content.seq in before.placeholders:
        return False
    parts = (content.picture, before.digest), (content.footage, before.footage)
    return any(given and given != held for given, held in parts)


def _shows_something_else(content: Content, before: Video) -> bool:
    if before.footage:
        return bool(content.footage and content.footage != before.footage)
    if not (before.digest and content.hashes):  # an imported hash is not a picture
        return False
    return not content.hashes.is_near(Hashes(before.phash, before.dhash))


def _guards_change(before: Video, description: Description) -> bool:
    facts = description.video.facts
    return _guards(before.facts) != _guards(facts) or before.numbering != numbering(facts)


def _guards(facts: Facts) -> tuple[str | None, float | None, float | None]:
    return facts.channel_id, facts.duration_s, facts.aspect_ratio
