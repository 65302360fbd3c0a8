"""The codes that say why a verdict has its status, and why a match has its relation.

Programs act on these, and people read the `reason` beside them. A sentence may be reworded in any
release. A code keeps its name and its meaning, though a release may add new ones.
"""

from typing import Literal, NamedTuple

# Why a match is a `duplicate`.
CopyCause = Literal[
    "same_file",  # byte for byte
    "same_picture",
    "same_footage",
]

# Why a match is only `related`.
DoubtCause = Literal[
    # The two pictures, or most pairs of the two videos' frames.
    "too_little_detail",
    "partial_picture",
    "colours_differ",
    "content_swapped",  # a number, some words or a face
    "own_additions",  # each has a caption or a logo that the other lacks
    "graphic_differs",  # two flat graphics, in their colours or their extent
    "heavily_changed",
    "reframed_and_overlaid",
    "changed_fragment",
    "details_differ",
    "not_exact",  # mirrored, turned, tilted or greyed, at a tolerance that allows none of those
    # What the two uploads say of themselves.
    "durations_differ",
    "shapes_differ",
    "titles_numbered",  # they differ only in a number
    "capture_times_differ",
    "channel_artwork_changed",
    "channel_artwork_reused",
    # The two videos' footage.
    "still_frame",
    "clip",
    "compilation",
    "partial_footage",
    "contested_footage",  # each has footage of its own in the same place
    "frames_unaligned",
    "action_differs",
    "other_footage",  # under the same thumbnail
    # The policy, an operator, or an imported table.
    "edit_kept_apart",
    "kept_apart",
    "imported_copy",
    "imported_hash",
    "thumbnail_replaced",
]

# Why a video stays visible, though it has a match that is a `duplicate`.
ClusterCause = Literal[
    "copy_of_a_copy",
    "came_first",
    "has_copies",
    "never_hidden",
    "ambiguous_colour",
    "ambiguous_crop",
    "cluster_colours_differ",
    "cluster_durations_differ",
]

# Why a verdict is `failed`.
FailureCause = Literal[
    "not_found",  # HTTP 404 or 410, or no such file
    "access_denied",  # HTTP 401, 403 or 451, or a file's permissions
    "refused_address",  # by sameframe: a private address, or a file outside the media root
    "invalid_address",
    "unavailable",  # no connection, an answer cut short, or a status that asks for another try
    "timeout",
    "bad_response",  # any other status, an untrusted certificate, or endless redirects or headers
    "too_large",  # in bytes, pixels, frames or hours
    "undecodable",
    "internal_error",  # the decoder crashed or hung, or the machine ran out of something
    "placeholder",
    "not_compared",  # it was read, but a candidate could not be verified
    "unreadable",  # its upload failed, and why is no longer recorded
    "unknown",
]

# "unknown" is also what a record reads as when an earlier release wrote it without a cause.
MatchCause = Literal[CopyCause, DoubtCause, "lookalike", "no_match", "edit_ignored", "unknown"]
VerdictCause = Literal[
    "first_of_its_kind", "correction", "takedown", "removed", MatchCause, ClusterCause, FailureCause
]


class MatchReason(NamedTuple):
    """Why a match has its relation, as a code and as a phrase."""

    cause: MatchCause
    text: str


class VerdictReason(NamedTuple):
    """Why a verdict has its status, as a code and as a phrase."""

    cause: VerdictCause
    text: str
