"""The evidence on a file that is in no library, as the stored videos that it matches."""

from sameframe.api.compare import stand_in
from sameframe.hash_import.index import HashIndex
from sameframe.matching.decide.imported_hashes import match_of
from sameframe.matching.decide.links import RELATIONS, links
from sameframe.schemas.evidence import Evidence
from sameframe.schemas.fingerprint import Fingerprint, Media
from sameframe.schemas.policy import Policy, compile_policy
from sameframe.schemas.verdict import Match
from sameframe.store.videos import Videos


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
