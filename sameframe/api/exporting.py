"""A library's verdicts or clusters as CSV or JSON Lines: a page at a time, all of one moment."""

from collections.abc import AsyncGenerator, AsyncIterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import msgspec
from msgspec import Struct

from sameframe.feeds.spreadsheet import VERDICT_COLUMNS, header, id_cell, lines, verdict_row
from sameframe.schemas.paging import pages
from sameframe.store.database import Database
from sameframe.store.videos import Videos

PAGE = 1000

_json = msgspec.json.Encoder()


class ClusterIds(Struct, frozen=True):
    """One cluster, as a line of an export."""

    cluster_id: str  # its original
    copies: list[str]  # oldest first


async def verdict_table(file: Path, as_json: bool) -> AsyncGenerator[bytes, None]:
    async with Database.frozen(file) as database:
        videos, position = Videos(database), 0
        yield b"" if as_json else header(VERDICT_COLUMNS)
        while page := await videos.verdicts_after(position, PAGE):
            position, verdicts = page[-1][0], [verdict for _, verdict in page]
            if as_json:
                yield _json.encode_lines(verdicts)
            else:
                found = await videos.get([verdict.video_id for verdict in verdicts])
                yield lines(verdict_row(found[verdict.video_id]) for verdict in verdicts)


async def cluster_table(file: Path, as_json: bool) -> AsyncGenerator[bytes, None]:
    """Those with copies. In CSV each member has a row, and its original's comes first."""
    async with Database.frozen(file) as database:
        yield b"" if as_json else header(("cluster_id", *VERDICT_COLUMNS))
        async for clusters in _clusters(database):
            if as_json:
                yield _json.encode_lines(clusters)
                continue
            members = [(c.cluster_id, v) for c in clusters for v in (c.cluster_id, *c.copies)]
            for page in pages(members, PAGE):
                found = await Videos(database).get([video_id for _, video_id in page])
                yield lines([id_cell(cluster), *verdict_row(found[v])] for cluster, v in page)


async def _clusters(database: Database) -> AsyncIterator[list[ClusterIds]]:
    query = """SELECT duplicate_of, video_id FROM videos WHERE duplicate_of IN (
        SELECT DISTINCT duplicate_of FROM videos WHERE duplicate_of > ? ORDER BY 1 LIMIT ?
    ) ORDER BY duplicate_of, since"""
    after = ""
    while rows := await database.read(query, after, PAGE):
        yield [ClusterIds(c, [v for _, v in copies]) for c, copies in groupby(rows, itemgetter(0))]
        after = rows[-1][0]
