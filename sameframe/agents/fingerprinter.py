"""An upload in; its fingerprint, or why it has none, out."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from sameframe.agents import jobs
from sameframe.agents.workers import Runner, WorkerLostError
from sameframe.media.addresses import AllowedHosts, local_path
from sameframe.media.limits import FetchLimits
from sameframe.schemas.errors import DecodeError, FetchError, MediaError
from sameframe.schemas.fingerprint import Fingerprint
from sameframe.schemas.ledger import Failed, Fingerprinted
from sameframe.schemas.upload import Upload

if TYPE_CHECKING:
    from sameframe.media.fetch import Fetcher


def upload_key(upload: Upload) -> bytes:
    """The same for every delivery of one upload. Rewriting a local file makes a new one."""
    key = hashlib.blake2b(msgspec.json.encode(upload, order="sorted"), digest_size=16)
    if upload.thumbnail_url and (file := local_path(upload.thumbnail_url)):
        with suppress(OSError, ValueError):
            status = file.stat()
            key.update(f"{status.st_size} {status.st_mtime_ns}".encode())
    return key.digest()


class Fingerprinter:
    def __init__(
        self,
        runner: Runner,
        model_file: Path,
        *,
        allow_hosts: Iterable[str] = (),
        limits: FetchLimits | None = None,
    ) -> None:
        self._runner, self._model_file = runner, model_file
        self._allowed, self._limits = AllowedHosts(allow_hosts), limits or FetchLimits()
        self._fetcher: Fetcher | None = None

    async def aclose(self) -> None:
        if self._fetcher:
            await self._fetcher.aclose()

    async def handle(self, upload: Upload, key: bytes) -> Fingerprinted | Failed:
        if not upload.thumbnail_url:
            return Failed(key, upload, "it has no thumbnail, and video files are not read")
        try:
            return Fingerprinted(key, upload, await self.fingerprint(upload.thumbnail_url))
        except MediaError as error:
            return Failed(
                key, upload, str(error), isinstance(error, FetchError) and error.transient
            )

    async def fingerprint(self, picture: str | bytes) -> Fingerprint:
        """Of an address, a path, or a file's bytes."""
        if isinstance(picture, bytes):
            return await self._run(picture)
        if file := local_path(picture):
            return await self._run(file)
        if not self._fetcher:
            from sameframe.media.fetch import Fetcher  # aiohttp is slow to import

            self._fetcher = Fetcher(self._allowed, self._limits)
        async with self._fetcher.fetch(picture) as body:
            return await self._run(body)

    async def _run(self, source: bytes | Path) -> Fingerprint:
        try:
            return await self._runner.run(jobs.fingerprint, source, self._model_file)
        except WorkerLostError as error:
            raise DecodeError(f"the decoder {error}") from None
