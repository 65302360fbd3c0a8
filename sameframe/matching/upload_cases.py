"""The cases that an upload adds to the history. Seeing a video again as it was adds none."""

from collections.abc import Sequence

from msgspec.structs import replace

from sameframe.matching.descriptions import Description
from sameframe.schemas.cases import Seen
from sameframe.schemas.evidence import Evidence, Hint
from sameframe.schemas.fingerprint import Hashes
from sameframe.schemas.ledger import Content, Uploaded
from sameframe.schemas.video import Facts, Video


def needs_history(seq: int, event: Uploaded, before: Video, description: Description) -> bool:
    """Whether `upload_cases` must have the video's earlier cases."""
    if not (before.since or before.placeholders):
        return False
    content = event.content
    returns = content and content.seq < seq and _changes(content, before, description)
    return bool(returns) or _guards(before.facts) != _guards(description.video.facts)


def upload_cases(
    seq: int,
    event: Uploaded,
    before: Video,
    description: Description,
    found: tuple[Evidence, tuple[Hint, ...]],
    history: Sequence[Seen],
) -> list[Seen]:
    """`found` is the search's result, if the content is new. Otherwise what was measured for that
    content holds. The first case is that of the content, if it has one.
    """
    guards, content = _guards(description.video.facts), event.content
    at, video_id = description.sighting.seen_at, event.upload.video_id
    blank = Seen(seq, at, video_id, *guards, None, None, Evidence())

    def like(earlier: Seen) -> Seen:
        measured = {"evidence": earlier.evidence, "hints": earlier.hints}
        return replace(blank, digest=earlier.digest, footage=earlier.footage, **measured)

    cases = []
    if content and content.seq == seq:
        case = replace(blank, digest=content.picture, footage=content.footage)
        case = replace(case, evidence=found[0], hints=found[1])
        if not description.shows_content:
            cases.append(replace(case, ignored="late"))
        else:
            replaces = not event.overwrites and _shows_something_else(content, before)
            return [replace(case, replaces=replaces)]
    elif content and _changes(content, before, description):
        if same := [c for c in history if c.digests == (content.picture, content.footage)]:
            # To go back to a thumbnail that it was once judged on is no sign of a placeholder.
            new = all(case.ignored for case in same) and _shows_something_else(content, before)
            return [replace(like(same[-1]), replaces=new)]
    elif event.old:
        return [replace(blank, old=True, hints=event.old.hints)]
    if not before.seen_at or guards != _guards(before.facts):
        shown = [c for c in history if c.digests == (before.digest, None) and not c.ignored]
        cases.append(like(shown[-1]) if shown and before.digest else blank)
    return cases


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


def _guards(facts: Facts) -> tuple[str | None, float | None, float | None]:
    return facts.channel_id, facts.duration_s, facts.aspect_ratio
