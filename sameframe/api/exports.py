"""The public names. Everything else may change in any release."""

from sameframe.api.library import AsyncLibrary
from sameframe.api.pictures import compare_async
from sameframe.api.sync import Library, compare
from sameframe.media.limits import FetchLimits
from sameframe.schemas.errors import InputError, LibraryError, MediaError, SameframeError
from sameframe.schemas.evidence import Distances
from sameframe.schemas.status import LibraryStatus
from sameframe.schemas.upload import Upload
from sameframe.schemas.verdict import Match, Verdict

__all__ = [
    "AsyncLibrary",
    "Distances",
    "FetchLimits",
    "InputError",
    "Library",
    "LibraryError",
    "LibraryStatus",
    "Match",
    "MediaError",
    "SameframeError",
    "Upload",
    "Verdict",
    "compare",
    "compare_async",
]
