"""New ledger entries and their evidence in; their steps out, for the resolver to decide.

Nothing here depends on the policy, so a step that is recorded once holds under any.
"""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from sameframe.hash_import.index import ImportedHashSearch, hash_search_for
from sameframe.matching.decide.placeholders import (
    is_placeholder,
    is_suspect,
    may_be_replacement,
    same_content,
    weigh_replacement,
)
from sameframe.matching.decide.uploads import describe, needs_history, upload_steps
from sameframe.replay.outcomes import Record, Resolver
from sameframe.schemas.evidence import Evidence
from sameframe.schemas.history import HistoryStep, Observation, OperatorAction, others
from sameframe.schemas.ledger import Act, Entry, Uploaded
from sameframe.schemas.video import Outcome
from sameframe.store.videos import Videos


async def to_search_again(store: Videos, entry: Entry) -> dict[int, str]:
    """The earlier entries whose evidence this one may change, in order, each with its video.

    `store` must hold every outcome before it.
    """
    steps = store.history
    if entry.drops:
        gone = await store.ledger.contents(entry.drops, entry.seq - 1)
        video_ids = await steps.verified_against(entry.drops)
        video_ids |= await steps.crowded_by([each.seq for held in gone.values() for each in held])
    else:
        video_ids = await steps.incomplete()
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
    resolver, hash_search = Resolver(store, record), await hash_search_for(store, entries[0].seq)
    uploads = {e.event.upload.video_id for e in entries if isinstance(e.event, Uploaded)}
    found = (evidence[entry.seq] for entry in entries if entry.seq in evidence)
    await resolver.start(uploads | {c.video_id for each in found for c in each.candidates})
    rewritten = await _with_evidence(store, searched_again, evidence)
    for entry in entries:
        if isinstance(event := entry.event, Uploaded):
            measured = evidence.get(entry.seq, Evidence())
            outcome = await _upload(resolver, hash_search, entry, event, measured, rewritten)
        else:
            acts = await _acts(resolver, entry, event) if isinstance(event, Act) else []
            outcome = await resolver.decide(entry, acts, rewritten, inherits=entry.searches_again)
        hash_search.note(entry, outcome)
        rewritten = []
    await resolver.flush()


async def _with_evidence(
    store: Videos, searched: Mapping[int, str], evidence: Mapping[int, Evidence]
) -> list[Observation]:
    """The steps that new evidence changes: a content's first, and each later return to it."""
    steps = await store.history.uploads_of({*searched.values()}) if searched else []
    found, changed = {}, []
    for step in steps:  # the same files are searched for twice if they were renewed
        if step.seq in searched:
            found[step.video_id, step.digests] = evidence[step.seq]
        new = found.get((step.video_id, step.digests))
        if new is not None and (new != step.evidence or new.unchecked):
            changed.append(replace(step, evidence=new))
    return changed


async def _acts(resolver: Resolver, entry: Entry, event: Act) -> list[OperatorAction]:
    acts = [
        OperatorAction(entry.seq, entry.at, v, event.action, event.other) for v in event.video_ids
    ]
    if event.action != "clear":
        return acts
    await resolver.load(event.video_ids)  # the video that names the channel may be removed later
    videos = (resolver.videos.get(act.video_id) for act in acts)
    channels = (video.facts.channel_id if video else None for video in videos)
    return [replace(act, channel_id=name) for act, name in zip(acts, channels, strict=True)]


async def _upload(
    resolver: Resolver,
    hash_search: ImportedHashSearch,
    entry: Entry,
    event: Uploaded,
    evidence: Evidence,
    rewritten: list[Observation],
) -> Outcome:
    before, video_id = resolver.standing(event), event.upload.video_id
    description = describe(before, entry, event)
    needed = needs_history(entry.seq, event, before, description)
    history = await resolver.history(video_id) if needed else []
    found = evidence, hash_search.matches(entry)
    observations = upload_steps(entry.seq, event, before, description, found, history)
    steps: list[HistoryStep] = [*observations]
    if event.overwrites:
        steps.append(OperatorAction(entry.seq, entry.at, video_id, "overwrite", None))
    elif observations and observations[0].evidence.candidates:
        steps[0], rewritten = await _unless_placeholder(resolver, observations[0], history)
        if history and steps[0] == replace(history[-1], seq=entry.seq, at=observations[0].at):
            steps = []  # it is held in doubt, as it was at the last sighting
    return await resolver.decide(
        entry, steps, rewritten, inherits=event.overwrites, description=description
    )


async def _unless_placeholder(
    resolver: Resolver, step: Observation, history: Sequence[Observation]
) -> tuple[Observation, list[Observation]]:
    """The step as it should be recorded, and the earlier ones that prove to show a placeholder."""
    await resolver.load(others(step))
    if is_placeholder(step, resolver.videos):
        same = (each for each in history if each.digests == step.digests)
        marked = [replace(each, ignored="placeholder") for each in (step, *same)]
        return marked[0], marked[1:]
    suspect, weighed = is_suspect(step, resolver.videos), may_be_replacement(step, resolver.videos)
    if not ((suspect or weighed) and (sources := same_content(step))):
        return step, []
    # Or a takedown could be ended by giving its picture to a few videos.
    for source in sources:
        if (other := resolver.videos[source.video_id]).takedown and source.seq == other.since:
            return step, []
    step = replace(step, suspect=suspect)
    if not weighed:
        return step, []
    await resolver.flush()
    steps, video_ids = resolver.store.history, {source.video_id for source in sources}
    video_ids |= {step.video_id, *await steps.matched_with(video_ids)}
    return weigh_replacement(step, await steps.uploads_of(video_ids))
