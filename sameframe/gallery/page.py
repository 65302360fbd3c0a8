"""A folder's groups of copies as one page, which needs no server and loads nothing."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from sameframe.feeds.templating import environment, inline_jpeg
from sameframe.gallery import painting
from sameframe.gallery.groups import Copy, FolderScan, differences
from sameframe.pool.workers import Runner, WorkerLostError
from sameframe.schemas.errors import MediaError

SHARP = 1500  # pictures, at about 20 kB each; the rest show as their sketches, at 3 kB
UNITS = ("bytes", "kB", "MB", "GB", "TB")


async def gallery_page(folder: Path, found: FolderScan, runner: Runner) -> Iterator[bytes]:
    copies = [c for g in found.groups for c in (g.best, *(spare.copy for spare in g.spares))]
    stills = [*{copy.cover.digest: copy for copy in copies if not copy.length_s}.values()][:SHARP]
    jpegs = await asyncio.gather(*(_enlarged(copy, runner) for copy in stills))
    sharp = {copy.cover.digest: jpeg for copy, jpeg in zip(stills, jpegs, strict=True)}

    def preview(copy: Copy) -> str:
        return inline_jpeg(sharp.get(copy.cover.digest) or copy.cover.sketch)

    template = environment("sameframe.gallery").get_template("gallery.html")
    parts = template.generate(
        folder=folder,
        found=found,
        preview=preview,
        differences=differences,
        space=space,
        inside=lambda file: file.relative_to(folder) if file.is_relative_to(folder) else file,
        when=datetime.fromtimestamp,
    )
    return (part.encode(errors="replace") for part in parts)


def space(size: float) -> str:
    power = next((n for n in range(len(UNITS)) if size < 999.5 * 1000**n), len(UNITS) - 1)
    return f"{size / 1000**power:.3g} {UNITS[power]}"


async def _enlarged(copy: Copy, runner: Runner) -> bytes | None:
    with suppress(MediaError, WorkerLostError):
        return await runner.run(painting.enlarged, copy.file, copy.cover.digest)
    return None
