"""A folder's groups of copies as one page, which needs no server and loads nothing."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from sameframe.feeds.templating import environment, inline_jpeg
from sameframe.gallery.groups import Copy, FolderScan, differences

SHARP = 1500  # pictures, at about 17 kB each; the rest show as their sketches, at 3 kB
UNITS = ("bytes", "kB", "MB", "GB", "TB")


def gallery_page(folder: Path, found: FolderScan) -> Iterator[bytes]:
    copies = [c for g in found.groups for c in (g.best, *(spare.copy for spare in g.spares))]
    sharp = {copy.cover.digest for copy in copies[:SHARP]}

    def preview(copy: Copy) -> str:
        return inline_jpeg(copy.cover.jpeg if copy.cover.digest in sharp else copy.cover.sketch)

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
