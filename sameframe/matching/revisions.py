"""From the board's judgements to stored records, with what the board does not keep."""

from collections.abc import Iterable

from msgspec.structs import replace

from sameframe.matching.board import UNREAD, newcomer
from sameframe.schemas.ledger import Content, Uploaded
from sameframe.schemas.video import Video


def merged(described: Video, judged: Video) -> Video:
    """What the board decides, from one record; and what uploads said, from the other."""
    old, new = described.verdict, judged.verdict
    # The board does not know why a fetch failed.
    unread = new.reason == UNREAD and old.status == "failed" and not described.digest
    return replace(
        judged,
        verdict=replace(
            new,
            revision=old.revision,
            metadata=old.metadata,
            reason=old.reason if unread else new.reason,
        ),
        facts=described.facts,
        phash=described.phash,
        dhash=described.dhash,
        seen_at=described.seen_at,
        latest=described.latest,
        earlier=described.earlier,
    )


def numbered(video: Video, before: Video | None) -> Video:
    """With the next revision, if its verdict has changed at all."""
    revision = before.verdict.revision if before else 0
    verdict = replace(video.verdict, revision=revision)
    if before and verdict == before.verdict:
        return replace(video, verdict=before.verdict)
    return replace(video, verdict=replace(verdict, revision=revision + 1))


def removed(video_id: str, before: Video | None, seq: int) -> Video:
    """Numbered by its ledger entry, which a rebuild knows though the earlier ones are gone."""
    if before and before.verdict.status == "removed":
        return before
    blank, revision = newcomer(video_id), max(seq, before.verdict.revision + 1 if before else 0)
    verdict = replace(blank.verdict, revision=revision, status="removed", reason="Removed.")
    return replace(blank, verdict=verdict)


def with_failure(video: Video, event: Uploaded) -> Video:
    """Where an earlier upload was read, its fingerprint and verdict stand."""
    if not event.cause or video.digest or video.footage or video.placeholders:
        return video
    if event.old:
        video = replace(video, phash=event.old.hashes.phash, dhash=event.old.hashes.dhash)
    if video.verdict.status != "failed":
        return video
    return replace(video, verdict=replace(video.verdict, reason=f"Not judged: {event.cause}."))


def with_hashes(video: Video, contents: Iterable[Content]) -> Video:
    """Those of the thumbnail that it is judged on, which must be among the contents."""
    hashes = next((c.hashes for c in contents if c.picture == video.digest and c.hashes), None)
    return replace(video, phash=hashes and hashes.phash, dhash=hashes and hashes.dhash)
