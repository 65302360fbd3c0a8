"""Templates and errors as responses: pages for people, and JSON for programs."""

import logging
from typing import Any
from urllib.parse import urlencode

from litestar import MediaType, Request, Response
from litestar.exceptions import HTTPException, NotFoundException
from msgspec import Struct

from sameframe.feeds.templating import environment
from sameframe.schemas.credentials import redacted
from sameframe.schemas.errors import BusyError, InputError, MediaError, SameframeError

Page = Response[str]
RETRY_AFTER_S = 5

log = logging.getLogger(__name__)


def page(template: str, *, status: int = 200, **values: object) -> Page:
    text = environment("sameframe.web").get_template(template).render(values)
    headers = {"cache-control": "no-store"}
    return Response(text, status_code=status, media_type=MediaType.HTML, headers=headers)


def link(path: str, **query: object) -> str:
    """Ids may hold anything, slashes too, so they travel in the query."""
    given = {name: value for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(given)}" if given else path


environment("sameframe.web").globals["link"] = link  # for macros, which see no page's values


class Problem(Struct, frozen=True):
    """The body of every error response."""

    error: str


def no_video(video_id: str) -> NotFoundException:
    return NotFoundException(f"there is no video {video_id} in the library")


def answer(request: Request[Any, Any, Any], error: Exception) -> Response[Any]:
    status, cause, headers = 400, str(error), {}
    if isinstance(error, HTTPException):
        status, cause, headers = error.status_code, _explained(request, error), error.headers or {}
    elif isinstance(error, BusyError):
        status, headers = 429, {"retry-after": str(RETRY_AFTER_S)}
    elif not isinstance(error, SameframeError | OSError):
        log.error("%s failed", request.scope["path"], exc_info=error)
        status, cause = 500, "the server failed; its log has the cause"
    elif not isinstance(error, InputError | MediaError):  # the disk or the broker
        log.error("%s", error)
        status = 503
    cause = redacted(cause).encode(errors="replace").decode()
    if "text/html" in request.headers.get("accept", ""):
        return page("problem.html", status=status, cause=cause)
    return Response(Problem(cause), status_code=status, headers=headers)


def _explained(request: Request[Any, Any, Any], error: HTTPException) -> str:
    if error.status_code == 413:
        most = request.route_handler.resolve_request_max_body_size() or 0
        return f"the body may take at most {most:,} bytes"
    if isinstance(error.extra, list):
        return "; ".join(f"`{each.get('key')}`: {each.get('message')}" for each in error.extra)
    return error.detail
