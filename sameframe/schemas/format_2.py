"""The records of format 2 that differ from today's. Folders and topics may still hold them.

Format 2 recorded sentences and no causes. This is the only module that reads a cause out of a
sentence, and its patterns are format 2's wording: they do not follow later changes to it.
"""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace

from sameframe.schemas.causes import FailureCause, MatchCause, VerdictCause
from sameframe.schemas.credentials import public_metadata
from sameframe.schemas.history import Observation, ends_content
from sameframe.schemas.ledger import Event, Failed, Fingerprinted
from sameframe.schemas.messages import Outcomes
from sameframe.schemas.policy import Policy
from sameframe.schemas.upload import with_public_metadata
from sameframe.schemas.verdict import Match, Verdict
from sameframe.schemas.video import Outcome, Sighting, Video

_Cause = TypeVar("_Cause")

# Each pattern is matched at the start of a phrase, and the first that fits gives the cause.
_MATCHES: dict[str, MatchCause] = {
    "the same file": "same_file",
    "the same picture": "same_picture",
    "the same footage": "same_footage",
    "the picture holds too little": "too_little_detail",
    "only part of the picture": "partial_picture",
    "the colours differ": "colours_differ",
    "a number, some words or a face": "content_swapped",
    "too much of the picture": "heavily_changed",
    "it is framed anew": "reframed_and_overlaid",
    "only part is shared": "changed_fragment",
    "the pictures differ in their details": "details_differ",
    "it is not a near-exact copy": "not_exact",
    "the running times differ": "durations_differ",
    "the videos have different shapes": "shapes_differ",
    "one channel changed": "channel_artwork_changed",
    "one channel uses": "channel_artwork_reused",
    "it is one frame": "still_frame",
    "it is a clip": "clip",
    "it holds that video": "compilation",
    "they share only part": "partial_footage",
    "each has": "contested_footage",
    "some of the frames": "frames_unaligned",
    "the scene is the same": "action_differs",
    "the thumbnail is on other footage": "other_footage",
    r"\w+ is kept apart here": "edit_kept_apart",
    "a person kept them apart": "kept_apart",
    "the imported table calls": "imported_copy",
    "an imported hash": "imported_hash",
    "that one has since been replaced": "thumbnail_replaced",
}
_FAILURES: dict[str, FailureCause] = {
    "it could not be read$": "unreadable",
    r"\S+ answered HTTP (404|410)|the imported table names no": "not_found",
    r"\S+ answered HTTP (401|403|451)": "access_denied",
    r"\S+ answered HTTP (408|425|429|500|502|503|504)": "unavailable",
    r"\S+ answered HTTP|\S+ redirected more|no trusted connection": "bad_response",
    "cannot read .*: (No such file|Not a directory|The system cannot find)": "not_found",
    "cannot read .*: (Permission denied|Operation not permitted|Access is denied)": "access_denied",
    "cannot read .*: (File name too long|Too many levels|embedded null)": "invalid_address",
    r"\S+ is a private or local address|.* --media-root$": "refused_address",
    ".* is not a (valid host|valid http or https URL|regular file)$": "invalid_address",
    r"cannot connect to|\S+ has stopped answering|the answer from \S+ was cut": "unavailable",
    r"the answer from \S+ has": "bad_response",
    r"the request to \S+ timed out": "timeout",
    "the (file is larger|answer unpacks|video is longer|animation's frames)": "too_large",
    "(the picture|a frame) has more than": "too_large",
    "the (file|picture|video)": "undecodable",
    "the decoder|there is not enough memory|it could not be fingerprinted": "internal_error",
    "an internal error|cannot keep the download|cannot read": "internal_error",
}
# These end the sentence of a `related` verdict, where none of its matches' phrases does.
_ENDINGS: dict[str, VerdictCause] = {
    "likeness does not chain.": "copy_of_a_copy",
    "that one came later.": "came_first",
    "already hidden behind this one.": "has_copies",
    "its channel is never hidden.": "never_hidden",
    "it fits more than one original.": "ambiguous_colour",
    "has other colours.": "cluster_colours_differ",
    "has another running time.": "cluster_durations_differ",
    "the thumbnail is on other footage.": "other_footage",
}
_STATUSES: dict[str, VerdictCause] = {
    "unique": "first_of_its_kind",
    "blocked": "takedown",
    "removed": "removed",
}


class _Sighting(Struct):
    video_id: str
    region: str
    seen_at: datetime
    rank: int | None
    view_count: int | None


class _Outcome(Outcome, frozen=True):
    sighting: _Sighting | None = None  # type: ignore[assignment]


class OldOutcomes(Struct):
    """A message on the outcomes topic, as format 2 wrote it."""

    outcomes: list[_Outcome]
    policy: Policy

    def upgraded(self) -> Outcomes:
        return Outcomes([*map(_upgraded_outcome, self.outcomes)], self.policy)


def upgraded_event(event: Event) -> Event:
    if isinstance(event, Failed | Fingerprinted):
        event = replace(event, upload=with_public_metadata(event.upload))
    if isinstance(event, Failed):
        return replace(event, code=_first(_FAILURES, event.cause) or "unknown")
    if not isinstance(event, Fingerprinted):
        return event
    video_id, addresses = (
        event.upload.video_id,
        (event.upload.thumbnail_url, event.upload.video_url),
    )
    return replace(event, own_path=video_id in addresses and "://" not in video_id)


def upgraded_verdict(verdict: Verdict) -> Verdict:
    """With the causes that its sentences stand for, and no credential in its metadata."""
    verdict = replace(verdict, matches=tuple(map(_upgraded_match, verdict.matches)))
    metadata = public_metadata(verdict.metadata)
    return replace(verdict, cause=_verdict_cause(verdict), metadata=metadata)


def failure_of(verdict: Verdict) -> str | None:
    """What `Video.failure` holds for this verdict."""
    if verdict.status != "failed":
        return None
    return verdict.reason.removeprefix("Not judged: ").removesuffix(".")


def _upgraded_match(match: Match) -> Match:
    return replace(match, cause=_first(_MATCHES, match.reason) or "unknown")


def _verdict_cause(verdict: Verdict) -> VerdictCause:
    if failure := failure_of(verdict):
        return _first(_FAILURES, failure) or "unknown"
    if verdict.status in _STATUSES:
        return _STATUSES[verdict.status]
    if verdict.reason.startswith("A person put it behind "):
        return "correction"
    endings = {f" {match.reason}.": match.cause for match in verdict.matches} | _ENDINGS
    return next(
        (cause for end, cause in endings.items() if verdict.reason.endswith(end)), "unknown"
    )


def _first(patterns: Mapping[str, _Cause], phrase: str) -> _Cause | None:
    fitting = (cause for pattern, cause in patterns.items() if re.match(pattern, phrase, re.DOTALL))
    return next(fitting, None)


def _upgraded_video(video: Video) -> Video:
    return replace(
        video, verdict=upgraded_verdict(video.verdict), failure=failure_of(video.verdict)
    )


def _upgraded_outcome(old: _Outcome) -> Outcome:
    """Nothing was searched for again then, after a removal or a change of picture."""
    outdated = (
        s for s in old.steps if ends_content(s) or (isinstance(s, Observation) and s.replaces)
    )
    sighting = Sighting(**asdict(old.sighting), latest=None) if old.sighting else None
    return replace(
        Outcome(**asdict(old)),
        videos=tuple(map(_upgraded_video, old.videos)),
        verdicts=tuple(map(upgraded_verdict, old.verdicts)),
        sighting=sighting,
        outdated=tuple(step.video_id for step in outdated),
    )
