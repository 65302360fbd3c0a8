"""Compare two pictures, with no library."""

import os
from collections.abc import Iterable
from contextlib import aclosing
from pathlib import Path

from sameframe.agents.fingerprinter import Fingerprinter
from sameframe.agents.workers import InProcess
from sameframe.fingerprint.model_file import BUILT_IN_MODEL
from sameframe.matching.decision import decide
from sameframe.matching.distances import candidate
from sameframe.schemas.errors import MediaError
from sameframe.schemas.fingerprint import Fingerprint
from sameframe.schemas.policy import policy_for, thresholds
from sameframe.schemas.verdict import Match
from sameframe.schemas.video import Facts

Picture = str | os.PathLike[str] | bytes  # an address, a path, or a file's content


async def compare_async(
    original: Picture,
    copy: Picture,
    *,
    tolerance: float | str = "default",
    model: str | os.PathLike[str] | None = None,
    allow_hosts: Iterable[str] = (),
) -> Match:
    """How `copy` stands to `original`, and which edits make it from that."""
    from sameframe.matching.verify import verify_pair  # slow to import

    limits, runner = thresholds(policy_for(tolerance)), InProcess()
    fingerprinter = Fingerprinter(runner, Path(model or BUILT_IN_MODEL), allow_hosts=allow_hosts)
    async with aclosing(fingerprinter):
        other, own = [await fingerprint_of(picture, fingerprinter) for picture in (original, copy)]
    measured = candidate(own, 0, _name(original), other, await runner.run(verify_pair, own, other))
    return decide(measured, Facts(), Facts(), limits)


async def fingerprint_of(picture: Picture, fingerprinter: Fingerprinter) -> Fingerprint:
    """An error names the picture."""
    try:
        return await fingerprinter.fingerprint(os.fspath(picture))
    except MediaError as error:
        error.args = (f"{_name(picture)}: {error}",)
        raise


def _name(picture: Picture) -> str:
    return "the given bytes" if isinstance(picture, bytes) else os.fspath(picture)
