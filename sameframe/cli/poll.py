"""`poll youtube`: each region's chart into the library, round after round."""

import asyncio
import os
import re
import time
from collections import Counter
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from datetime import UTC, datetime, timedelta

from typer import echo

from sameframe.cli.ingest import Judge
from sameframe.cli.output import complain, print_json
from sameframe.cli.spool import room, spooled
from sameframe.schemas.chart import Chart
from sameframe.schemas.errors import InputError, SameframeError
from sameframe.schemas.upload import Upload
from sameframe.sources.given import Checked
from sameframe.sources.youtube import DAILY_UNITS, KeyRefusedError, Polled, YouTube

KEY_VARIABLE = "YOUTUBE_API_KEY"
SHORTEST = timedelta(seconds=1)


async def run_poll(
    library: Judge, api_url: str, codes: Sequence[str], every: timedelta | None, as_json: bool
) -> bool:
    """Whether the last round had no fault. With `every`, it ends only if the key is refused."""
    regions, youtube = _regions(codes), YouTube(_key(), api_url)
    if every is not None and every < SHORTEST:
        raise InputError("--every must be 1s or more")
    started = time.monotonic()
    polls = await _round(library, youtube, regions, as_json)
    if every:
        _mind_the_quota(sum(polled.units for polled in polls), every)
    while every and not all(map(_key_was_refused, polls)):
        await asyncio.sleep(started + every.total_seconds() - time.monotonic())
        started = time.monotonic()
        try:
            polls = await _round(library, youtube, regions, as_json)
        except SameframeError as error:  # the disk or the broker worked before, and may again
            complain(error)
    return not any(polled.faults for polled in polls)


@spooled
async def _round(
    library: Judge, youtube: YouTube, regions: list[str], as_json: bool
) -> list[Polled]:
    """The library is open only meanwhile, so that no index or worker is held through the wait."""
    polls = []
    async with library, youtube:
        for region in regions:
            polls.append(polled := await youtube.poll(region))
            for fault in polled.faults:
                complain(SameframeError(f"{region}: {fault}"))
            counts = Counter[str]()
            async with aclosing(library.ingest(Checked(_events(polled)))) as verdicts:
                async for verdict in verdicts:
                    counts[verdict.status] += 1
                    if as_json:
                        print_json(verdict)
                        await room()
            echo(
                f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {region}: {_summary(polled, counts)}",
                err=True,
            )
    return polls


async def _events(polled: Polled) -> AsyncGenerator[Upload | Chart, None]:
    for upload in polled.uploads:
        yield upload
    if polled.chart:
        yield polled.chart


def _summary(polled: Polled, counts: Counter[str]) -> str:
    kinds = ", ".join(f"{count:,} {status}" for status, count in counts.most_common())
    whole = f"a chart of {len(polled.chart.chart):,}" if polled.chart else "no whole chart"
    return f"{whole}; {kinds or 'no videos'}; quota used: {polled.units}"


def _key_was_refused(polled: Polled) -> bool:
    return any(isinstance(fault, KeyRefusedError) for fault in polled.faults)


def _mind_the_quota(units: int, every: timedelta) -> None:
    if (daily := round(units * (timedelta(days=1) / every))) > DAILY_UNITS:
        echo(
            f"This pace takes {daily:,} units a day, and a key usually has {DAILY_UNITS:,}; "
            "lengthen --every.",
            err=True,
        )


def _key() -> str:
    if not (key := os.environ.get(KEY_VARIABLE, "").strip()):
        raise InputError(f"set {KEY_VARIABLE} to a key for the YouTube Data API v3")
    if not re.fullmatch(r"[\w.~+/=-]+", key, re.ASCII):
        raise InputError(
            f"{KEY_VARIABLE} holds a quote, a space or another character that no key has"
        )
    return key


def _regions(codes: Sequence[str]) -> list[str]:
    regions = [code.upper() for each in codes for code in each.replace(",", " ").split()]
    for region in regions or [""]:
        if not re.fullmatch("[A-Z]{2}", region):
            raise InputError(f"{region!r:.20} is not a two-letter country; write it like JP,TW")
    return [*dict.fromkeys(regions)]
