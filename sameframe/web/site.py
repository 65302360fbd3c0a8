"""What every request is given: the library, the limits on work in hand, and common parameters."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, TypeAlias

from litestar import Request
from litestar.di import NamedDependency
from litestar.params import QueryParameter, SkipValidation

from sameframe.api.service import Service
from sameframe.schemas.errors import BusyError
from sameframe.web.previews import Previews


class Slots:
    """Work beyond the limit is refused, not queued."""

    def __init__(self, most: int, work: str) -> None:
        self._most, self._work, self._taken = most, work, 0

    def check(self) -> None:
        if self._taken >= self._most:
            raise BusyError(f"{self._most} {self._work} already")

    @contextmanager
    def taken(self) -> Iterator[None]:
        self.check()
        self._taken += 1
        try:
            yield
        finally:
            self._taken -= 1


class Site:
    """The server's state, which every request handler is given."""

    def __init__(self, service: Service, previews: Previews, token: str | None) -> None:
        self.service, self.library = service, service.library
        self.previews, self.token = previews, token
        self.closing = asyncio.Event()
        self.files = Slots(8, "files are being read")  # each may take a temporary file
        self.batches = Slots(64, "batches are in hand")  # each may take megabytes of memory
        self.replays = Slots(2, "replays are running")  # each holds all tied videos in memory
        self.followers = Slots(256, "clients are following")


TheSite: TypeAlias = NamedDependency[SkipValidation[Site]]
AnyRequest: TypeAlias = Request[Any, Any, Any]

VideoId = Annotated[str, QueryParameter(min_length=1, max_length=1024)]
Cursor = Annotated[str | None, QueryParameter(description="The `next` of the page before")]
Limit = Annotated[int, QueryParameter(ge=1, le=1000)]
Tolerance = Annotated[float | None, QueryParameter(ge=0, le=50)]
