"""One ledger entry's effect on the videos. A pure function, so a replay gives the same result."""

from collections.abc import Mapping

from msgspec.structs import replace

from sameframe.matching.clusters import rule
from sameframe.schemas.evidence import Evidence
from sameframe.schemas.ledger import Entry, Failed, Fingerprinted, PolicySet
from sameframe.schemas.policy import Policy, thresholds
from sameframe.schemas.upload import Upload
from sameframe.schemas.verdict import Verdict
from sameframe.schemas.video import Facts, Outcome, Sighting, Video


def resolve(
    entry: Entry, evidence: Evidence, videos: Mapping[str, Video], policy: Policy
) -> Outcome:
    """`videos` has the upload's own record, its candidates', and its present original's."""
    event = entry.event
    if isinstance(event, PolicySet):
        return Outcome(entry.seq, evidence, policy=event.policy)
    upload = event.upload
    unjudged = Verdict(video_id=upload.video_id, revision=0, status="failed", reason="")
    before = videos.get(upload.video_id) or Video(unjudged, Facts())
    video = replace(before, facts=_learn(before.facts, upload))
    if isinstance(event, Fingerprinted):
        video = _judged(video, before, entry.seq, event, evidence, videos, policy)
    elif video.since is None:  # a failed refetch leaves an earlier fingerprint and verdict alone
        video = replace(video, verdict=replace(video.verdict, reason=_sentence(event)))

    verdict = video.verdict
    if upload.metadata is not None:
        verdict = replace(verdict, metadata=upload.metadata)
    revised = verdict != before.verdict
    verdict = replace(verdict, revision=verdict.revision + revised)
    changed = [replace(video, verdict=verdict)]
    if verdict.duplicate_of != before.verdict.duplicate_of:
        for original, step in ((before.verdict.duplicate_of, -1), (verdict.duplicate_of, 1)):
            if original:
                changed.append(replace(videos[original], copies=videos[original].copies + step))
    seen = upload.seen_at or entry.at, upload.rank, upload.view_count
    sighting = Sighting(upload.video_id, upload.region.upper(), *seen) if upload.region else None
    return Outcome(entry.seq, evidence, tuple(changed), (verdict,) if revised else (), sighting)


def _judged(
    video: Video,
    before: Video,
    seq: int,
    event: Fingerprinted,
    evidence: Evidence,
    videos: Mapping[str, Video],
    policy: Policy,
) -> Video:
    picture = event.fingerprint
    if picture.digest == before.digest and _guards(video.facts) == _guards(before.facts):
        return video
    video = replace(
        video,
        since=video.since or seq,
        digest=picture.digest,
        phash=picture.phash,
        dhash=picture.dhash,
    )
    # Its own copies say nothing about what it is a copy of.
    own_id = event.upload.video_id
    others = [c for c in evidence.candidates if videos[c.video_id].verdict.duplicate_of != own_id]
    ruling = rule(video, replace(evidence, candidates=tuple(others)), videos, thresholds(policy))
    return replace(
        video, verdict=replace(video.verdict, **ruling._asdict(), capped=evidence.capped)
    )


def _learn(facts: Facts, upload: Upload) -> Facts:
    names = Facts.__struct_fields__
    return Facts(*(getattr(upload, name) or getattr(facts, name) for name in names))


def _guards(facts: Facts) -> tuple[object, ...]:
    return facts.channel_id, facts.duration_s, facts.aspect_ratio


def _sentence(failure: Failed) -> str:
    return f"Not judged: {failure.cause}."
