"""Uploads and charts as Python code gives them: structs or mappings, in any kind of iterable."""

from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from sameframe.schemas.chart import Chart, event_from
from sameframe.schemas.received import Received
from sameframe.schemas.upload import Upload
from sameframe.sources.files import anchored

UploadLike = Upload | Chart | Mapping[str, Any]
Given = Iterable[UploadLike] | AsyncIterable[UploadLike]


@dataclass(frozen=True)
class Checked:
    """What the readers of files gave, which a library need not check again."""

    events: AsyncIterable[Upload | Received | Chart]

    def __aiter__(self) -> AsyncIterator[Upload | Received | Chart]:
        return aiter(self.events)


def checked(given: Given | Checked) -> AsyncIterable[Upload | Received | Chart]:
    """A relative path starts from the current folder. What is malformed raises `InputError`."""
    return given.events if isinstance(given, Checked) else _checking(given, Path.cwd())


def fields_of(event: UploadLike) -> Mapping[str, Any]:
    return msgspec.structs.asdict(event) if isinstance(event, msgspec.Struct) else event


async def _checking(given: Given, folder: Path) -> AsyncGenerator[Upload | Chart, None]:
    def check(each: UploadLike) -> Upload | Chart:
        event = event_from(fields_of(each))
        return anchored(event, folder) if isinstance(event, Upload) else event

    if isinstance(given, AsyncIterable):
        async for each in given:
            yield check(each)
    else:
        for each in given:
            yield check(each)
