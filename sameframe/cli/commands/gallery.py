"""`gallery`: judge a folder, and write the page of its duplicates."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, aclosing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Argument, BadParameter, Option, echo

from sameframe.cli.options import Json, KafkaOptions, LibraryLocation, NewTolerance, Overwrite
from sameframe.cli.output import output_file, plain, print_error, print_json, progress_bar
from sameframe.cli.spool import spooled
from sameframe.pool.workers import Workers
from sameframe.schemas.errors import InputError
from sameframe.schemas.upload import Upload
from sameframe.sources.files import count_uploads
from sameframe.sources.folders import bundles, is_media, read_bundle
from sameframe.store.database import Database
from sameframe.streams.backend import current_folder


@spooled
async def gallery(
    *,
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Of pictures and videos.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="Where the page goes.")
    ] = Path("duplicates.html"),
    overwrite: Overwrite = False,
    data: Annotated[
        Path | None, Option(metavar="DIR", help="Keep a library here, so the next run is quick.")
    ] = None,
    kafka: KafkaOptions,
    tolerance: NewTolerance = None,
    json: Json = False,
) -> None:
    """Make a page of a folder's duplicates, and which to keep.

    Example: sameframe gallery photos/
    """
    from sameframe.gallery.groups import scan_folder  # loads OpenCV
    from sameframe.gallery.page import gallery_page, space

    if output.suffix.lower() not in (".html", ".htm"):
        raise BadParameter("--output must end in .html")
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    folder = Path(os.path.abspath(folder))
    with ExitStack() as stack:
        out = stack.enter_context(output_file(output, overwrite))  # first, to waste no work
        data = data or Path(stack.enter_context(TemporaryDirectory(prefix="sameframe-")))
        uploads, counts = [*_uploads(folder)], Counter[str]()
        location = LibraryLocation(data=data, kafka=kafka)
        async with location.open(create=True, tolerance=tolerance) as library:
            with progress_bar(map(count_uploads, [str(folder)]), as_json=False) as show:
                async for verdict in library.ingest(uploads):
                    counts[verdict.status] += 1
                    show(counts)
            file = (await current_folder(library.backend)).database.file
        async with Database.frozen(file) as database, aclosing(Workers()) as workers:
            found = await scan_folder(database, uploads, workers)
            out.writelines(gallery_page(folder, found))
    if json:
        for group in found.groups:
            spares = [str(spare.copy.file) for spare in group.spares]
            print_json({"keep": str(group.best.file), "spares": spares, "bytes": group.size})
    count, size = sum(len(g.spares) for g in found.groups), sum(g.size for g in found.groups)
    unread = f"; {len(found.unread):,} could not be read" if found.unread else ""
    echo(
        f"Of {found.files:,} files, {count:,} are spare copies, taking {space(size)}{unread}. "
        f"See {plain(output)}",
        err=True,
    )


def _uploads(folder: Path) -> Iterator[Upload]:
    """Each file on its own: two downloads of one video would otherwise share its id."""
    for bundle in bundles(folder):
        if isinstance(bundle, InputError):
            print_error(bundle)
            continue
        for read in (read for file in filter(is_media, bundle) for read in read_bundle((file,))):
            if isinstance(read, Upload):
                yield read
            elif isinstance(read, InputError):
                print_error(read)
