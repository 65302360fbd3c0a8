"""The work that takes a core. Its libraries load in the process that does it, on first use."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from sameframe.media.files import temporary_file
from sameframe.schemas.fingerprint import Fingerprint, Footage, Media

if TYPE_CHECKING:
    from sameframe.matching.distances import Measured


def fingerprint(source: bytes | Path, model_file: Path) -> Fingerprint:
    from sameframe.fingerprint import picture

    return picture.fingerprint(source, model_file)


def prepare(model_file: Path) -> None:
    """Loads what pictures need, ahead of the first."""
    from sameframe.fingerprint.model import load_model
    from sameframe.matching.verify import measure  # noqa: F401

    load_model(model_file)


def footage(source: bytes | Path, model_file: Path, most_bytes: int) -> Footage:
    from sameframe.fingerprint import footage

    with _as_file(source) as file:
        return footage.footage(file, model_file, most_bytes)


def either(source: bytes | Path, model_file: Path, most_bytes: int) -> Media:
    """For a file that may be a picture or a video."""
    from sameframe.fingerprint.footage import is_footage

    with _as_file(source) as file:
        if is_footage(file):
            return Media(footage=footage(file, model_file, most_bytes))
        return Media(picture=fingerprint(file, model_file))


def renewed(media: Media, model_file: Path) -> Media:
    from sameframe.fingerprint import renewal

    return renewal.renewed(media, model_file)


def verify(own: Media, others: list[Media], thorough: bool = False) -> "list[Measured]":
    from sameframe.matching.verify.measure import measure

    return [measure(own, other, thorough) for other in others]


def contested(own: Fingerprint, others: list[Fingerprint]) -> list[int]:
    from sameframe.matching.verify.siblings import contested_until_none

    return contested_until_none(own, others)


@contextmanager
def _as_file(source: bytes | Path) -> Iterator[Path]:
    if isinstance(source, Path):
        yield source
        return
    with temporary_file() as (file, out):
        out.write(source)
        out.flush()
        yield file
