"""Keep a server busy, and watch its memory, open files, threads and temporary files."""

import json
import re
import time
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
from PIL import ImageOps

from tests.faults.mutations import filmed, frames, mutated
from tests.support.commands import Server, blots, encoded, expect, server, spelled
from tests.support.site import Request, Site, cut_short

UPLOADS_A_ROUND = 20
INDEX_BYTES = 300  # for each stored picture
SPARE_BYTES = 16 << 20  # for the allocator, and SQLite's caches
CACHE_BYTES = 8 << 20  # in each worker, whose caches of sketches and keypoints fill slowly
SPARE_FILES = 36  # the connections to one host that may be kept open
WARM_ROUNDS = 50  # until then workers are loading libraries, and memory says nothing
PAGES = "/", "/?region=JP", "/search?q=blots", "/review", "/status", "/api/verdicts", "/health"


class Usage(NamedTuple):
    memory: float  # resident, and not a file's
    files: float  # sockets and pipes too
    threads: float


def soak(folder: Path, rounds: int, seed: int, round_s: float = 1) -> Counter[str]:
    dice, tally, usages = Random(seed), Counter[str](), list[dict[Path, Usage]]()
    (scratch := folder / "temporary").mkdir()
    with Site() as site, server(folder / "data", env={"TMPDIR": str(scratch)}) as api:
        site.routes = {"/picture": _picture, "/video": _video, "/cut": cut_short}
        site.routes["/damaged"] = lambda request: request.answer(
            200, mutated(_copy(1), Random(request.path))
        )
        started = time.monotonic()
        for number in range(rounds):
            _round(api, site.url, number, dice, tally)
            usages.append(_usages(api))
            time.sleep(max(0, started + (number + 1) * round_s - time.monotonic()))
        tally["seconds"] = round(time.monotonic() - started)
        while (known := api.ask("/api/status")[1]["library"])["videos"] < (
            tally["uploads"] - tally["removals"]
        ):
            expect(time.monotonic() - started < tally["seconds"] + 60, f"some are lost: {known}")
            time.sleep(0.1)
        expect(not [*scratch.glob("sameframe-*")], f"files are left in {scratch}")
    tally.update({name: known[name] for name in ("unique", "related", "duplicate", "failed")})
    _judge(usages, Path(f"/proc/{api.command.process.pid}"), tally)
    return tally


def _judge(usages: list[dict[Path, Usage]], parent: Path, tally: Counter[str]) -> None:
    """Compares the second quarter of the run, when all has started, with the last."""
    quarters = [usages[len(usages) * n // 4 : len(usages) * (n + 1) // 4] for n in range(4)]
    # Workers start when they are first needed, and a new one is no leak.
    workers = quarters[1][0].keys() - {parent}
    expect(workers <= usages[-1].keys(), "a worker was lost")
    for name, processes, room in (
        ("server", {parent}, INDEX_BYTES * tally["uploads"] / 2 + SPARE_BYTES),
        ("workers", workers, CACHE_BYTES * len(workers)),
    ):
        _, early, _, late = medians = [_median(quarter, processes) for quarter in quarters]
        for number, usage in enumerate(medians, 1):
            figures = usage._asdict().items()
            tally.update({f"{name}: {k} in quarter {number}": round(v) for k, v in figures})
        cold = len(usages) < 4 * WARM_ROUNDS
        expect(cold or late.memory <= early.memory + room, f"memory grew: {tally}")
        expect(late.files <= early.files + SPARE_FILES, f"open files grew: {tally}")


def _median(samples: list[dict[Path, Usage]], processes: Collection[Path]) -> Usage:
    totals = [np.sum([each[p] for p in processes if p in each], axis=0) for each in samples]
    return Usage(*np.median(totals, axis=0).tolist())


def _round(api: Server, site: str, number: int, dice: Random, tally: Counter[str]) -> None:
    def ask(what: str, path: str, body: bytes | None = None, status: int = 200) -> None:
        answered, answer = api.ask(path, body)
        expect(answered == status, f"{path} got {answered}: {answer}")
        tally[what] += 1

    first, uploads = number * UPLOADS_A_ROUND, []
    for n in range(first + 1, first + UPLOADS_A_ROUND):
        path = dice.choices(["picture", "damaged", "cut", "absent", "video"], [92, 3, 2, 2, 1])[0]
        name = "video_url" if path == "video" else "thumbnail_url"
        about = {
            "title": f"Blots {spelled(n)}",
            "region": dice.choice(["JP", "US"]),
            "channel_id": n % 97,
        }
        uploads.append({"video_id": f"v{n}", name: f"{site}/{path}?{n}", **about})
    ask("uploads", "/api/uploads", json.dumps(uploads).encode(), 202)
    tally["uploads"] += len(uploads) - 1
    ask("uploads", f"/api/files?video_id=v{first}", encoded(blots(first)))
    ask("lookups", "/api/lookup", _copy(dice.randint(0, first)))
    ask("bad requests", dice.choice(["/api/lookup", "/api/uploads"]), b"[nonsense", 400)
    ask("pages", PAGES[number % len(PAGES)])
    if number % 5 == 4:
        gone = {"video_ids": [f"v{first - UPLOADS_A_ROUND}"]}
        ask("removals", "/api/removals", json.dumps(gone).encode())


def _copy(seed: int) -> bytes:
    return encoded(ImageOps.mirror(blots(seed)))


def _picture(request: Request) -> None:
    """One in eight is a copy."""
    n = int(request.path.partition("?")[2])
    request.answer(200, _copy(Random(n).randrange(n)) if n % 8 == 7 else encoded(blots(n)))


def _video(request: Request) -> None:
    request.answer(200, filmed(frames(int(request.path.partition("?")[2]), 25)))


def _usages(api: Server) -> dict[Path, Usage]:
    usages = {}
    for process in api.command.processes():
        with suppress(OSError, KeyError):  # it has just ended
            status = dict(re.findall(r"(\w+):\s+(\d+)", (process / "status").read_text()))
            files = len([*(process / "fd").iterdir()])
            usages[process] = Usage(int(status["RssAnon"]) << 10, files, int(status["Threads"]))
    return usages
