"""The records of format 2 that differ from today's. Folders and topics may still hold them."""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import asdict, replace

from sameframe.schemas.history import Observation, ends_content
from sameframe.schemas.ledger import Event, Fingerprinted
from sameframe.schemas.messages import Outcomes
from sameframe.schemas.policy import Policy
from sameframe.schemas.video import Outcome, Sighting


class _Sighting(Struct):
    video_id: str
    region: str
    seen_at: datetime
    rank: int | None
    view_count: int | None


class _Outcome(Outcome, frozen=True):
    sighting: _Sighting | None = None  # type: ignore[assignment]


class OldOutcomes(Struct):
    outcomes: list[_Outcome]
    policy: Policy

    def upgraded(self) -> Outcomes:
        return Outcomes([*map(_upgraded_outcome, self.outcomes)], self.policy)


def upgraded_event(event: Event) -> Event:
    if not isinstance(event, Fingerprinted):
        return event
    video_id, addresses = (
        event.upload.video_id,
        (event.upload.thumbnail_url, event.upload.video_url),
    )
    return replace(event, own_path=video_id in addresses and "://" not in video_id)


def _upgraded_outcome(old: _Outcome) -> Outcome:
    """Nothing was searched for again then, after a removal or a change of picture."""
    outdated = (
        c for c in old.steps if ends_content(c) or (isinstance(c, Observation) and c.replaces)
    )
    sighting = Sighting(**asdict(old.sighting), latest=None) if old.sighting else None
    outcome = Outcome(**asdict(old))
    return replace(outcome, sighting=sighting, outdated=tuple(step.video_id for step in outdated))
