"""After any history, the verdicts are those of a fresh ingest of what survives, matches and all.

The pictures are real, and so are the search, the verification and the store.
"""

import asyncio
from contextlib import aclosing
from datetime import timedelta
from functools import cache
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from sameframe import Policy
from sameframe.demo.reuploads import EDITS
from sameframe.demo.scenes import scene
from sameframe.matching.index.shortlists import SHORTLISTS
from sameframe.schemas.fingerprint import CODE_BITS
from sameframe.schemas.ledger import Act, Failed, Fingerprinted, PolicySet, new_act
from sameframe.schemas.received import now_ns
from sameframe.schemas.upload import Upload
from sameframe.store.folder import Folder
from sameframe.streams.embedded.runtime import Embedded
from tests.histories import NOW
from tests.pictures import fingerprint_of, slide

CROWD = max(rule.length for rule in SHORTLISTS) + 6
POLICIES = Policy(4), Policy(10), Policy(25), Policy(10, edits={"mirrored": "related"})
KINDS = [None, None, None, *EDITS]  # of a picture's copies
LASTING = ["w0", "w1", "w2"]  # never removed, since a placeholder is remembered for good


@cache
def picture(seed, edit=None):
    return fingerprint_of(EDITS[edit](scene(seed)) if edit else scene(seed))


@cache
def card():
    return fingerprint_of(slide("This video is unavailable"))


@cache
def crowded_out(seed):
    """A picture; unlike ones with codes that are closer to its copy's; and that copy."""
    dice, copy = Random(seed), picture(seed)

    def at(bits, fingerprint):
        flips = sum(1 << bit for bit in dice.sample(range(CODE_BITS), bits))
        code = (int.from_bytes(copy.code) ^ flips).to_bytes(len(copy.code))
        return replace(fingerprint, code=code, zooms=b"")

    strangers = [at(82, picture(seed + 1 + number)) for number in range(CROWD)]
    return at(83, replace(copy, digest=bytes(32))), strangers, at(0, copy)


class Verifier:
    """Remembers each pair's result. While it is `dying`, it fails."""

    dying = False

    async def run(self, function, own, others, pace):
        if self.dying:
            raise RuntimeError("the process is gone")
        return [self._pair(function, own, other) for other in others]

    @staticmethod
    @cache
    def _pair(function, own, other):
        return function(own, [other])[0]


class History:
    """`steps` is all that happens, and `survivors` the same without what was taken away."""

    def __init__(self, seed):
        self.dice, self.steps, self.survivors = Random(seed), [], []
        self.policy, self._hour, self._names = Policy(10), 0, 0
        self._live = {}  # each video's family, and its last picture
        self._corrected, self._overwritten, self._written = set(), 60, set()
        for number, name in enumerate(LASTING):
            self._send(self._upload(name, picture(50 + number)))
        self._strangers(70)
        for _ in range(CROWD):
            self.arrive(family=1)
        happenings = [self.arrive] * 3 + [self.remove] * 3 + [self.change, self.see_again] * 2
        happenings += [self.come_late, self.outage, self.lose_verifier, self.thin_out]
        happenings += [self.overwrite] * 2
        for _ in range(30):
            self.dice.choice([*happenings, self.switch_policy, self.correct])()

    def arrive(self, family=None):
        family = family or self.dice.choice([1, 1, 2, 3])
        self._names += 1
        self._show(f"v{self._names}", family, picture(family, self.dice.choice(KINDS)))

    def change(self):
        """To another copy of its picture, or to one that it had before."""
        family, _ = self._live[name := self._any()]
        self._show(name, family, picture(family, self.dice.choice(KINDS[:5])))

    def see_again(self):
        name, facts = self._any(), self.dice.choice([{}, {"duration_s": 60}, {"duration_s": 600}])
        event = self._upload(name, self._live[name][1], region="JP", **facts)
        failed = Failed(event.key, event.upload, "it timed out", received=event.received)
        self._send(self.dice.choice([event, event, failed]))

    def come_late(self):
        event = self._upload(self._any(), picture(2, self.dice.choice(KINDS)), title="Stale")
        self._send(replace(event, upload=replace(event.upload, seen_at=NOW)))

    def outage(self):
        for name in [*LASTING, *self.dice.sample([*self._live], 3)]:
            self._send(self._upload(name, card()))

    def overwrite(self):
        """With a new picture, a copy of what it showed, or a copy of what older videos show."""
        seed = self._overwritten = self._overwritten + (self.dice.random() < 0.5)
        family = self.dice.choice([seed, seed, 1, 2])
        unused = [kind for kind in EDITS if (family, kind) not in self._written]
        self._written.add(shown := (family, self.dice.choice(unused)))
        self._forget(name := "/pictures/own.jpg")
        self._send(replace(self._upload(name, picture(*shown)), own_path=True))
        self.arrive(family=family)

    def remove(self):
        """Mostly the oldest, which every shortlist holds. One of them is still being fetched."""
        free = [name for name in self._live if name not in self._corrected]
        count = self.dice.randint(1, min(4, len(free) - 4)) if len(free) > 8 else 0
        if names := free[:count] if self.dice.random() < 0.7 else self.dice.sample(free, count):
            self.steps.append((self._upload(names[0], picture(3)), new_act("remove", (*names,))))
        for name in names:
            self._forget(name)
            del self._live[name]

    def lose_verifier(self):
        self.steps.append("dying")
        self.arrive()
        self.steps += ["mended", new_act("recheck")]

    def switch_policy(self):
        self.policy = self.dice.choice(POLICIES)
        self.steps.append(PolicySet(self.policy))

    def correct(self):
        own, other = self.dice.sample([*self._live], 2)
        self._corrected |= {own, other}
        self._send(new_act(self.dice.choice(["apart", "same"]), (own,), other))

    def _strangers(self, seed):
        """They fill a copy's shortlists and are never verified, so it misses its original."""
        original, strangers, copy = crowded_out(seed)
        self._send(self._upload("crowded", original))
        for number, stranger in enumerate(strangers):
            self._send(self._upload(f"stranger{number}", stranger))
        self._send(self._upload("crowded out", copy))
        self._crowd = [f"stranger{number}" for number in range(len(strangers))]

    def thin_out(self):
        count = self.dice.randint(1, len(self._crowd) or 1)
        names, self._crowd = self._crowd[:count], self._crowd[count:]
        self.steps += [new_act("remove", (*names,))] * bool(names)
        for name in names:
            self._forget(name)

    def _any(self):
        return self.dice.choice([*self._live])

    def _show(self, name, family, fingerprint):
        self._live[name] = family, fingerprint
        self._send(self._upload(name, fingerprint))

    def _upload(self, name, fingerprint, **fields):
        self._hour += 1
        seen_at = NOW + timedelta(hours=self._hour)
        upload = Upload(video_id=name, thumbnail_url="x", seen_at=seen_at, **fields)
        return Fingerprinted(b"%d" % self._hour, upload, fingerprint, received=1)

    def _send(self, event):
        self.steps.append(event)
        self.survivors.append(event)

    def _forget(self, name):
        self.survivors = [
            e for e in self.survivors if isinstance(e, Act) or e.upload.video_id != name
        ]


def received_now(event):
    return replace(event, received=now_ns()) if hasattr(event, "received") else event


async def ending(steps, rebuilds=False, **options):
    with TemporaryDirectory() as data:
        folder, verifier = await Folder.open(Path(data), create=True), Verifier()
        await folder.database.read("PRAGMA synchronous = OFF")
        async with (
            aclosing(folder.database),
            aclosing(Embedded(folder, verifier, **options)) as runtime,
        ):
            for step in [*steps, "mended"]:
                if isinstance(step, str):
                    await runtime.wait_for(await folder.ledger.last())
                    verifier.dying = step == "dying"
                elif isinstance(step, tuple):  # the upload is accepted first, and fetched last
                    await folder.ledger.append([step[1], received_now(step[0])])
                else:
                    await folder.ledger.append([received_now(step)])
            if rebuilds:
                await runtime.rebuild()
            verdicts = await folder.videos.verdicts_after(0, 10_000)
    # Whether a list was full is a fact about the search that was made, and not about the video.
    return {
        verdict.video_id: replace(verdict, revision=0, capped=False)
        for _, verdict in verdicts
        if verdict.status != "removed"
    }


@settings(max_examples=6)
@given(st.integers(), st.sampled_from([(1, 1024), (3, 5)]), st.booleans())
def test_a_long_life_ends_as_a_fresh_ingest_of_its_survivors(seed, cut, rebuilds):
    history, (shards, batch) = History(seed), cut
    lived = asyncio.run(ending(history.steps, rebuilds, shards=shards, batch=batch))
    assert lived == asyncio.run(ending([PolicySet(history.policy), *history.survivors]))


@pytest.mark.parametrize("shards", [1, 3])
def test_a_copy_finds_its_original_once_the_strangers_before_it_are_removed(shards):
    original, strangers, copy = crowded_out(70)
    uploads = [
        Fingerprinted(b"%d" % n, Upload(video_id=str(n), thumbnail_url="x"), each, received=1)
        for n, each in enumerate([original, *strangers, copy])
    ]
    *names, last = (upload.video_id for upload in uploads[1:])
    assert asyncio.run(ending(uploads, shards=shards))[last].status == "unique"
    removals = [new_act("remove", (name,)) for name in names]
    assert asyncio.run(ending(uploads + removals, shards=shards))[last].duplicate_of == "0"
