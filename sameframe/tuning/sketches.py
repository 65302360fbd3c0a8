"""What to show of each pair: the stored sketches, as JPEGs."""

from collections.abc import Sequence

from sameframe.schemas.fingerprint import Media
from sameframe.schemas.paging import pages
from sameframe.store.ledger import Ledger
from sameframe.tuning.records import Key, Pair

PLACES = (0.2, 0.5, 0.8)  # of the frames that stand for a video
PAGE = 20  # pairs at a time, since a video's entry may be a megabyte

Sketches = dict[Key, tuple[list[bytes], list[bytes]]]  # of the earlier, and of the later


async def sketches_of(ledger: Ledger, pairs: Sequence[Pair]) -> Sketches:
    found: Sketches = {}
    for page in pages(pairs, PAGE):
        stored = await ledger.media({s.seq for pair in page for s in (pair.earlier, pair.later)})
        entries = {seq: media for seq, (_, media) in stored.items()}
        for pair in page:
            earlier, later, shared = pair.earlier, pair.later, pair.segment
            found[pair.key] = (
                _shown(
                    entries.get(earlier.seq),
                    (shared.other_start_s, shared.other_end_s) if shared else None,
                ),
                _shown(entries.get(later.seq), (shared.start_s, shared.end_s) if shared else None),
            )
    return found


def _shown(entry: Media | None, span: tuple[float, float] | None) -> list[bytes]:
    """Keyframes from the footage that they share; or else the thumbnail, and any keyframes."""
    if entry is None:
        return []
    thumbnail = [entry.picture.jpeg] if entry.picture else []
    if not (footage := entry.footage) or not footage.keyframes:
        return thumbnail
    start, end = span or (0, footage.duration_s)
    frames = [footage.keyframe_near(start + place * (end - start)) for place in PLACES]
    return [*thumbnail * (span is None), *dict.fromkeys(f.fingerprint.sketch for f in frames)]
