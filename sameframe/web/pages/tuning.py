"""The tuning page. Its plots and its preview each take a replay, so they load after it."""

from typing import Annotated

from litestar import get
from litestar.params import QueryParameter

from sameframe.schemas.policy import PRESETS
from sameframe.tuning.plots import plots_of
from sameframe.web.api.corrections import previewed
from sameframe.web.html import Page, page
from sameframe.web.site import TheSite

KINDS = {
    "hidden": "Would be hidden",
    "restored": "Would be visible again",
    "moved": "Would go behind another original",
    "relinked": "Would gain or lose a link",
}


@get("/tuning")
async def tuning(site: TheSite) -> Page:
    policies = await site.service.videos.policies()
    policy = await site.service.videos.policy()
    return page("tuning.html", tolerance=policy.tolerance, policies=policies, presets=PRESETS)


@get("/tuning/plots")
async def plots(site: TheSite) -> Page:
    with site.replays.taken():
        found = await site.library.tune(pick=1)  # with none, it would not look at unlabelled pairs
    return page("plots.html", tuning=found, plots=plots_of(found))


@get("/tuning/preview")
async def preview(site: TheSite, tolerance: Annotated[float, QueryParameter(ge=0, le=50)]) -> Page:
    report = await previewed(site, tolerance)
    kinds = {kind: (heading, getattr(report, kind)) for kind, heading in KINDS.items()}
    ids = [verdict.video_id for _, changes in kinds.values() for verdict in changes.examples]
    cards = await site.service.catalogue.cards(ids)
    return page("preview.html", report=report, kinds=kinds, cards=cards)


ROUTES = [tuning, plots, preview]
