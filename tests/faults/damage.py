"""Damage a library's file at random. A command must then work, or say what is wrong."""

import shutil
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from random import Random

from sameframe import Library, SameframeError
from tests.support.commands import blots, done, expect, stream

SECTOR = 4096


def damage(folder: Path, count: int, seed: int) -> Counter[str]:
    """Sectors that hold something are zeroed or scrambled, or the file is cut short there."""
    dice, tally = Random(seed), Counter[str]()
    done("ingest", stream(folder, 30), "--data", whole := folder / "whole")
    blots(3).reduce(2).save(copy := folder / "copy.jpg")
    content = (whole / "sameframe.db").read_bytes()
    used = [
        at for at in range(0, len(content), SECTOR) if content[at : at + SECTOR].count(0) < 3800
    ]
    uses: list[Callable[[Library], object]] = [
        lambda library: (library.status(), [*library.verdicts()], library.replay(0)),
        lambda library: library.backup(folder / "damaged" / "backup"),
        lambda library: library.remove("v0"),
        lambda library: library.ingest([{"video_id": "copy", "thumbnail_url": copy}]),
    ]
    for _ in range(count):
        shutil.rmtree(data := folder / "damaged", ignore_errors=True)
        shutil.copytree(whole, data, ignore=shutil.ignore_patterns("*.zip" * dice.randrange(2)))
        at, filling = dice.choice(used), dice.choice([bytes(SECTOR), dice.randbytes(SECTOR), b""])
        rest = content[at + SECTOR :] if filling else b""
        (data / "sameframe.db").write_bytes(content[: at or SECTOR] + filling + rest)
        for use in uses:
            try:
                with Library(data, create=False) as library:
                    use(library)
                tally["worked"] += 1
            except SameframeError as error:
                expect("damaged" in str(error), f"damage at {at} was reported as: {error}")
                tally["reported"] += 1
    return tally
