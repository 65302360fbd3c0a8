"""Who may ask. It stands in front of everything, unknown paths included.

Without a token only loopback is served, and the danger is another site in the operator's browser.
That site can send a request here, which Origin and Sec-Fetch-Site give away; or point its own name
at 127.0.0.1, which Host gives away.

The routes here need no token: a browser's way to show it, and the health check.
"""

import hmac
from urllib.parse import parse_qs, urlsplit

import msgspec
from litestar import Response, get, post
from litestar.connection import ASGIConnection
from litestar.datastructures import Cookie, Headers, State
from litestar.types import ASGIApp, Message, Receive, Scope, Send

from sameframe.media.addresses import is_loopback
from sameframe.schemas.errors import InputError
from sameframe.web.responses import Page, Problem, page
from sameframe.web.site import AnyRequest, TheSite

COOKIE = "sameframe"
SHORTEST_TOKEN = 16
OPEN_PATHS = ("/sign-in", "/health", "/static/")
SAFETY = {
    "content-security-policy": "default-src 'self'; img-src 'self' blob:; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


def check_exposure(host: str, token: str | None) -> None:
    if token is None and not is_loopback(host):
        raise InputError(
            f"other machines could reach {host or 'every address'}, so it needs a token: set "
            "SAMEFRAME_TOKEN to a secret of yours, or give --token random"
        )
    if token is not None and not (
        len(token) >= SHORTEST_TOKEN and all("!" <= letter <= "~" for letter in token)
    ):
        raise InputError(f"a token is {SHORTEST_TOKEN} or more ASCII characters, without spaces")


def same_secret(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def session(token: str) -> str:
    """The cookie's value. Browsers show a cookie to every port, so it is not the token itself."""
    return hmac.new(token.encode(), b"session", "sha256").hexdigest()


def guarded(app: ASGIApp, token: str | None) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                safety = Headers(SAFETY).to_header_list()
                message["headers"] = [*message["headers"], *safety]
            await send(message)

        headers = Headers.from_scope(scope)
        reading = scope.get("method") in ("GET", "HEAD")
        if refusal := _foreign(headers, reading, token):
            await _refuse(send_safely, 403, refusal, {})
        elif not token or scope["path"].startswith(OPEN_PATHS) or _has_token(scope, token):
            await app(scope, receive, send_safely)
        elif reading and "text/html" in headers.get("accept", ""):
            await _refuse(send_safely, 303, "sign in first", {"location": "/sign-in"})
        else:
            cause = "send the server's token as `Authorization: Bearer TOKEN`"
            await _refuse(send_safely, 401, cause, {"www-authenticate": "Bearer"})

    return guard


def _foreign(headers: Headers, reading: bool, token: str | None) -> str | None:
    host, origin = headers.get("host", "").lower(), headers.get("origin")
    try:
        name = urlsplit(f"//{host}").hostname
    except ValueError:
        name = None
    if not (token or is_loopback(name)):
        return "without a token, the server answers only to localhost; set SAMEFRAME_TOKEN"
    # A link from elsewhere may open a page. That site can neither read it nor frame it.
    followed = reading and headers.get("sec-fetch-dest") == "document"
    elsewhere = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    if (elsewhere and not followed) or (origin and origin.lower().partition("://")[2] != host):
        return "requests from other sites are refused"
    return None


def _has_token(scope: Scope, token: str) -> bool:
    connection = ASGIConnection[None, None, None, State](scope)
    scheme, _, given = connection.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return same_secret(given.strip(), token)
    return same_secret(connection.cookies.get(COOKIE, ""), session(token))


async def _refuse(send: Send, status: int, cause: str, headers: dict[str, str]) -> None:
    listed = Headers(headers | {"content-type": "application/json"}).to_header_list()
    await send({"type": "http.response.start", "status": status, "headers": listed})
    body = msgspec.json.encode(Problem(cause))
    await send({"type": "http.response.body", "body": body, "more_body": False})


@get("/sign-in")
async def form() -> Page:
    return page("sign_in.html", wrong=False)


@post("/sign-in", request_max_body_size=4096)
async def sign_in(site: TheSite, request: AnyRequest) -> Page:
    [given, *_] = parse_qs((await request.body()).decode(errors="replace")).get("token", [""])
    if site.token and not same_secret(given.strip(), site.token):
        return page("sign_in.html", status=401, wrong=True)
    secure = request.headers.get("origin", "").startswith("https:")
    cookie = Cookie(COOKIE, value=session(site.token or ""), httponly=True, secure=secure)
    return Response("", status_code=303, headers={"location": "/"}, cookies=[cookie])


@get("/health", media_type="text/plain")
async def health(site: TheSite) -> Response[str]:
    failing = site.service.inbox.fault is not None
    return Response("failing\n" if failing else "ok\n", status_code=503 if failing else 200)


ROUTES = [form, sign_in, health]
