"""Play the history to decide videos and their clusters, and make the records that are stored.

There is no I/O here, so a replay gives the same result.
"""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from sameframe.matching.decide.clusters import Decision, decide_cluster, related, root
from sameframe.matching.decide.imported_hashes import with_hash_matches
from sameframe.matching.decide.links import OTHER_FOOTAGE, Link, doubted, links
from sameframe.schemas.causes import FailureCause, MatchReason
from sameframe.schemas.history import Observation
from sameframe.schemas.ledger import Content, Uploaded
from sameframe.schemas.policy import Policy, compile_policy
from sameframe.schemas.verdict import Verdict
from sameframe.schemas.video import Facts, Video

BLOCKED = "Its cluster is taken down."
SUSPECT = MatchReason(
    "thumbnail_replaced", "the picture replaced another, and may be a placeholder"
)


def failed(cause: FailureCause, failure: str) -> Decision:
    return Decision("failed", None, (), cause, f"Not judged: {failure}.", failure)


UNREAD = failed("unreadable", "it could not be read")
PLACEHOLDER = failed("placeholder", "it shows only a placeholder")


def newcomer(video_id: str) -> Video:
    verdict = Verdict(
        video_id=video_id, revision=0, status="failed", reason=UNREAD.reason, cause=UNREAD.cause
    )
    return Video(verdict, Facts(), failure=UNREAD.failure)


class ClusterState:
    """The videos and their clusters, as far as the history has been played.

    `see` needs only the records of the upload, of its candidates, and of the videos that those
    name. Corrections need `steps`, `members` and `mentions` whole, so they are always played on
    a state that has been given every step of the videos concerned.
    """

    def __init__(self, policy: Policy, videos: dict[str, Video]) -> None:
        self.compiled, self.videos = compile_policy(policy), videos
        self.steps: dict[str, Observation] = {}  # that each video was last judged on
        self.members = defaultdict[str, set[str]](set)  # hidden behind each original
        self.mentions = defaultdict[str, list[str]](list)  # who has each video as a candidate
        self.parted = set[frozenset[str]]()  # the pairs that a person has ever kept apart

    def see(self, step: Observation) -> None:
        own_id = step.video_id
        before = self.videos.get(own_id)
        if before is None or before.verdict.status == "removed":
            before = newcomer(own_id)
        facts = old = before.facts
        guards = step.channel_id, step.duration_s, step.aspect_ratio
        if any(guards):
            facts = replace(
                old,
                channel_id=step.channel_id or old.channel_id,
                duration_s=step.duration_s or old.duration_s,
                aspect_ratio=step.aspect_ratio or old.aspect_ratio,
            )
        if renumbered := step.numbering != before.numbering:
            before = replace(before, numbering=step.numbering)
        if step.suspect:
            before = replace(before, suspects=(*before.suspects, step.seq))
        if step.ignored:
            return self._pass_over(step, replace(before, facts=facts))
        # Imported hashes give a video a place, until its own picture does.
        first = (step.digest or step.footage or step.old) and not (before.digest or before.footage)
        self.videos[own_id] = replace(
            before,
            facts=facts,
            since=step.seq if first else before.since,
            digest=step.digest or before.digest,
            footage=step.footage or before.footage,
            footage_since=before.footage_since or (step.seq if step.footage else None),
        )
        if step.footage:
            news = step.footage != before.footage or step.renews
        else:  # a failure changes no verdict, and a thumbnail does not overrule frames
            changed = step.digest != before.digest or facts != old or renumbered or step.renews
            news = bool(first or (step.digest and changed and not before.footage))
        if news:
            self.steps[own_id] = step
            for candidate in step.evidence.candidates + step.hash_matches:
                self.mentions[candidate.video_id].append(own_id)
            self.judge(own_id, frees=bool(step.footage))
        return None

    def judge(self, own_id: str, frees: bool = False) -> None:
        """With `frees`, its new footage may show that some of its copies are none."""
        own, step = self.videos[own_id], self.steps.get(own_id)
        if step is None:
            return self.give(own_id, PLACEHOLDER if own.placeholders else UNREAD, False)
        linked = []
        for link in links(own, step.evidence.candidates, self.videos, self.compiled):
            if link.other.verdict.duplicate_of != own_id:  # its copies do not say what it copies
                if link.match.verified:
                    linked.append(_unless_suspect(link, step))
            elif frees and link.other.footage and link.match.relation != "duplicate":
                self._free(link, own_id)
        own = self.videos[own_id]
        apart = {root(self.videos[other]) for other in own.apart}
        decision = decide_cluster(own, linked, apart, self.compiled)
        if step.old and not own.pinned:
            decision = UNREAD
        if decision.status == "unique" and (unchecked := step.evidence.unchecked):
            decision = failed("not_compared", f"it could not be compared with {unchecked[0]}")
        if step.hash_matches:
            decision = with_hash_matches(decision, step.hash_matches, own, self.videos)
        return self.give(own_id, decision, step.evidence.capped)

    def give(self, own_id: str, decision: Decision, capped: bool) -> None:
        status, original, matches, cause, reason, failure = decision
        self.move(own_id, original)
        own = self.videos[own_id]
        if own.takedown or (original and self.videos[original].takedown):
            status, cause, reason, failure = "blocked", "takedown", BLOCKED, None
        verdict = replace(
            own.verdict, status=status, matches=matches, reason=reason, cause=cause, capped=capped
        )
        self.videos[own_id] = replace(own, verdict=verdict, failure=failure)

    def move(self, own_id: str, original: str | None) -> None:
        """Puts a video behind an original, or behind none, and keeps the counts."""
        own = self.videos[own_id]
        if (former := own.verdict.duplicate_of) == original:
            return
        self.videos[own_id] = replace(own, verdict=replace(own.verdict, duplicate_of=original))
        if former:
            self.update(former, copies=self.videos[former].copies - 1)
            self.members[former].discard(own_id)
        if original:
            self.update(original, copies=self.videos[original].copies + 1)
            self.members[original].add(own_id)

    def update(self, video_id: str, **fields: object) -> None:
        self.videos[video_id] = replace(self.videos[video_id], **fields)

    def _pass_over(self, step: Observation, own: Video) -> None:
        """The video keeps the content that it had, and its verdict."""
        if step.ignored == "placeholder":
            own = replace(own, placeholders=(*own.placeholders, step.seq))
        self.videos[step.video_id] = own
        if not own.since:
            self.give(step.video_id, PLACEHOLDER, False)

    def _free(self, link: Link, own_id: str) -> None:
        verdict = link.other.verdict
        if not link.other.pinned:
            matches = tuple(
                doubted(m, OTHER_FOOTAGE) if m.video_id == own_id else m for m in verdict.matches
            )
            self.give(verdict.video_id, related(matches, own_id, OTHER_FOOTAGE), verdict.capped)


def _unless_suspect(link: Link, step: Observation) -> Link:
    """What may be a placeholder hides nothing, unless it has been taken down."""
    match, other = link.match, link.other
    if match.relation != "duplicate" or other.takedown or not (step.suspect or other.suspects):
        return link
    met = (each for each in step.evidence.candidates if each.video_id == match.video_id)
    # A card in place of its thumbnail says nothing against a video's frames.
    if step.suspect or (link.comparison and all(each.seq in other.suspects for each in met)):
        return link._replace(match=doubted(match, SUSPECT))
    return link


def merged(described: Video, judged: Video) -> Video:
    """What the history decides, from one record; and what uploads said, from the other."""
    old, new = described.verdict, judged.verdict
    # The history does not record why a fetch failed.
    unread = new.cause == "unreadable" and old.status == "failed" and not described.digest
    explained = described if unread else judged
    return replace(
        judged,
        verdict=replace(
            new,
            revision=old.revision,
            metadata=old.metadata,
            reason=explained.verdict.reason,
            cause=explained.verdict.cause,
        ),
        failure=explained.failure,
        facts=described.facts,
        phash=described.phash,
        dhash=described.dhash,
        seen_at=described.seen_at,
        latest=described.latest,
        earlier=described.earlier,
    )


def numbered(video: Video, before: Video | None) -> Video:
    """With the next revision, if its verdict has changed at all."""
    revision = before.verdict.revision if before else 0
    verdict = replace(video.verdict, revision=revision)
    if before and _says_the_same(verdict, before.verdict):
        return replace(video, verdict=before.verdict)
    return replace(video, verdict=replace(verdict, revision=revision + 1))


def _says_the_same(new: Verdict, old: Verdict) -> bool:
    """Causes alone make no revision, since those of format 2 were inferred from its sentences."""
    return new == old or (new.reason == old.reason and _without_causes(new) == _without_causes(old))


def _without_causes(verdict: Verdict) -> Verdict:
    matches = tuple(replace(match, cause="unknown") for match in verdict.matches)
    return replace(verdict, cause="unknown", matches=matches)


def removed(video_id: str, before: Video | None, seq: int) -> Video:
    """Numbered by its ledger entry, which a rebuild knows though the earlier ones are gone."""
    if before and before.verdict.status == "removed":
        return before
    blank, revision = newcomer(video_id), max(seq, before.verdict.revision + 1 if before else 0)
    verdict = replace(
        blank.verdict, revision=revision, status="removed", reason="Removed.", cause="removed"
    )
    return replace(blank, verdict=verdict, failure=None)


def with_failure(video: Video, event: Uploaded) -> Video:
    """Where an earlier upload was read, its fingerprint and verdict stand."""
    if not event.cause or video.digest or video.footage or video.placeholders:
        return video
    if event.old:
        video = replace(video, phash=event.old.hashes.phash, dhash=event.old.hashes.dhash)
    if video.verdict.status != "failed":
        return video
    decision = failed(event.code, event.cause)
    verdict = replace(video.verdict, reason=decision.reason, cause=decision.cause)
    return replace(video, verdict=verdict, failure=decision.failure)


def with_hashes(video: Video, contents: Iterable[Content]) -> Video:
    """Those of the thumbnail that it is judged on, which must be among the contents."""
    hashes = next((c.hashes for c in contents if c.picture == video.digest and c.hashes), None)
    return replace(video, phash=hashes and hashes.phash, dhash=hashes and hashes.dhash)
