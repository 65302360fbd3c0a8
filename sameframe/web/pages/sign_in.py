"""A browser's way to show the token, and what needs none."""

from urllib.parse import parse_qs

from litestar import Response, get, post
from litestar.datastructures import Cookie

from sameframe.web.guard import COOKIE, same_secret, session
from sameframe.web.html import Page, page
from sameframe.web.site import AnyRequest, TheSite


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
