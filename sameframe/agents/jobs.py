"""The work that takes a core. Its libraries load in the process that does it, on first use."""

from pathlib import Path
from typing import TYPE_CHECKING

from sameframe.schemas.evidence import Comparison
from sameframe.schemas.fingerprint import Fingerprint

if TYPE_CHECKING:
    from sameframe.matching.layouts import Placement


def fingerprint(source: bytes | Path, model_file: Path) -> Fingerprint:
    from sameframe.fingerprint import picture

    return picture.fingerprint(source, model_file)


def verify(
    own: Fingerprint, others: "list[tuple[Fingerprint, Placement]]"
) -> list[Comparison | None]:
    from sameframe.matching import verify

    return [verify.verify(own, other, placement) for other, placement in others]
