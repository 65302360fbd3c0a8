"""A tuning as one HTML page that needs no other file, no network and no script."""

from sameframe.feeds.templating import environment, inline_jpeg
from sameframe.tuning.advice import percent
from sameframe.tuning.plots import plots_of
from sameframe.tuning.records import Point, Tuning
from sameframe.tuning.sketches import Sketches
from sameframe.tuning.study import by_kind


def render(tuning: Tuning, sketches: Sketches) -> str:
    pages = environment("sameframe.tuning")
    pages.filters |= {"percent": percent, "jpeg": inline_jpeg, "g": "{:g}".format}
    chosen = tuning.recommended or tuning.current
    return pages.get_template("report.html").render(
        tuning=tuning,
        chosen=chosen,
        sketches=sketches,
        rows=_rows(tuning),
        borderline=by_kind(tuning.borderline, chosen.tolerance),
        plots=plots_of(tuning),
    )


def _rows(tuning: Tuning) -> list[Point]:
    """The tolerances at which something changes, and the one in force."""
    return [
        point
        for before, point in zip((None, *tuning.curve), tuning.curve, strict=False)
        if not before or point.precision != before.precision or point == tuning.current
    ]
