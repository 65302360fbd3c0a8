"""`gallery`: judge a folder, and write the page of its duplicates."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, aclosing
from pathlib import Path
from tempfile import TemporaryDirectory

from typer import echo

from sameframe.api.library import AsyncLibrary
from sameframe.cli.ingest import progress
from sameframe.cli.output import complain, plain, print_json
from sameframe.cli.saving import saved
from sameframe.cli.spool import spooled
from sameframe.gallery.groups import FolderScan, scan_folder
from sameframe.gallery.page import gallery_page, space
from sameframe.pool.workers import Workers
from sameframe.schemas.errors import InputError
from sameframe.schemas.upload import Upload
from sameframe.sources.folders import bundles, is_media, read_bundle
from sameframe.store.database import Database
from sameframe.store.folder import DATABASE


@spooled
async def run_gallery(
    folder: Path,
    output: Path,
    overwrite: bool,
    data: Path | None,
    tolerance: str | None,
    as_json: bool,
) -> None:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    folder = Path(os.path.abspath(folder))
    with ExitStack() as stack:
        out = stack.enter_context(saved(output, overwrite))  # first, so that no work is wasted
        data = data or Path(stack.enter_context(TemporaryDirectory(prefix="sameframe-")))
        uploads, counts = [*_uploads(folder)], Counter[str]()
        async with AsyncLibrary(data, tolerance=tolerance) as library:
            with progress([str(folder)], False, False) as show:
                async for verdict in library.ingest(uploads):
                    counts[verdict.status] += 1
                    show(counts)
        async with Database.frozen(data / DATABASE) as database, aclosing(Workers()) as workers:
            found = await scan_folder(database, uploads, workers)
            out.writelines(await gallery_page(folder, found, workers))
    _report(found, output, as_json)


def _uploads(folder: Path) -> Iterator[Upload]:
    """Each file on its own: two downloads of one video would otherwise share its id."""
    for bundle in bundles(folder):
        if isinstance(bundle, InputError):
            complain(bundle)
            continue
        for read in (read for file in filter(is_media, bundle) for read in read_bundle((file,))):
            if isinstance(read, Upload):
                yield read
            elif isinstance(read, InputError):
                complain(read)


def _report(found: FolderScan, output: Path, as_json: bool) -> None:
    for group in found.groups if as_json else ():
        spares = [str(spare.copy.file) for spare in group.spares]
        print_json({"keep": str(group.best.file), "spares": spares, "bytes": group.size})
    count, size = sum(len(g.spares) for g in found.groups), sum(g.size for g in found.groups)
    unread = f"; {len(found.unread):,} could not be read" if found.unread else ""
    echo(
        f"Of {found.files:,} files, {count:,} are spare copies, taking {space(size)}{unread}. "
        f"See {plain(output)}",
        err=True,
    )
