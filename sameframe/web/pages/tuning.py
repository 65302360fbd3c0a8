"""The tuning page. Its charts and its preview each take a replay, so they load after it."""

from typing import Annotated

from litestar import get
from litestar.params import QueryParameter
from msgspec.structs import replace

from sameframe.schemas.policy import PRESETS
from sameframe.tuning.charts import curve_chart, histogram_chart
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
    policies = await site.library.videos.policies()
    policy = await site.library.videos.policy()
    return page("tuning.html", tolerance=policy.tolerance, policies=policies, presets=PRESETS)


@get("/tuning/charts")
async def charts(site: TheSite) -> Page:
    with site.replays.taken():
        found = await site.library.tune(pick=1)  # with none, it would not look at unlabelled pairs
    marks = {"now": found.current.tolerance}
    if found.recommended and found.recommended != found.current:
        marks["recommended"] = found.recommended.tolerance
    unlabelled = [replace(each, duplicate=0, distinct=0) for each in found.histogram]
    return page(
        "charts.html",
        tuning=found,
        unlabelled=histogram_chart(unlabelled, marks),
        labelled=histogram_chart(found.histogram, marks),
        precision=curve_chart(found.curve, "precision", marks, found.target),
        recall=curve_chart(found.curve, "recall", marks),
    )


@get("/tuning/preview")
async def preview(site: TheSite, tolerance: Annotated[float, QueryParameter(ge=0, le=50)]) -> Page:
    report = await previewed(site, tolerance)
    kinds = {kind: (heading, getattr(report, kind)) for kind, heading in KINDS.items()}
    ids = [verdict.video_id for _, changes in kinds.values() for verdict in changes.examples]
    cards = await site.library.catalogue.cards(ids)
    return page("preview.html", report=report, kinds=kinds, cards=cards)


ROUTES = [tuning, charts, preview]
