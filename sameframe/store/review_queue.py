"""The review queue: matches that no person has ruled on, most doubtful first."""

from collections.abc import Collection

from sameframe.schemas.video import Video
from sameframe.store.database import Database, Transaction

# Of 1,800 matches among real pictures, none below 0.7 was hidden, and nearly all above 0.8 were.
BORDER = 0.75

_GONE = "('removed', 'blocked')"
_OPEN = f"""review_queue d CROSS JOIN videos other ON other.video_id = d.other_id
    WHERE other.status NOT IN {_GONE}"""


class ReviewQueue:
    """Reads the matches that wait for a person's review, most doubtful first."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def at(self, place: int) -> tuple[str, str] | None:
        """The video at that place in the queue, and the one that it may copy."""
        query = f"SELECT d.video_id, other_id FROM {_OPEN} ORDER BY margin, 1 LIMIT 1 OFFSET ?"
        rows = await self._database.read(query, place)
        return (rows[0][0], rows[0][1]) if rows else None

    async def count(self) -> int:
        # The join would read a page of `videos` for each row, which is far slower.
        query = f"""SELECT count(*) FROM review_queue
            WHERE other_id NOT IN (SELECT video_id FROM videos WHERE status IN {_GONE})"""
        [(count,)] = await self._database.read(query)
        return int(count)


async def queue_for_review(transaction: Transaction, videos: Collection[Video]) -> None:
    # A first verdict has no earlier place in the queue to give up.
    revised = [(v.verdict.video_id,) for v in videos if v.verdict.revision > 1 or v.verdict.matches]
    await transaction.insert("DELETE FROM review_queue WHERE video_id IN (VALUES {})", revised)
    await transaction.insert(
        "INSERT INTO review_queue VALUES {}", [*filter(None, map(_row, videos))]
    )


def _row(video: Video) -> tuple[str, str, float] | None:
    verdict = video.verdict
    if video.pinned or not verdict.matches:
        return None
    match = verdict.matches[0]
    if verdict.status == "duplicate":  # hiding wrongly is the worse fault, so a weak one leads
        return verdict.video_id, match.video_id, match.confidence - BORDER
    if verdict.status == "related" and not any(m.video_id in video.apart for m in verdict.matches):
        return verdict.video_id, match.video_id, abs(match.confidence - BORDER)
    return None
