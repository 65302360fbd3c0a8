"""`demo`: made-up uploads through the real pipeline."""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Option

from sameframe.cli.options import HOST, PORT, Json, KafkaOptions, LibraryLocation, Port
from sameframe.cli.output import COLOURS, print_json
from sameframe.cli.services import run_server

if TYPE_CHECKING:
    from sameframe.api.library import AsyncLibrary


async def demo(
    *,
    data: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the library and its pictures here.")
    ] = None,
    serving: Annotated[bool, Option("--serve", help="Show a larger one in the browser.")] = False,
    port: Port = PORT,
    json: Json = False,
) -> None:
    """Make some pictures and re-uploads, and show what is caught.

    Example: sameframe demo
    """
    if serving:
        await _serve_showcase(data, port)
    else:
        await _judge_reuploads(data, json)


async def _judge_reuploads(data: Path | None, as_json: bool) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from sameframe.demo.reuploads import stage  # loads NumPy and Pillow

    started = time.monotonic()
    with TemporaryDirectory(prefix="sameframe-") as scratch:
        folder = (data or Path(scratch)).absolute()
        async with _library_in(folder) as library:
            staged = list(stage(folder / "demo-pictures"))
            verdicts = [v async for v in library.ingest(each.upload for each in staged)]
    if as_json:
        for verdict in verdicts:
            print_json(verdict)
        return

    table = Table("Upload", "What it is", "Verdict", "Why", box=None, pad_edge=False)
    hidden = {True: 0, False: 0}
    for (upload, truth, is_copy), verdict in zip(staged, verdicts, strict=True):
        hidden[is_copy] += verdict.status == "duplicate"
        if verdict.status != "unique" or is_copy:
            status = Text(verdict.status, COLOURS[verdict.status])
            table.add_row(upload.video_id, truth, status, Text(verdict.reason))
    copies = sum(each.is_copy for each in staged)
    console = Console(highlight=False, markup=False)
    console.print(table)
    console.print(
        f"\nCaught {hidden[True]} of {copies} re-uploads, and hid {hidden[False]} of "
        f"{len(staged) - copies} distinct videos, in {time.monotonic() - started:.1f} s."
    )
    console.print("Try your own: sameframe ingest PICTURES/")


async def _serve_showcase(data: Path | None, port: int) -> None:
    from sameframe.demo.reuploads import showcase
    from sameframe.web.server import listen  # loads Litestar

    with listen(HOST, port, None) as listener, TemporaryDirectory(prefix="sameframe-") as scratch:
        folder = (data or Path(scratch)).absolute()
        print("Drawing and judging the demo's videos ...", file=sys.stderr)
        async with _library_in(folder) as library:
            async for _ in library.ingest(showcase(folder / "demo-pictures")):
                pass
        await run_server(_library_in(folder), listener, browse=sys.stderr.isatty())


def _library_in(folder: Path) -> "AsyncLibrary":
    return LibraryLocation(data=folder, kafka=KafkaOptions()).open(create=True)
