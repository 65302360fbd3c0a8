"""Templates to responses."""

from urllib.parse import urlencode

from litestar import MediaType, Response

from sameframe.feeds.templating import environment

Page = Response[str]


def page(template: str, *, status: int = 200, **values: object) -> Page:
    text = environment("sameframe.web").get_template(template).render(values)
    headers = {"cache-control": "no-store"}
    return Response(text, status_code=status, media_type=MediaType.HTML, headers=headers)


def link(path: str, **query: object) -> str:
    """Ids may hold anything, slashes too, so they travel in the query."""
    given = {name: value for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(given)}" if given else path


environment("sameframe.web").globals["link"] = link  # for macros, which see no page's values
