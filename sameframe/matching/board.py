"""Videos and their clusters, as cases change them. No I/O, so a replay gives the same result."""

from collections import defaultdict

from msgspec.structs import replace

from sameframe.matching.clusters import Ruling, root, rule
from sameframe.matching.links import OTHER_FOOTAGE, Link, links
from sameframe.matching.old_hashes import hinted
from sameframe.schemas.cases import Seen
from sameframe.schemas.policy import Policy, rules
from sameframe.schemas.verdict import Verdict
from sameframe.schemas.video import Facts, Video

UNREAD = "Not judged: it could not be read."
PLACEHOLDER = "Not judged: it shows only a placeholder."
BLOCKED = "Its cluster is taken down."


def newcomer(video_id: str) -> Video:
    return Video(Verdict(video_id=video_id, revision=0, status="failed", reason=UNREAD), Facts())


class Board:
    """Revision numbers are not its business: see `revisions.py`.

    `see` needs only the records of the upload, of its candidates, and of the videos that those
    name. Corrections need `cases`, `members` and `mentions` whole, so they are always played on
    a board that has seen every case of the videos concerned.
    """

    def __init__(self, policy: Policy, videos: dict[str, Video]) -> None:
        self.rules, self.videos = rules(policy), videos
        self.cases: dict[str, Seen] = {}  # that each video was last judged on
        self.members = defaultdict[str, set[str]](set)  # hidden behind each original
        self.mentions = defaultdict[str, list[str]](list)  # who has each video as a candidate
        self.parted = set[frozenset[str]]()  # the pairs that a person has ever kept apart

    def see(self, case: Seen) -> None:
        own_id = case.video_id
        before = self.videos.get(own_id)
        if before is None or before.verdict.status == "removed":
            before = newcomer(own_id)
        facts = old = before.facts
        guards = case.channel_id, case.duration_s, case.aspect_ratio
        if any(guards):
            facts = replace(
                old,
                channel_id=case.channel_id or old.channel_id,
                duration_s=case.duration_s or old.duration_s,
                aspect_ratio=case.aspect_ratio or old.aspect_ratio,
            )
        if case.ignored:
            return self._pass_over(case, replace(before, facts=facts))
        # Imported hashes give a video a place, until its own picture does.
        first = (case.digest or case.footage or case.old) and not (before.digest or before.footage)
        self.videos[own_id] = replace(
            before,
            facts=facts,
            since=case.seq if first else before.since,
            digest=case.digest or before.digest,
            footage=case.footage or before.footage,
            footage_since=before.footage_since or (case.seq if case.footage else None),
        )
        if case.footage:
            news = case.footage != before.footage
        else:  # a failure changes no verdict, and a thumbnail does not overrule frames
            changed = case.digest != before.digest or facts != old
            news = bool(first or (case.digest and changed and not before.footage))
        if news:
            self.cases[own_id] = case
            for candidate in case.evidence.candidates + case.hints:
                self.mentions[candidate.video_id].append(own_id)
            self.judge(own_id, frees=bool(case.footage))
        return None

    def judge(self, own_id: str, frees: bool = False) -> None:
        """With `frees`, its new footage may show that some of its copies are none."""
        own, case = self.videos[own_id], self.cases.get(own_id)
        if case is None:
            why = PLACEHOLDER if own.placeholders else UNREAD
            return self.give(own_id, Ruling("failed", None, (), why), False)
        linked = []
        for link in links(own, case.evidence.candidates, self.videos, self.rules):
            if link.other.verdict.duplicate_of != own_id:  # its copies do not say what it copies
                linked += [link] * link.match.verified
            elif frees and link.other.footage and link.match.relation != "duplicate":
                self._free(link, own_id)
        own = self.videos[own_id]
        apart = {root(self.videos[other]) for other in own.apart}
        ruling = rule(own, linked, apart, self.rules)
        if case.old and not own.pinned:
            ruling = Ruling("failed", None, (), UNREAD)
        if ruling.status == "unique" and (unchecked := case.evidence.unchecked):
            why = f"Not judged: it could not be compared with {unchecked[0]}."
            ruling = Ruling("failed", None, (), why)
        if case.hints:
            ruling = hinted(ruling, case.hints, own, self.videos)
        return self.give(own_id, ruling, case.evidence.capped)

    def give(self, own_id: str, ruling: Ruling, capped: bool) -> None:
        status, original, matches, reason = ruling
        self.move(own_id, original)
        own = self.videos[own_id]
        if own.takedown or (original and self.videos[original].takedown):
            status, reason = "blocked", BLOCKED
        verdict = replace(own.verdict, status=status, matches=matches, reason=reason, capped=capped)
        self.videos[own_id] = replace(own, verdict=verdict)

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

    def _pass_over(self, case: Seen, own: Video) -> None:
        """The video keeps the content that it had, and its verdict."""
        if case.ignored == "placeholder":
            own = replace(own, placeholders=(*own.placeholders, case.seq))
        self.videos[case.video_id] = own
        if not own.since:
            self.give(case.video_id, Ruling("failed", None, (), PLACEHOLDER), False)

    def _free(self, link: Link, own_id: str) -> None:
        verdict = link.other.verdict
        if not link.other.pinned:
            matches = tuple(
                replace(m, relation="related", reason=OTHER_FOOTAGE) if m.video_id == own_id else m
                for m in verdict.matches
            )
            ruling = Ruling("related", None, matches, f"Like {own_id}, but {OTHER_FOOTAGE}.")
            self.give(verdict.video_id, ruling, verdict.capped)
