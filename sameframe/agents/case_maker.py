"""New ledger entries and their evidence in; their cases out, for the resolver to decide.

Nothing here depends on the policy, so a case that is recorded once holds under any.
"""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from sameframe.agents.hinter import Hinter, hinter_for
from sameframe.agents.resolver import Record, Resolver
from sameframe.matching.descriptions import describe
from sameframe.matching.placeholders import is_placeholder, same_content, weigh_replacement
from sameframe.matching.upload_cases import needs_history, upload_cases
from sameframe.schemas.cases import Acted, Case, Seen, others
from sameframe.schemas.evidence import Evidence
from sameframe.schemas.ledger import Act, Entry, Uploaded
from sameframe.schemas.video import Outcome
from sameframe.store.videos import Videos


async def to_search_again(store: Videos, entry: Entry) -> dict[int, str]:
    """The earlier entries whose evidence this one may change, in order, each with its video.

    `store` must hold every outcome before it.
    """
    cases = store.cases
    video_ids = await (cases.verified_against(entry.drops) if entry.drops else cases.incomplete())
    held = await store.ledger.contents(video_ids - {*entry.drops}, entry.seq)
    return dict(sorted((content.seq, v) for v, contents in held.items() for content in contents))


async def resolve(
    store: Videos,
    record: Record,
    entries: Sequence[Entry],
    evidence: Mapping[int, Evidence],
    searched_again: Mapping[int, str],
) -> None:
    """`evidence` is by entry: of those that bring new content, and of those searched for again."""
    resolver, hinter = Resolver(store, record), await hinter_for(store, entries[0].seq)
    uploads = {e.event.upload.video_id for e in entries if isinstance(e.event, Uploaded)}
    found = (evidence[entry.seq] for entry in entries if entry.seq in evidence)
    await resolver.start(uploads | {c.video_id for each in found for c in each.candidates})
    rewritten = await _with_evidence(store, searched_again, evidence)
    for entry in entries:
        if isinstance(event := entry.event, Uploaded):
            measured = evidence.get(entry.seq, Evidence())
            outcome = await _upload(resolver, hinter, entry, event, measured, rewritten)
        else:
            acts = await _acts(resolver, entry, event) if isinstance(event, Act) else []
            outcome = await resolver.decide(entry, acts, rewritten, inherits=entry.searches_again)
        hinter.note(entry, outcome)
        rewritten = []
    await resolver.flush()


async def _with_evidence(
    store: Videos, searched: Mapping[int, str], evidence: Mapping[int, Evidence]
) -> list[Seen]:
    """The cases that new evidence changes: a content's first, and each later return to it."""
    cases = await store.cases.uploads_of({*searched.values()}) if searched else []
    found = {
        (case.video_id, case.digests): evidence[case.seq]
        for case in reversed(cases)
        if case.seq in searched
    }
    return [
        replace(case, evidence=new)
        for case in cases
        if (new := found.get((case.video_id, case.digests))) is not None
        and (new != case.evidence or new.unchecked)
    ]


async def _acts(resolver: Resolver, entry: Entry, event: Act) -> list[Acted]:
    acts = [Acted(entry.seq, entry.at, v, event.action, event.other) for v in event.video_ids]
    if event.action != "clear":
        return acts
    await resolver.load(event.video_ids)  # the video that names the channel may be removed later
    videos = (resolver.videos.get(act.video_id) for act in acts)
    channels = (video.facts.channel_id if video else None for video in videos)
    return [replace(act, channel_id=name) for act, name in zip(acts, channels, strict=True)]


async def _upload(
    resolver: Resolver,
    hinter: Hinter,
    entry: Entry,
    event: Uploaded,
    evidence: Evidence,
    rewritten: list[Seen],
) -> Outcome:
    before, video_id = resolver.standing(event), event.upload.video_id
    description = describe(before, entry, event)
    needed = needs_history(entry.seq, event, before, description)
    history = await resolver.history(video_id) if needed else []
    found = evidence, hinter.hints(entry)
    seen = upload_cases(entry.seq, event, before, description, found, history)
    cases: list[Case] = [*seen]
    if event.overwrites:
        cases.append(Acted(entry.seq, entry.at, video_id, "overwrite", None))
    elif seen and seen[0].evidence.candidates:
        cases[0], rewritten = await _unless_placeholder(resolver, seen[0], history)
        if history and cases[0] == replace(history[-1], seq=entry.seq, at=seen[0].at):
            cases = []  # it is held in doubt, as it was at the last sighting
    return await resolver.decide(
        entry, cases, rewritten, inherits=event.overwrites, description=description
    )


async def _unless_placeholder(
    resolver: Resolver, case: Seen, history: Sequence[Seen]
) -> tuple[Seen, list[Seen]]:
    """The case as it should be recorded, and the earlier ones that prove to show a placeholder."""
    await resolver.load(others(case))
    if is_placeholder(case, resolver.videos):
        same = (each for each in history if each.digests == case.digests)
        marked = [replace(each, ignored="placeholder") for each in (case, *same)]
        return marked[0], marked[1:]
    if not (case.replaces and (sources := same_content(case))):
        return case, []
    # Or a takedown could be ended by giving its picture to a few videos.
    for source in sources:
        if (other := resolver.videos[source.video_id]).takedown and source.seq == other.since:
            return case, []
    await resolver.flush()
    cases, video_ids = resolver.store.cases, {source.video_id for source in sources}
    video_ids |= {case.video_id, *await cases.matched_with(video_ids)}
    return weigh_replacement(case, await cases.uploads_of(video_ids))
