"""Ledgers with made-up measurements, for testing decisions by the thousand on real SQLite."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from random import Random

from sameframe.replay.outcomes import redecide
from sameframe.schemas.evidence import Candidate, Comparison, Distances, Evidence
from sameframe.schemas.history import Observation, OperatorAction
from sameframe.schemas.ledger import Act, Entry, PolicySet, Uploaded
from sameframe.schemas.upload import Upload

NOW = datetime(2026, 1, 1, tzinfo=UTC)
ACTIONS = ["same", "apart", "original", "forget", "remove", "block", "lift"]


def comparison(dice):
    """Anywhere from a near-exact copy to a faint likeness."""
    agreement, cover = 1 - dice.random() ** 2 * 0.5, 1 - dice.random() ** 2 * 0.85
    edits = ("mirrored",) * (dice.random() < 0.2)
    shares = agreement, agreement, 1, 1, 0.5, 1, cover
    return Comparison(False, *shares, False, 0, 0, None, 1, 0, 0, edits, (0, 0, 1, 1))


def history(seed, length, videos):
    """Steps: an action, or an upload's step as a function of the entries' numbers."""
    dice, steps, uploads = Random(seed), [], []
    for step in range(length):
        own, other = (f"v{n}" for n in dice.sample(range(videos), 2))
        if uploads and dice.random() < 0.35:
            action = dice.choice(ACTIONS)
            ids = (own, other)[: 1 + (action == "remove" and dice.random() < 0.3)]
            steps.append(Act(b"%d" % step, action, ids, other if action in ACTIONS[:2] else None))
            uploads = [u for u in uploads if not (action == "remove" and u[1] in ids)]
            continue
        digest = dice.choice([None, b"new", *[own.encode()] * 8])
        near = [u for u in uploads if u[1] != own and digest and dice.random() < 0.5][:5]
        facts = dice.choice([None, None, "a", "b"]), dice.choice([None, None, 60, 60, 600]), None
        steps.append((own, facts, digest, [(*u, comparison(dice)) for u in near]))
        uploads += [(step, own)] * bool(digest)
    return steps


async def resolve(videos, steps, batch):
    """`steps` are numbered as `history` made them, with policies added anywhere."""
    events, seqs = [], []
    for seq, step in enumerate(steps, await videos.resolved() + 1):
        seqs += [seq] * (not isinstance(step, PolicySet))
        if isinstance(step, tuple):
            own, facts, digest, near = step
            candidates = tuple(
                Candidate(seqs[n], other, ("code",), Distances(9, 9, 9, 9), compared)
                for n, other, compared in near
            )
            step = Observation(seq, NOW, own, *facts, digest, None, Evidence(candidates))
        events.append(step)
    for start in range(0, len(events), batch):
        await decide(videos, events[start : start + batch])


async def decide(videos, steps):
    """Each step is an upload's step, an action or a policy."""
    entries, made = [], {}
    for seq, step in enumerate(steps, await videos.resolved() + 1):
        if isinstance(step, Observation):
            made[seq] = [step]
            facts = {"channel_id": step.channel_id, "duration_s": step.duration_s}
            step = Uploaded(Upload(video_id=step.video_id, thumbnail_url="x", **facts), 0, 0)
        elif isinstance(step, Act):
            made[seq] = [
                OperatorAction(seq, NOW, v, step.action, step.other) for v in step.video_ids
            ]
        entries.append(Entry(seq, NOW, step))
    await redecide(videos, entries, made)


def table(data, sql):
    with closing(sqlite3.connect(data / "sameframe.db", isolation_level=None)) as db:
        return sorted(db.execute(sql), key=repr)
