"""Every stage on Kafka must make the same entries of the ledger topic, whatever it has erased."""

import asyncio
from contextlib import aclosing
from datetime import timedelta
from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from sameframe.demo.scenes import scene
from sameframe.schemas.ledger import Act, Failed, Fingerprinted, Place, Unchanged, Uploaded
from sameframe.schemas.paging import pages
from sameframe.schemas.received import nanoseconds
from sameframe.schemas.upload import Upload
from sameframe.store.admission import Sent, admit
from sameframe.store.database import IN_MEMORY, Database
from sameframe.store.erasure import erase_content, erase_uploads
from tests.histories import NOW
from tests.pictures import fingerprint_of

PICTURES = [fingerprint_of(scene(seed)) for seed in range(3)]


async def admitted(records, batch, erases):
    """The entries, and how many fingerprints are stored in the end."""
    entries = []
    async with aclosing(await Database.open(IN_MEMORY)) as database:
        for some in pages(records, batch):
            async with database.transaction() as transaction:
                entries += (new := await admit(transaction, some, redelivers=True))
                for entry in (each for each in new if erases and each and each.drops):
                    if isinstance(entry.event, Act):
                        await erase_uploads(transaction, entry.seq, entry.drops, keeps_keys=True)
                    else:
                        await erase_content(transaction, entry.seq, entry.drops)
        [(stored,)] = await database.read("SELECT count(*) FROM fingerprints")
    return entries, stored


def topic(seed):
    """Uploads that are repeated, delivered twice, late or by a stale reference; and removals."""
    dice, records, brought = Random(seed), [], []
    for offset in range(60):
        at, name = NOW + timedelta(seconds=offset), dice.choice("ab")
        received = nanoseconds(at - timedelta(seconds=dice.choice([0.5, 0.5, 4.5])))
        upload = Upload(video_id=name, thumbnail_url="x", title=dice.choice("12"))
        key, kind = f"{name} {upload.title} {dice.randrange(3)}".encode(), dice.randrange(10)
        if kind == 0:
            event = Act(b"%d" % offset, "remove", (name,))
        elif kind == 1:
            event = Failed(key, upload, "it timed out", received=received)
        elif kind == 2 and records:
            event = dice.choice(records).event
        elif kind < 6 and (own := [e for e in brought if e.event.upload.video_id == name]):
            earlier = dice.choice(own[-3:]).seq
            event = Unchanged(key, received, name, earlier, dice.choice([earlier, upload]), Place())
        else:
            picture = dice.choice(PICTURES)
            event = Fingerprinted(key, upload, picture, received=received, own_path=name == "b")
        records.append(Sent(at, event, offset))
        if offset % 15 == 5:
            entries, _ = asyncio.run(admitted(records, 1, erases=False))
            brought = [entry for entry in entries if entry and entry.media]
    return records


@settings(max_examples=30)
@given(st.integers(), st.sampled_from([2, 7, 60]))
def test_entries_depend_on_neither_batches_nor_erasure(seed, batch):
    records = topic(seed)
    entries, _ = asyncio.run(admitted(records, 1, erases=False))
    again, stored = asyncio.run(admitted(records, batch, erases=True))
    assert again == entries

    held = {}
    for entry in filter(None, entries):
        held |= {video_id: set() for video_id in entry.drops}
        if isinstance(entry.event, Uploaded) and entry.media:
            held.setdefault(entry.event.upload.video_id, set()).add(entry.media.picture)
        assert entry.pictures == sum(map(len, held.values()))
    assert stored == len(set().union(*held.values()))


def test_an_upload_that_is_delivered_twice_is_one_entry_and_one_sent_again_is_two():
    event = Fingerprinted(b"key", Upload(video_id="a", thumbnail_url="x"), PICTURES[0], received=5)
    events = event, event, replace(event, received=6), replace(event, received=6)
    entries, stored = asyncio.run(admitted([Sent(NOW, each) for each in events], 9, False))
    assert ([entry and entry.seq for entry in entries], stored) == ([1, None, 2, None], 1)
