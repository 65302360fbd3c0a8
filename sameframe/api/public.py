"""The public names. Everything else may change in any release."""

from sameframe.api.compare import compare_async
from sameframe.api.library import AsyncLibrary
from sameframe.api.sync import Library, compare
from sameframe.schemas.chart import Chart
from sameframe.schemas.errors import InputError, LibraryError, MediaError, SameframeError
from sameframe.schemas.evidence import Distances, Segment
from sameframe.schemas.policy import Policy
from sameframe.schemas.reports import Channel, LibraryStatus, PolicyRecord, ReplayReport
from sameframe.schemas.upload import Upload
from sameframe.schemas.verdict import Match, Verdict
from sameframe.sources.files import read_uploads
from sameframe.tuning.records import Tuning

__all__ = [
    "AsyncLibrary",
    "Channel",
    "Chart",
    "Distances",
    "InputError",
    "Library",
    "LibraryError",
    "LibraryStatus",
    "Match",
    "MediaError",
    "Policy",
    "PolicyRecord",
    "ReplayReport",
    "SameframeError",
    "Segment",
    "Tuning",
    "Upload",
    "Verdict",
    "compare",
    "compare_async",
    "read_uploads",
]
