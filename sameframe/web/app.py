"""Every route: the API under /api, its OpenAPI description, and the pages."""

from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
from litestar import Litestar, Router, get
from litestar.di import Provide
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import JsonRenderPlugin
from litestar.static_files import create_static_files_router
from litestar.types import ASGIApp

from sameframe.schemas.chart import Chart
from sameframe.schemas.upload import Upload
from sameframe.web import guard, responses
from sameframe.web.api import corrections, reading, uploads
from sameframe.web.pages import browse, manage
from sameframe.web.responses import Problem
from sameframe.web.site import Site

MOST_BODY_BYTES = 4 << 20
STATIC = Path(__file__).with_name("static")
ABOUT = "Spot re-uploaded videos as they arrive. A server on loopback may need no token."
ERRORS = {
    "400": "The request is malformed, or cannot be done",
    "401": "The token is missing or wrong",
    "403": "The request came from another site, or names another host",
    "404": "There is no such video",
    "413": "The body is too large",
    "429": "The server is overloaded, and accepted nothing; see Retry-After",
    "503": "The disk or the broker failed",
}


def application(site: Site) -> ASGIApp:
    api = [*uploads.ROUTES, *reading.ROUTES, *corrections.ROUTES]
    pages = [*browse.ROUTES, *manage.ROUTES, *guard.ROUTES]

    @get("/openapi.json", include_in_schema=False)
    async def openapi() -> dict[str, Any]:
        return description()

    @cache
    def description() -> dict[str, Any]:
        return _completed(app.openapi_schema.to_schema())

    app = Litestar(
        [
            Router("/api", route_handlers=api),
            Router("/", route_handlers=pages, include_in_schema=False),
            create_static_files_router("/static", [STATIC]),
            openapi,
        ],
        dependencies={"site": Provide(lambda: site, sync_to_thread=False)},
        exception_handlers={Exception: responses.answer},
        request_max_body_size=MOST_BODY_BYTES,
        # Its own pages for the description would load scripts from a CDN.
        openapi_config=OpenAPIConfig(
            "sameframe",
            version("sameframe"),
            description=ABOUT,
            use_handler_docstrings=True,
            path="/api/description",
            render_plugins=[JsonRenderPlugin()],
        ),
        logging_config=None,
    )
    return guard.guarded(app, site.token)


def _completed(description: dict[str, Any]) -> dict[str, Any]:
    """Adds the errors, the token, and the bodies that the routes read for themselves."""
    (upload, chart, problem), schemas = msgspec.json.schema_components(
        [Upload, Chart, Problem], ref_template="#/components/schemas/{name}"
    )
    components, paths = description["components"], description["paths"]
    components["schemas"] |= schemas
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    description["security"] = [{"token": []}, {}]

    batch = {"type": "array", "items": upload, "minItems": 1, "maxItems": uploads.MOST_UPLOADS}
    file = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
    bodies = {
        "/api/uploads": ({"application/json": {"schema": {"oneOf": [upload, batch]}}}, True),
        "/api/charts": ({"application/json": {"schema": chart}}, True),
        "/api/files": (file, True),
        "/api/lookup": (file, False),
    }
    for path, (content, required) in bodies.items():
        paths[path]["post"]["requestBody"] = {"content": content, "required": required}
    answers = paths["/api/uploads"]["post"]["responses"]
    answers["202"] = answers["200"] | {"description": "Durable, and not yet judged"}
    for operation in (operation for path in paths.values() for operation in path.values()):
        operation["responses"] |= {
            status: {"description": text, "content": {"application/json": {"schema": problem}}}
            for status, text in ERRORS.items()
        }
    return description
