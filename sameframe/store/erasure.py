"""Take a removed video's title, addresses, metadata and pictures out of the file."""

import msgspec

from sameframe.schemas.ledger import MOST_IDS, Erased
from sameframe.store.database import Transaction, among

_NAMED = "video_id IN (SELECT value FROM json_each(?1))"


async def erase(transaction: Transaction, seq: int, video_ids: list[str], keeps_keys: bool) -> None:
    """What came before ledger entry `seq`. Call before that entry's own cases are recorded.

    The blank entries keep their numbers. They lose their keys, so the upload can be made again;
    but not on Kafka, where every stage must go on finding the same repeats.
    """
    named, blank = among(video_ids), msgspec.msgpack.encode(Erased())
    await transaction.run(
        f"""UPDATE ledger SET key = CASE WHEN ?3 THEN key END, event = ?2
        WHERE seq IN (SELECT id / {MOST_IDS} FROM cases WHERE {_NAMED} AND kind = 'seen')""",
        named,
        blank,
        keeps_keys,
    )
    await transaction.run(f"DELETE FROM verdicts WHERE {_NAMED} AND seq < ?2", named, seq)
    await transaction.run(f"DELETE FROM sightings WHERE {_NAMED}", named)
