"""One ledger entry's effect on the videos. A pure function, so a replay gives the same result."""

from collections.abc import Mapping

from msgspec.structs import replace

from sameframe.matching.clusters import rule
from sameframe.matching.links import OTHER_FOOTAGE, links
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
    released: list[Video] = []
    if isinstance(event, Fingerprinted):
        video = _shown(video, entry.seq, event)
        if _is_news(event, video, before):
            video, released = _judged(video, evidence, videos, policy)
    elif video.since is None:  # a failed refetch leaves an earlier fingerprint and verdict alone
        video = replace(video, verdict=replace(video.verdict, reason=_sentence(event)))

    verdict = video.verdict
    if upload.metadata is not None:
        verdict = replace(verdict, metadata=upload.metadata)
    revised = verdict != before.verdict
    verdict = replace(verdict, revision=verdict.revision + revised)
    changed = [replace(video, verdict=verdict), *released]
    if verdict.duplicate_of != before.verdict.duplicate_of:
        for original, step in ((before.verdict.duplicate_of, -1), (verdict.duplicate_of, 1)):
            if original:
                changed.append(replace(videos[original], copies=videos[original].copies + step))
    seen = upload.seen_at or entry.at, upload.rank, upload.view_count
    sighting = Sighting(upload.video_id, upload.region.upper(), *seen) if upload.region else None
    verdicts = [verdict] * revised + [other.verdict for other in released]
    return Outcome(entry.seq, evidence, tuple(changed), tuple(verdicts), sighting)


def _is_news(event: Fingerprinted, video: Video, before: Video) -> bool:
    """Whether the entry could change the verdict."""
    if event.footage:
        return event.footage.digest != before.footage
    if before.footage or not event.fingerprint:  # a thumbnail does not overrule frames
        return False
    return event.fingerprint.digest != before.digest or _guards(video.facts) != _guards(
        before.facts
    )


def _shown(video: Video, seq: int, event: Fingerprinted) -> Video:
    video = replace(video, since=video.since or seq)
    if picture := event.fingerprint:
        video = replace(video, digest=picture.digest, phash=picture.phash, dhash=picture.dhash)
    if footage := event.footage:
        video = replace(video, footage=footage.digest, footage_since=video.footage_since or seq)
    return video


def _judged(
    video: Video, evidence: Evidence, videos: Mapping[str, Video], policy: Policy
) -> tuple[Video, list[Video]]:
    """The video with its new verdict, and the copies that its footage shows to be no copies."""
    own_id, limits = video.verdict.video_id, thresholds(policy)
    others, released = [], []
    for link in links(video, evidence.candidates, videos, limits):
        verdict = link.other.verdict
        if verdict.duplicate_of != own_id:  # its own copies do not say what it is a copy of
            others += [link] * link.match.verified
        elif video.footage and link.other.footage and link.match.relation != "duplicate":
            match = replace(verdict.matches[0], relation="related", reason=OTHER_FOOTAGE)
            verdict = replace(
                verdict,
                revision=verdict.revision + 1,
                status="related",
                duplicate_of=None,
                matches=(match, *verdict.matches[1:]),
                reason=f"Like {own_id}, but {OTHER_FOOTAGE}.",
            )
            released.append(replace(link.other, verdict=verdict))
    video = replace(video, copies=video.copies - len(released))
    verdict = replace(
        video.verdict, **rule(video, others, limits)._asdict(), capped=evidence.capped
    )
    return replace(video, verdict=verdict), released


def _learn(facts: Facts, upload: Upload) -> Facts:
    names = Facts.__struct_fields__
    return Facts(*(getattr(upload, name) or getattr(facts, name) for name in names))


def _guards(facts: Facts) -> tuple[object, ...]:
    return facts.channel_id, facts.duration_s, facts.aspect_ratio


def _sentence(failure: Failed) -> str:
    return f"Not judged: {failure.cause}."
