"""The command that recommends a tolerance."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from sameframe.cli.options import DEFAULT_DATA, Data, Json, run

if TYPE_CHECKING:
    from sameframe.tuning.records import Tuning

commands = Typer()


@commands.command()
def tune(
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
    data: Data = DEFAULT_DATA,
    json: Json = False,
) -> None:
    """Recommend a tolerance from labelled pairs, or pick pairs to label.

    Example: sameframe tune labels.csv --precision 99%
    """
    from sameframe.api.library import AsyncLibrary
    from sameframe.cli.output import plain, print_json

    async def work() -> "Tuning":
        async with AsyncLibrary(data, create=False) as library:
            return await library.tune(
                *labels or (),
                precision=precision,
                corrections=corrections,
                pick=pick,
                report=report,
                to_label=to_label,
            )

    tuning = run(work())
    if json:
        print_json(tuning)
    else:
        print(*map(plain, _lines(tuning, labels or [], data, corrections)), sep="\n")


def _lines(tuning: "Tuning", labels: list[Path], data: Path, corrections: bool) -> list[str]:
    from shlex import join

    from sameframe.tuning.advice import worded

    lines, now, best = [tuning.summary], tuning.current, tuning.recommended
    where = [] if data == DEFAULT_DATA else ["--data", str(data)]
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
        again += ["--no-corrections"] * (not corrections)
        lines += [
            f"Pairs to label: {len(tuning.to_label):,}, in {file} and side by side in the report.",
            f"Write same or different in its label column, then run: {join(again)}",
        ]
    return lines
