"""Every route: the API under /api, and the pages."""

from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from litestar import Litestar, Router, get
from litestar.di import Provide
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import JsonRenderPlugin
from litestar.static_files import create_static_files_router
from litestar.types import ASGIApp

from sameframe.web import problems
from sameframe.web.api import corrections, described, events, reading, uploads
from sameframe.web.guard import guarded
from sameframe.web.pages import browse, pictures, review, sign_in, tuning
from sameframe.web.site import Site

MOST_BODY_BYTES = 4 << 20
STATIC = Path(__file__).with_name("static")


def application(site: Site) -> ASGIApp:
    api = [*uploads.ROUTES, *reading.ROUTES, *events.ROUTES, *corrections.ROUTES]
    pages = [*browse.ROUTES, *review.ROUTES, *tuning.ROUTES, *pictures.ROUTES, *sign_in.ROUTES]

    @get("/openapi.json", include_in_schema=False)
    async def openapi() -> dict[str, Any]:
        return description()

    @cache
    def description() -> dict[str, Any]:
        return described.completed(app.openapi_schema.to_schema())

    app = Litestar(
        [
            Router("/api", route_handlers=api),
            Router("/", route_handlers=pages, include_in_schema=False),
            create_static_files_router("/static", [STATIC]),
            openapi,
        ],
        dependencies={"site": Provide(lambda: site, sync_to_thread=False)},
        exception_handlers={Exception: problems.answer},
        request_max_body_size=MOST_BODY_BYTES,
        # Its own pages for the description would load scripts from a CDN.
        openapi_config=OpenAPIConfig(
            "sameframe",
            version("sameframe"),
            description=described.ABOUT,
            use_handler_docstrings=True,
            path="/api/description",
            render_plugins=[JsonRenderPlugin()],
        ),
        logging_config=None,
    )
    return guarded(app, site.token)
