"""`tune`: recommend a tolerance, and say what to do next."""

from pathlib import Path
from shlex import join
from typing import Annotated

from typer import Argument, Option

from sameframe.cli.options import Json, LibraryLocation
from sameframe.cli.output import plain, print_json
from sameframe.tuning.advice import worded
from sameframe.tuning.records import Tuning


async def tune(
    *,
    labels: Annotated[
        list[Path] | None, Argument(metavar="[CSV]...", help="Columns: video_id, other_id, label.")
    ] = None,
    precision: Annotated[
        str, Option(metavar="SHARE", help="Of the pairs called duplicates, how many must be.")
    ] = "95%",
    corrections: Annotated[bool, Option(help="Count corrections as labels.")] = True,
    pick: Annotated[
        int | None,
        Option(metavar="N", min=0, help="Pairs to offer for labelling; 100 if more are needed."),
    ] = None,
    report: Annotated[Path, Option(metavar="FILE", help="Where the report goes.")] = Path(
        "tuning.html"
    ),
    to_label: Annotated[
        Path, Option(metavar="FILE", help="Where those pairs go. Never overwritten.")
    ] = Path("to-label.csv"),
    location: LibraryLocation,
    json: Json = False,
) -> None:
    """Recommend a tolerance from labels, or pick pairs to label.

    Example: sameframe tune labels.csv --precision 99%
    """
    async with location.open() as library:
        tuning = await library.tune(
            *labels or (),
            precision=precision,
            corrections=corrections,
            pick=pick,
            report=report,
            to_label=to_label,
        )
    if json:
        print_json(tuning)
    else:
        for line in _advice(tuning, labels or [], location.flags(), corrections):
            print(plain(line))


def _advice(tuning: Tuning, labels: list[Path], where: list[str], corrections: bool) -> list[str]:
    """`where` has the flags that choose this library."""
    lines, now, best = [tuning.summary], tuning.current, tuning.recommended
    if tuning.duplicates or tuning.distinct:
        lines.append(
            f"Labelled pairs: {tuning.duplicates:,} duplicate, {tuning.distinct:,} distinct."
        )
        if best != now:
            lines.append(
                f"At the library's tolerance of {now.tolerance:g}, precision is "
                f"{worded(now.precision)} and recall is {worded(now.recall)}."
            )
    lines += [f"Note: {note}" for note in tuning.notes]
    lines += ["", f"Report: {tuning.report_file}"]
    if best and best != now:
        replay = ["sameframe", "replay", "--tolerance", f"{best.tolerance:g}", *where]
        lines.append(f"See what would change: {join(replay)}")
    if file := tuning.to_label_file:
        files = dict.fromkeys([*map(str, labels), file])
        again = ["sameframe", "tune", *files, "--precision", f"{tuning.target * 100:g}%", *where]
        if not corrections:
            again.append("--no-corrections")
        lines += [
            f"Pairs to label: {len(tuning.to_label):,}, in {file} and side by side in the report.",
            f"Write same or different in its label column, then run: {join(again)}",
        ]
    return lines
