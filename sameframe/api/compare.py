"""Files that are in no library: two compared with each other, or one with the stored videos."""

import os
from collections.abc import Iterable
from contextlib import aclosing

from msgspec.structs import replace

from sameframe.agents.fingerprinter import Fingerprinter
from sameframe.fingerprint.model_file import BUILT_IN_MODEL, chosen_model
from sameframe.hash_import.index import HashIndex
from sameframe.matching.decide.imported_hashes import match_of
from sameframe.matching.decide.links import RELATIONS, links
from sameframe.matching.distances import candidate
from sameframe.pool import jobs
from sameframe.pool.workers import InProcess, Runner, Workers
from sameframe.schemas.credentials import masked_address, redacted
from sameframe.schemas.durations import clock
from sameframe.schemas.errors import MediaError
from sameframe.schemas.evidence import Candidate, Evidence, Segment
from sameframe.schemas.fingerprint import Fingerprint, Media
from sameframe.schemas.policy import CompiledPolicy, Policy, compile_policy, policy_for
from sameframe.schemas.verdict import Match, Verdict
from sameframe.schemas.video import Facts, Video
from sameframe.store.videos import Videos

File = str | os.PathLike[str] | bytes  # an address, a path, or a file's content


async def compare_async(
    original: File,
    copy: File,
    *,
    tolerance: float | str = "default",
    model: str | os.PathLike[str] | None = None,
    allow_hosts: Iterable[str] = (),
    isolated: bool = False,
) -> Match:
    """How `copy` stands to `original`, and which edits make it from that.

    With `isolated`, a process is started to decode them, so a crash or a hang is only an error.
    """
    compiled, here, apart = compile_policy(policy_for(tolerance)), InProcess(), Workers(1)
    fingerprinter = Fingerprinter(
        apart if isolated else here, chosen_model(model) or BUILT_IN_MODEL, allow_hosts=allow_hosts
    )
    async with aclosing(apart), aclosing(fingerprinter):
        other, own = [await media_of(file, fingerprinter) for file in (original, copy)]
    match, _ = await compared(here, own, other, _name(original), compiled)
    return match


async def compared(
    runner: Runner, own: Media, other: Media, name: str, compiled: CompiledPolicy
) -> tuple[Match, Candidate]:
    """How `own` stands to `other`, which is called `name`, and what was measured."""
    turned = bool(own.footage and not other.footage)  # a still is always looked for in the video
    if turned:
        own, other = other, own
    [measured] = await runner.run(jobs.verify, own, [other], True)
    pair = candidate(own, 1, name, other, measured)
    [(match, _, _)] = links(stand_in(own), [pair], {name: stand_in(other)}, compiled)
    return _turned(match) if turned and match.segments else match, pair


async def media_of(file: File, fingerprinter: Fingerprinter) -> Media:
    """An error names the file."""
    try:
        return await fingerprinter.read(os.fspath(file))
    except MediaError as error:
        error.args = (f"{_name(file)}: {redacted(str(error))}",)
        raise


def stand_in(media: Media) -> Video:
    """For a file that is in no library."""
    verdict = Verdict(
        video_id="", revision=0, status="unique", reason="", cause="first_of_its_kind"
    )
    return Video(verdict, Facts(), since=1, footage=media.footage.digest if media.footage else None)


def _turned(match: Match) -> Match:
    """From "this still is in that video" to "this video holds that still"."""
    [found] = match.segments
    segment = Segment(found.other_start_s, found.other_end_s, 0, 0)
    reason = f"it shows that picture, at {clock(segment.start_s)}"
    covers = {"covered": match.other_covered, "other_covered": match.covered}
    return replace(match, segments=(segment,), reason=reason, area=None, edits=(), **covers)


def _name(file: File) -> str:
    return "the given bytes" if isinstance(file, bytes) else masked_address(os.fspath(file))


class Lookups:
    """Turns what a search found into matches, with those of imported hashes."""

    def __init__(self, videos: Videos) -> None:
        self._videos = videos
        self._old_hashes, self._stamp = HashIndex(), (0, 0)

    async def matches(self, media: Media, evidence: Evidence, policy: Policy) -> list[Match]:
        """Best first."""
        compiled = compile_policy(policy)
        lookalikes = compiled.limits.lookalike_bits >= 0  # else only what aligned can match
        candidates = [c for c in evidence.candidates if c.comparison or c.timeline or lookalikes]
        others = await self._videos.get({candidate.video_id for candidate in candidates})
        linked = (link.match for link in links(stand_in(media), candidates, others, compiled))
        found = [match for match in linked if match.relation != "different"]
        if media.picture:
            found += await self._by_old_hashes(media.picture)
        return sorted(found, key=lambda match: RELATIONS.index(match.relation))

    async def _by_old_hashes(self, picture: Fingerprint) -> list[Match]:
        """Imported videos whose thumbnails are gone are in no shard."""
        if (stamp := await self._videos.hashes.stamp()) != self._stamp:
            self._old_hashes = HashIndex(await self._videos.hashes.without_pictures())
            self._stamp = stamp
        if not self._old_hashes:
            return []
        from sameframe.hash_import.framings import framings  # slow to import, and seldom needed

        return [*map(match_of, self._old_hashes.near(framings(picture), ""))]
