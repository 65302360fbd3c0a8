"""`poll`: each region's YouTube chart into the library, round after round."""

import asyncio
import os
import re
import time
from collections import Counter
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Exit, Option, echo

from sameframe.cli.options import (
    IngestOptions,
    Json,
    period,
)
from sameframe.cli.output import (
    print_error,
    print_json,
)
from sameframe.cli.spool import room, spooled
from sameframe.schemas.chart import Chart
from sameframe.schemas.errors import InputError, SameframeError
from sameframe.schemas.upload import Upload
from sameframe.sources.files import Checked

if TYPE_CHECKING:
    from sameframe.api.library import AsyncLibrary
    from sameframe.sources.youtube import Polled, YouTube


API_ROOT = "https://youtube.googleapis.com"  # the discovery document's `rootUrl`
KEY_VARIABLE = "YOUTUBE_API_KEY"
SHORTEST = timedelta(seconds=1)


async def poll(
    *,
    service: Annotated[str, Argument(metavar="SERVICE", help="youtube.")],
    regions: Annotated[
        list[str], Option("--regions", metavar="CODES", help="Countries, such as JP,TW,HK,KR.")
    ],
    every: Annotated[str, Option(metavar="PERIOD", help="From one round to the next.")] = "4h",
    once: Annotated[bool, Option("--once", help="One round, as for cron.")] = False,
    api_url: Annotated[str, Option(metavar="URL", help="Of the API, or a gateway.")] = API_ROOT,
    options: IngestOptions,
    json: Json = False,
) -> None:
    """Follow YouTube's charts. The key is $YOUTUBE_API_KEY.

    Example: sameframe poll youtube --regions JP,TW,HK,KR --every 4h
    """
    from sameframe.sources.youtube import DAILY_UNITS, KeyRefusedError, YouTube  # loads aiohttp

    if service.lower() != "youtube":
        raise BadParameter("the only service is youtube; another's fetcher can send charts")
    pause = None if once else period(every)
    options.warn_if_hosts_are_ignored()
    library, regions, youtube = options.open(), _regions(regions), YouTube(_key(), api_url)
    if pause is not None and pause < SHORTEST:
        raise InputError("--every must be 1s or more")

    def key_was_refused(polled: "Polled") -> bool:
        return any(isinstance(fault, KeyRefusedError) for fault in polled.faults)

    started = time.monotonic()
    polls = await _round(library, youtube, regions, json)
    if pause:
        _warn_if_over_quota(sum(polled.units for polled in polls), pause, DAILY_UNITS)
    while pause and not all(map(key_was_refused, polls)):
        await asyncio.sleep(started + pause.total_seconds() - time.monotonic())
        started = time.monotonic()
        try:
            polls = await _round(library, youtube, regions, json)
        except SameframeError as error:  # the disk or the broker worked before, and may again
            print_error(error)
    if any(polled.faults for polled in polls):
        raise Exit(1)


@spooled
async def _round(
    library: "AsyncLibrary", youtube: "YouTube", regions: list[str], as_json: bool
) -> list["Polled"]:
    """The library is open only meanwhile, so that no index or worker is held through the wait."""
    polls = []
    async with library, youtube:
        for region in regions:
            polls.append(polled := await youtube.poll(region))
            for fault in polled.faults:
                print_error(SameframeError(f"{region}: {fault}"))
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


async def _events(polled: "Polled") -> AsyncGenerator[Upload | Chart, None]:
    for upload in polled.uploads:
        yield upload
    if polled.chart:
        yield polled.chart


def _summary(polled: "Polled", counts: Counter[str]) -> str:
    kinds = ", ".join(f"{count:,} {status}" for status, count in counts.most_common())
    whole = f"a chart of {len(polled.chart.chart):,}" if polled.chart else "no whole chart"
    return f"{whole}; {kinds or 'no videos'}; quota used: {polled.units}"


def _warn_if_over_quota(units: int, every: timedelta, quota: int) -> None:
    if (daily := round(units * (timedelta(days=1) / every))) > quota:
        echo(
            f"This pace takes {daily:,} units a day, and a key usually has {quota:,}; "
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
