"""Take a removed video's title, addresses, metadata and pictures out of the file."""

from collections.abc import Collection

from sameframe.schemas.upload import video_key
from sameframe.store.database import Transaction, among

_NAMED = "IN (SELECT value FROM json_each(?1))"


async def erase_content(transaction: Transaction, seq: int, video_ids: Collection[str]) -> None:
    """What those videos showed before ledger entry `seq`. A fingerprint goes with its last user."""
    videos, before = among(map(video_key, video_ids)), f"video {_NAMED} AND seq < ?2"
    unused = await transaction.run(
        f"""UPDATE fingerprints SET users = users - uses FROM (
            SELECT used, count(*) AS uses FROM (
                SELECT picture AS used FROM contents WHERE {before}
                UNION ALL SELECT footage FROM contents WHERE {before}
            ) GROUP BY 1
        ) WHERE key = used RETURNING id, users""",
        videos,
        seq,
    )
    ids = among(row for row, users in unused if not users)
    await transaction.run(f"DELETE FROM fingerprints WHERE id {_NAMED}", ids)
    await transaction.run(f"DELETE FROM contents WHERE {before}", videos, seq)
    await transaction.run(f"DELETE FROM fetches WHERE video {_NAMED} AND content < ?2", videos, seq)


async def erase_uploads(
    transaction: Transaction, seq: int, video_ids: Collection[str], keeps_keys: bool
) -> None:
    """Their ledger entries before `seq`, which read as blank from then on.

    On Kafka the rows stay, with their keys, since every stage must go on finding the same repeats.
    """
    videos, before = among(map(video_key, video_ids)), f"video {_NAMED} AND seq < ?2"
    await erase_content(transaction, seq, video_ids)
    await transaction.run(
        f"DELETE FROM details WHERE seq IN (SELECT seq FROM ledger WHERE {before})", videos, seq
    )
    blank = "UPDATE ledger SET body = x'', details = NULL, content = NULL"
    await transaction.run(
        f"{blank if keeps_keys else 'DELETE FROM ledger'} WHERE {before}", videos, seq
    )


async def erase_results(transaction: Transaction, seq: int, video_ids: Collection[str]) -> None:
    """Their verdicts before that entry, and where they were seen."""
    named = among(video_ids)
    await transaction.run(f"DELETE FROM verdicts WHERE video_id {_NAMED} AND seq < ?2", named, seq)
    for table in ("sightings", "mentions"):
        await transaction.run(f"DELETE FROM {table} WHERE video_id {_NAMED}", named)
