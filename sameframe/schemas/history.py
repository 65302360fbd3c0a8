"""All that the decision reads of the ledger. Replaying these gives every verdict again.

They hold no title, address or picture. An upload that changes no measurement has no step.
"""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from sameframe.schemas.evidence import Evidence, HashMatch
from sameframe.schemas.ledger import Action


class Observation(Struct, frozen=True, array_like=True, tag=0, gc=False):
    """An upload. With neither digest, it could not be read."""

    seq: int
    at: datetime  # when it was seen
    video_id: str
    channel_id: str | None
    duration_s: float | None
    aspect_ratio: float | None
    digest: bytes | None
    footage: bytes | None
    evidence: Evidence
    replaces: bool = False  # the video showed something else before
    old: bool = False  # it could not be read, and an imported table speaks for it
    hash_matches: tuple[HashMatch, ...] = ()
    # Why the video is not judged on this content. Copies of a "late" one are still caught.
    ignored: Literal["late", "placeholder"] | None = None
    suspect: bool = False  # its content may prove to be a placeholder, and so hides nothing
    numbering: bytes | None = None  # of the video's title then
    renews: bool = False  # it brings the closer pictures of what format 2 had stored

    @property
    def digests(self) -> tuple[bytes | None, bytes | None]:
        return self.digest, self.footage


class OperatorAction(Struct, frozen=True, array_like=True, tag=1, gc=False):
    """What a person did to one video."""

    seq: int
    at: datetime
    video_id: str
    action: Action
    other: str | None
    inherited: bool = False  # it was said of a video that has been removed
    channel_id: str | None = None  # whose flag is cleared


HistoryStep = Observation | OperatorAction


def others(step: HistoryStep) -> set[str]:
    """The videos that a step ties its own to."""
    if isinstance(step, Observation):
        return {other.video_id for other in step.evidence.candidates + step.hash_matches}
    # A lone takedown ties a video to itself, so that a replay does not pass over it.
    return set() if ends_content(step) else {step.other or step.video_id}


def ends_content(step: HistoryStep) -> bool:
    """Whether its video's earlier uploads are struck from the history."""
    return isinstance(step, OperatorAction) and step.action in ("remove", "overwrite")
