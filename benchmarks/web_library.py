"""Give another library's fingerprints titles, regions, ranks and copies, for timing the pages.

They are entered without being searched, like those of `distractors`. One in nine is the same file
as an earlier one. Sightings are spread over a month, so most have left the feeds.
"""

import argparse
import asyncio
import sqlite3
from contextlib import aclosing, closing
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from pathlib import Path
from random import Random

from benchmarks.distractors import leave_snapshot
from sameframe.agents.fingerprinter import upload_key
from sameframe.agents.resolver import resolve
from sameframe.matching.distances import candidate
from sameframe.matching.verify.measure import measure
from sameframe.schemas.evidence import Evidence
from sameframe.schemas.fingerprint import Media
from sameframe.schemas.ledger import Fingerprinted
from sameframe.schemas.upload import Upload
from sameframe.store.folder import DATABASE, Folder
from sameframe.store.ledger_rows import PICTURE

BATCH = 2000
COPIES, RANKED = 1 / 9, 0.5
MONTH_S = 30 * 86_400
VOCABULARY = 20_000
# Each region's language, the letters of its words, their lengths, and what stands between them.
REGIONS = {
    "US": ("en", "etaoinshrdlcumwfgypb", (2, 9), " "),
    "GB": ("en", "etaoinshrdlcumwfgypb", (2, 9), " "),
    "JP": (
        "ja",
        "".join(map(chr, [*range(0x3042, 0x3094)] * 9 + [*range(0x4E00, 0x5200)])),
        (2, 4),
        "",
    ),
    "KR": ("ko", "".join(map(chr, range(0xAC00, 0xD7A3, 14))), (2, 4), " "),
    "TW": ("zh", "".join(map(chr, range(0x4E00, 0x5A00))), (2, 3), ""),
}
ZIPF = [*accumulate(1 / rank for rank in range(1, VOCABULARY + 1))]


def vocabulary(region: str) -> list[str]:
    language, letters, lengths, _ = REGIONS[region]
    dice = Random(language)
    return ["".join(dice.choices(letters, k=dice.randint(*lengths))) for _ in range(VOCABULARY)]


WORDS = {region: vocabulary(region) for region in REGIONS}


def words(dice: Random, region: str, count: int) -> list[str]:
    """As often as real words: the commonest is in half of the region's titles."""
    return dice.choices(WORDS[region], cum_weights=ZIPF, k=count)


def described(dice: Random, number: int, now: datetime) -> Upload:
    region = dice.choice([*REGIONS])
    language, _, _, gap = REGIONS[region]
    seen_at = now - timedelta(seconds=dice.uniform(0, MONTH_S))
    return Upload(
        video_id=f"v{dice.getrandbits(40):010x}{number}",
        thumbnail_url="composed",
        title=gap.join(words(dice, region, dice.randint(4, 10))),
        channel_id=f"channel-{dice.randrange(50_000)}",
        region=region,
        language=language,
        published_at=seen_at - timedelta(days=dice.uniform(0, 10)),
        seen_at=seen_at,
        rank=dice.randint(1, 200) if dice.random() < RANKED else None,
    )


async def fill(source: Path, data: Path, count: int) -> None:
    folder, dice, now = await Folder.open(data, create=True), Random(0), datetime.now(UTC)
    query = (
        "SELECT p.body FROM contents JOIN fingerprints p ON p.key = picture ORDER BY seq LIMIT ?"
    )
    async with aclosing(folder.database):
        await folder.database.read("PRAGMA synchronous = OFF")
        await folder.database.read("PRAGMA cache_size = -1000000")
        seq, originals = await folder.videos.resolved(), list[tuple[int, str, Media]]()
        with closing(sqlite3.connect(f"{(source / DATABASE).as_uri()}?mode=ro", uri=True)) as db:
            rows = db.execute(query, [count])
            while page := rows.fetchmany(BATCH):
                events, evidence = [], {}
                for (body,) in page:
                    seq, media = seq + 1, Media(PICTURE.decode(body))
                    if is_copy := originals and dice.random() < COPIES:
                        other_seq, other_id, media = dice.choice(originals)
                        found = candidate(media, other_seq, other_id, media, measure(media, media))
                        evidence[seq] = Evidence((found,))
                    upload = described(dice, seq, now)
                    events.append(Fingerprinted(upload_key(upload), upload, media.picture))
                    originals += [(seq, upload.video_id, media)] * (not is_copy)
                del originals[:-BATCH]
                entries = await folder.ledger.entries(await folder.ledger.append(events))
                await resolve(folder.videos, folder.videos.record, entries, evidence, {})
        await leave_snapshot(folder)
    print(f"{seq - 1:,} videos")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.web_library", description=__doc__)
    parser.add_argument("source", type=Path, help="a library made by benchmarks.distractors")
    parser.add_argument("data", type=Path, help="the new library")
    parser.add_argument("--count", type=int, default=500_000)
    args = parser.parse_args()
    asyncio.run(fill(args.source.absolute(), args.data, args.count))


if __name__ == "__main__":
    main()
