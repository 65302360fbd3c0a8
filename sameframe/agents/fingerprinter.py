"""An upload in; its fingerprint, or why it has none, out."""

import hashlib
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

import msgspec
from msgspec.structs import replace

from sameframe.media.addresses import AllowedHosts, local_files, local_path
from sameframe.media.limits import VIDEO_LIMITS, FetchLimits
from sameframe.pool import jobs
from sameframe.pool.workers import Runner, WorkerLostError
from sameframe.schemas.errors import (
    DecodeError,
    FetchError,
    MediaError,
    SameframeError,
    UnchangedError,
)
from sameframe.schemas.fingerprint import Fingerprint, Footage, Media
from sameframe.schemas.ledger import (
    DIGEST_BYTES,
    BothValidators,
    Content,
    Failed,
    Fingerprinted,
    Unchanged,
    UploadEvent,
    Validators,
)
from sameframe.schemas.policy import compile_policy, policy_for
from sameframe.schemas.upload import Upload
from sameframe.store.fetch_cache import Cached
from sameframe.store.ledger_rows import place_of

if TYPE_CHECKING:
    from sameframe.media.fetch import Fetched, Fetcher


class Cache(Protocol):
    """What the ledger holds already. It must know of every removal that has been decided."""

    async def get(self, upload: Upload, key: bytes) -> Cached | None: ...
    async def media(self, content: Content) -> Media | None: ...


# With the upload's own fields and a thumbnail, an entry stays within one Kafka message of 900 kB.
FOOTAGE_BYTES = 880_000


class _Fetched(NamedTuple):
    """Each of these is of the thumbnail, and then of the video."""

    fingerprints: tuple[Fingerprint | None, Footage | None]
    validators: BothValidators
    unchanged: tuple[bool, bool]  # its server said so, and it has no new fingerprint


def upload_key(upload: Upload) -> bytes:
    """The same for every delivery of one upload. Rewriting a local file makes a new one."""
    key = hashlib.blake2b(msgspec.json.encode(upload, order="sorted"), digest_size=16)
    for file in local_files(upload).values():
        with suppress(OSError, ValueError):
            status = file.stat()
            key.update(f"{status.st_size} {status.st_mtime_ns}".encode())
    return key.digest()


def is_own_path(upload: Upload) -> bool:
    """Whether its id is the path of its file. Such a video shows only what is there now."""
    files = local_files(upload).values()
    return bool(files) and Path(upload.video_id).absolute() in map(Path.absolute, files)


class Fingerprinter:
    """The stage that fetches an upload's files and fingerprints them."""

    def __init__(
        self,
        runner: Runner,
        model_file: Path,
        *,
        allow_hosts: Iterable[str] = (),
        cache: Cache | None = None,
    ) -> None:
        self._runner, self._model_file, self._cache = runner, model_file, cache
        self._allowed = AllowedHosts(allow_hosts)
        self._limits = {"picture": FetchLimits(), "video": VIDEO_LIMITS}
        self._fetchers: dict[str, Fetcher] = {}

    async def aclose(self) -> None:
        for fetcher in self._fetchers.values():
            await fetcher.aclose()

    async def handle(self, upload: Upload, key: bytes, received: int) -> UploadEvent:
        """Nothing is downloaded for an upload that was read before, or whose server says 304."""
        cache = self._cache
        if not (cache and (cached := await cache.get(upload, key)) and cached.content.closer):
            return await self._fingerprinted(upload, key, received)
        held, said = cached.content, cached.details or upload
        unchanged = Unchanged(key, received, upload.video_id, held.seq, said, place_of(upload))
        # One with no time of its own is the newest, so it must not bring back an earlier picture.
        if cached.repeats and (upload.seen_at or cached.repeats == held.seq):
            return replace(unchanged, content=cached.repeats)

        fetched = await self._fetch(upload, cached.validators)
        if isinstance(fetched, MediaError):
            return _failed(upload, key, received, fetched)
        (picture, footage), validators, (same_picture, same_footage) = fetched
        digests = (
            held.picture if same_picture else picture and picture.digest[:DIGEST_BYTES],
            held.footage if same_footage else footage and footage.digest[:DIGEST_BYTES],
        )
        if digests == (held.picture, held.footage):
            return replace(
                unchanged, validators=None if validators == cached.validators else validators
            )
        if same_picture or same_footage:
            if not (stored := await cache.media(held)):
                return await self._fingerprinted(upload, key, received)
            picture = stored.picture if same_picture else picture
            footage = stored.footage if same_footage else footage
        event = Fingerprinted(
            key, upload, picture, footage, *validators, received, is_own_path(upload)
        )
        own_path = event.own_path or held.sketch  # a Kafka worker has resolved its links by now
        if own_path and await self._is_encoded_anew(event.media, await cache.media(held)):
            return replace(event, resaves=held.seq)
        return event

    async def read(self, file: str | bytes) -> Media:
        """A picture or a video, by its address, its path or its bytes."""
        async with self._opened(file, "video") as (source, _):
            return await self._runner.run(
                jobs.either, source, self._model_file, FOOTAGE_BYTES, pace="slow"
            )

    async def _is_encoded_anew(self, new: Media, old: Media | None) -> bool:
        """Whether a rewritten file shows what it did, and so keeps its place before its copies."""
        if not old or bool(new.footage) != bool(old.footage):
            return False
        try:
            [measured] = await self._runner.run(jobs.verify, new, [old])
        except WorkerLostError:
            return False
        # These load NumPy, and few uploads come this far.
        from sameframe.matching.decide.placeholders import is_same
        from sameframe.matching.distances import candidate

        exact = compile_policy(policy_for("exact"))
        return is_same(candidate(new, 0, "", old, measured), bool(new.footage), exact)

    async def _fingerprinted(self, upload: Upload, key: bytes, received: int) -> UploadEvent:
        if isinstance(fetched := await self._fetch(upload, (None, None)), MediaError):
            return _failed(upload, key, received, fetched)
        parts, validators, _ = fetched
        return Fingerprinted(key, upload, *parts, *validators, received, is_own_path(upload))

    async def _fetch(self, upload: Upload, known: BothValidators) -> _Fetched | MediaError:
        """Frames outrank the thumbnail: a video is judged without one, but never by it alone."""
        run, model = self._runner.run, self._model_file
        picture = footage = picture_validators = video_validators = None
        same_picture = same_footage = False
        try:
            if upload.video_url:
                room = FOOTAGE_BYTES - len(msgspec.msgpack.encode(upload))
                try:
                    async with self._opened(upload.video_url, "video", known[1]) as (source, fresh):
                        footage = await run(jobs.footage, source, model, room, pace="slow")
                    video_validators = fresh
                except UnchangedError:
                    same_footage, video_validators = True, known[1]
            if address := upload.thumbnail_url:
                try:
                    async with self._opened(address, "picture", known[0]) as (source, fresh):
                        picture = await run(jobs.fingerprint, source, model)
                    picture_validators = fresh
                except UnchangedError:
                    same_picture, picture_validators = True, known[0]
        except MediaError as error:
            if not (footage or same_footage):
                return error
        validators = picture_validators, video_validators
        return _Fetched((picture, footage), validators, (same_picture, same_footage))

    @asynccontextmanager
    async def _opened(
        self, file: str | bytes, kind: str, known: Validators | None = None
    ) -> "AsyncIterator[Fetched]":
        try:
            if isinstance(file, bytes):
                yield file, None
            elif path := local_path(file):
                yield path, None
            else:
                if kind not in self._fetchers:
                    from sameframe.media.fetch import Fetcher  # aiohttp is slow to import

                    self._fetchers[kind] = Fetcher(self._allowed, self._limits[kind])
                async with self._fetchers[kind].refetch(file, known) as fetched:
                    yield fetched
        except WorkerLostError as error:
            raise DecodeError(f"the decoder {error}", code="internal_error") from None
        except MemoryError:
            why = "there is not enough memory to decode it"
            raise DecodeError(why, code="internal_error") from None
        except (ImportError, SameframeError):
            raise
        except Exception as error:  # a file that trips a library must not stop those behind it
            why = f"it could not be fingerprinted ({error!r})"
            raise DecodeError(why, code="internal_error") from error


def _failed(upload: Upload, key: bytes, received: int, error: MediaError) -> Failed:
    transient = isinstance(error, FetchError) and error.transient
    return Failed(key, upload, str(error), transient, received=received, code=error.code)
