"""Anyone who can write to a topic can name a file, so only one folder's files may be read."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from sameframe.media.addresses import local_path
from sameframe.schemas.credentials import masked_address
from sameframe.schemas.errors import InputError
from sameframe.schemas.ledger import Failed
from sameframe.schemas.upload import Upload

# Stored in place of a refused path, so that nothing that reads the library opens it later.
REFUSED = "refused://local-file"


class MediaRoot:
    """The one folder whose files an upload from another program may name."""

    def __init__(self, folder: Path | None) -> None:
        if folder and not folder.is_dir():
            raise InputError(f"the media root {folder} is not a folder")
        self._folder = folder.resolve() if folder else None

    def confine(self, upload: Upload) -> Upload | Failed:
        """The upload with its paths resolved, or its failure if one lies outside."""
        addresses = {"thumbnail_url": upload.thumbnail_url, "video_url": upload.video_url}
        named = {name: local_path(address) for name, address in addresses.items() if address}
        files = {name: self._inside(file) for name, file in named.items() if file}
        confined = replace(upload, **{name: file or REFUSED for name, file in files.items()})
        if not (refused := [addresses[name] for name, file in files.items() if not file]):
            return confined
        why = "outside the worker's" if self._folder else "and the worker has no"
        key = hashlib.blake2b(msgspec.json.encode(upload, order="sorted"), digest_size=16)
        cause = f"{masked_address(str(refused[0])):.200} is a local file, {why} --media-root"
        return Failed(key.digest(), confined, cause, code="refused_address")

    def _inside(self, file: Path) -> str | None:
        if self._folder:
            with suppress(OSError, ValueError):
                real = os.path.realpath(self._folder / file)
                # At a loop of links, `realpath` gives up and leaves later links unresolved.
                if Path(real).is_relative_to(self._folder) and real == os.path.realpath(real):
                    return real
        return None
