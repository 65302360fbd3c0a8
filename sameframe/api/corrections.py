"""One correction by an operator, with the corrections that would undo it."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from sameframe.api.service import Service
from sameframe.matching.decide.clusters import root
from sameframe.schemas.errors import InputError
from sameframe.schemas.upload import Id
from sameframe.schemas.verdict import Verdict
from sameframe.schemas.video import Video


class Correction(Struct, frozen=True, forbid_unknown_fields=True):
    """What an operator says of a video, or of two."""

    action: Literal["same", "different", "original", "forget"]
    video_id: Id
    other: Id | None = None


class Corrected(Struct, frozen=True):
    """The verdicts that a correction revised, and how to take it back."""

    verdicts: list[Verdict]
    undo: list[Correction]  # to send in turn


async def corrected(
    service: Service, correction: Correction, videos: Mapping[str, Video]
) -> Corrected:
    """`videos` has those that the correction names, as they are before it."""
    library, own_id = service.library, correction.video_id
    own, other = videos[own_id], videos[correction.other or own_id]
    if correction.action == "original":
        return await _promote(service, own, other)
    if correction.action == "same":
        if not correction.other:
            raise InputError("`same` needs `other`: the video that it copies")
        verdicts = await library.duplicate(own_id, correction.other)
    elif correction.action == "different":
        verdicts = await library.not_duplicate(own_id, correction.other)
    else:
        verdicts = await library.forget_corrections(own_id)
    return Corrected(verdicts, _restoring(own, other))


async def _promote(service: Service, own: Video, other: Video) -> Corrected:
    library, own_id, former_id = service.library, own.verdict.video_id, root(other)
    if former_id == own_id:
        return Corrected([], [])
    first = (await service.catalogue.copies(former_id, None, 1)).cards
    videos = await service.videos.get([former_id, *(card.video_id for card in first)])
    former = videos[former_id]
    if root(own) == former_id:
        verdicts = await library.make_original(own_id)
    else:
        verdicts = await library.duplicate(former_id, own_id)
        if own.verdict.duplicate_of:
            verdicts += await library.make_original(own_id)
    # An original with an older copy was itself chosen, and the evidence would not bring it back.
    if any((video.since or 0) < (former.since or 0) for video in videos.values()):
        return Corrected(verdicts, [Correction("original", former_id), *_restoring(own, own)])
    return Corrected(verdicts, _restoring(former, own))


def _restoring(changed: Video, other: Video) -> list[Correction]:
    """Forgets one video's corrections, and says again what people had said before."""
    own_id = changed.verdict.video_id
    pins = {video.verdict.video_id: video.pinned for video in (changed, other) if video.pinned}
    return [
        Correction("forget", own_id),
        *(Correction("different", own_id, apart) for apart in changed.apart),
        *(Correction("same", video_id, pinned) for video_id, pinned in pins.items()),
    ]
