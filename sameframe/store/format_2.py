"""Bring the records of a format 2 folder into today's tables, once its schema is up to date.

Its events go through the same admission as those of a format 2 ledger topic, which lasts for ever.
"""

import msgspec

from sameframe.schemas.feed import withheld
from sameframe.schemas.format_2 import failure_of, upgraded_event, upgraded_verdict
from sameframe.schemas.ledger import Event
from sameframe.schemas.verdict import Verdict
from sameframe.store.admission import Numbered, admit
from sameframe.store.database import Transaction
from sameframe.store.errors import Stored
from sameframe.store.ledger_rows import TIME

BATCH = 200  # entries; each may be a video
PAGE = 5000

_event = Stored(msgspec.msgpack.Decoder[Event](Event).decode)
_verdict = Stored(msgspec.json.Decoder(Verdict).decode)


async def import_format_2(transaction: Transaction) -> None:
    await _admit_events(transaction)
    await _mark_withheld_addresses(transaction)
    await _add_causes(transaction)


async def _admit_events(transaction: Transaction) -> None:
    query = "SELECT seq, at, key, event FROM format_2_ledger ORDER BY seq LIMIT ?"
    while rows := await transaction.run(query, BATCH):
        # First, so that the new rows take the pages of the old, and the file does not double.
        await transaction.run("DELETE FROM format_2_ledger WHERE seq <= ?", rows[-1][0])
        await admit(
            transaction,
            [
                Numbered(TIME.decode(at), upgraded_event(_event.decode(event)), key)
                for _, at, key, event in rows
            ],
        )
    await transaction.run("DROP TABLE format_2_ledger")


async def _mark_withheld_addresses(transaction: Transaction) -> None:
    query = "SELECT rowid, thumbnail_url, video_url FROM videos WHERE rowid > ? ORDER BY 1 LIMIT ?"
    last = 0
    while rows := await transaction.run(query, last, PAGE):
        last, marked = (
            rows[-1][0],
            ((row, *withheld(*addresses)) for row, *addresses in rows),
        )
        await transaction.insert(
            """UPDATE videos SET thumbnail_withheld = column2, video_withheld = column3
            FROM (VALUES {}) WHERE videos.rowid = column1""",
            [each for each in marked if each[1:] != (None, None)],
        )


async def _add_causes(transaction: Transaction) -> None:
    """Every stored verdict is rewritten in its place, under the revision that it has."""
    query = "SELECT position, verdict FROM verdicts WHERE position > ? ORDER BY 1 LIMIT ?"
    last = 0
    while rows := await transaction.run(query, last, PAGE):
        last = rows[-1][0]
        verdicts = {position: upgraded_verdict(_verdict.decode(text)) for position, text in rows}
        await transaction.insert(
            "UPDATE verdicts SET verdict = column2 FROM (VALUES {}) WHERE position = column1",
            [(position, msgspec.json.encode(v).decode()) for position, v in verdicts.items()],
        )
        await transaction.insert(
            """UPDATE videos SET failure = column3 FROM (VALUES {})
            WHERE video_id = column1 AND revision = column2""",
            [(v.video_id, v.revision, text) for v in verdicts.values() if (text := failure_of(v))],
        )
