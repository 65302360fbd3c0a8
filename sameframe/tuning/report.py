"""A tuning as one HTML page that needs no other file, no network and no script."""

from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined

from sameframe.matching.footage_decision import clock
from sameframe.tuning.advice import percent
from sameframe.tuning.charts import curve_chart, histogram_chart
from sameframe.tuning.picks import by_kind
from sameframe.tuning.records import Point, Tuning
from sameframe.tuning.sketches import Sketches


def render(tuning: Tuning, sketches: Sketches) -> str:
    pages = Environment(
        loader=PackageLoader("sameframe.tuning"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"percent": percent, "clock": clock, "jpeg": _jpeg, "g": "{:g}".format}
    pages.filters["n"] = "{:,}".format
    chosen = tuning.recommended or tuning.current
    marks = {"now": tuning.current.tolerance}
    if chosen != tuning.current:
        marks["recommended"] = chosen.tolerance
    return pages.get_template("report.html").render(
        tuning=tuning,
        chosen=chosen,
        sketches=sketches,
        rows=_rows(tuning),
        borderline=by_kind(tuning.borderline, chosen.tolerance),
        histogram=histogram_chart(tuning.histogram, marks),
        precision=curve_chart(tuning.curve, "precision", marks, tuning.target),
        recall=curve_chart(tuning.curve, "recall", marks),
    )


def _rows(tuning: Tuning) -> list[Point]:
    """The tolerances at which something changes, and the one in force."""
    return [
        point
        for before, point in zip((None, *tuning.curve), tuning.curve, strict=False)
        if not before or point.precision != before.precision or point == tuning.current
    ]


def _jpeg(sketch: bytes) -> str:
    return f"data:image/jpeg;base64,{b64encode(sketch).decode()}"
