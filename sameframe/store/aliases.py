"""The ids that format 2 stored whole, and that are now masked as they come in.

Such a video keeps its id, which consumers know and which picks its shard. The masked one is an
alias.
"""

from collections.abc import Callable, Collection, Iterable, Sequence

from msgspec.structs import replace

from sameframe.schemas.credentials import MASK, public_id
from sameframe.schemas.ledger import Act, Charted, Event, Unchanged, UploadEvent
from sameframe.store.database import Database, Transaction

_ALIASES = "SELECT alias, video_id FROM aliases WHERE alias IN ({})"


async def stored_ids(database: Database, video_ids: Collection[str]) -> dict[str, str]:
    """Those of the ids, whole or masked, that the library holds in the other form."""
    masked = {given: alias for given in video_ids if MASK in (alias := public_id(given))}
    if not masked:
        return {}
    aliases = dict(await database.read_among(_ALIASES, [*masked.values()]))
    stored = {given: aliases.get(alias, alias) for given, alias in masked.items()}
    return {given: video_id for given, video_id in stored.items() if video_id != given}


async def under_stored_ids(transaction: Transaction, events: Sequence[Event]) -> list[Event]:
    """The events with each alias resolved. An id that is still whole gets its alias here."""
    masked = {v: alias for e in events for v in _named(e) if MASK in (alias := public_id(v))}
    if not masked:
        return [*events]
    aliases = dict(await transaction.run_among(_ALIASES, [*masked.values()]))
    resolved = []
    for event in events:  # in turn, so that the size of a batch changes nothing
        for video_id in _named(event):
            if masked.get(video_id, video_id) != video_id:
                aliases.setdefault(masked[video_id], video_id)
        resolved.append(_renamed(event, lambda video_id: aliases.get(video_id, video_id)))
    await transaction.insert("INSERT OR IGNORE INTO aliases VALUES {}", [*aliases.items()])
    return resolved


def _named(event: Event) -> Iterable[str]:
    if isinstance(event, UploadEvent):
        return (event.video_id,)
    if isinstance(event, Act):
        return (*event.video_ids, event.other) if event.other else event.video_ids
    return event.chart.chart if isinstance(event, Charted) else ()


def _renamed(event: Event, stored: Callable[[str], str]) -> Event:
    if isinstance(event, Act):
        other = event.other and stored(event.other)
        return replace(event, video_ids=(*map(stored, event.video_ids),), other=other)
    if isinstance(event, Charted):
        return Charted(replace(event.chart, chart=(*map(stored, event.chart.chart),)))
    if isinstance(event, Unchanged):
        event = replace(event, video_id=stored(event.video_id))
    if isinstance(event, UploadEvent) and not isinstance(upload := event.upload, int):
        return replace(event, upload=replace(upload, video_id=stored(upload.video_id)))
    return event
