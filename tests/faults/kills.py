"""Stop `ingest`, `replay --apply` and `remove` at random moments, and run them again."""

import shutil
import signal
import sqlite3
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from random import Random

from tests.support.commands import Command, Ended, contents, done, expect, read, stream

IN_A_ROW = 4  # stops of one ingest, before it is left to finish
# A replay or a removal writes for about this long, so half of its stops are aimed there.
WRITING_S = 0.05


def kills(
    folder: Path, count: int, seed: int, how: int = signal.SIGKILL, uploads: int = 300
) -> Counter[str]:
    """Half go to `ingest`. Counts them by how far the work had got."""
    dice, tally = Random(seed), Counter[str]()
    commands: dict[str, Sequence[object]] = {
        "ingest": ("ingest", stream(folder, uploads)),
        "apply": ("replay", "--tolerance", 0, "--apply"),
        "remove": ("remove", *(f"v{number}" for number in range(0, uploads, 6))),
    }
    for act, share in zip(commands, (count - count // 4 * 2, count // 4, count // 4), strict=True):
        start, data = None if act == "ingest" else folder / "ingest", folder / "stopped"
        calm, took_s = _run(commands[act], _fresh(folder / act, start))
        wanted = contents(folder / act)
        expect(calm.status == 0 and calm.out, f"{act} failed undisturbed: {calm.said}")
        expect(not start or wanted != contents(start), f"{act} changed nothing")
        while share:
            _fresh(data, start)
            for _ in range(min(share, 1 if start else IN_A_ROW)):
                aimed = bool(start and share % 2)
                after_s = dice.uniform(0, WRITING_S if aimed else took_s)
                ended, _ = _run(commands[act], data, how, after_s, aimed)
                if ended.status == 0:
                    break  # too late, so it does not count
                expect(ended.status in (-how, 128 + how), f"{act}: {ended.status} {ended.said}")
                tally[f"{act}, {_stage(data, ended, start, wanted)}"] += 1
                share -= 1
            if not start or contents(data) != wanted:
                again = done(*commands[act], "--data", data, "--json")
                expect(start or again.out == calm.out, "a resumed ingest printed other verdicts")
            expect(contents(data) == wanted, f"a resumed {act} left another library")
    return tally


def _fresh(data: Path, start: Path | None) -> Path:
    shutil.rmtree(data, ignore_errors=True)
    return shutil.copytree(start, data) if start else data


def _run(
    words: Sequence[object], data: Path, how: int = 0, after_s: float = 0, aimed: bool = False
) -> tuple[Ended, float]:
    """Time counts from when it opens the library or, if `aimed`, from when it first writes."""
    command = Command(*words, "--data", data, "--json")
    while command.process.poll() is None:
        with suppress(FileNotFoundError):
            if (data / "sameframe.db-wal").stat().st_size or not aimed:
                break
        time.sleep(0.002)
    started = time.monotonic()
    if how:
        time.sleep(after_s)
        command.process.send_signal(how)
    return command.wait(), time.monotonic() - started


def _stage(data: Path, ended: Ended, start: Path | None, wanted: object) -> str:
    """Checks what a stop left."""
    expect(read(data, "PRAGMA integrity_check") == [("ok",)], "the file is damaged")
    try:
        now = contents(data)
    except sqlite3.OperationalError:
        expect(not (start or ended.out), "the library is gone")
        return "before the ledger"
    if start:
        expect(now == wanted or (now == contents(start) and not ended.out), "half of it is done")
    else:
        kept = {verdict for (verdict,) in read(data, "SELECT verdict FROM verdicts")}
        expect(kept >= {*ended.out.split("\n")[:-1]}, "a verdict was printed, and is lost")
    last = "SELECT coalesce(max(seq), 1) FROM ledger"
    if read(data, last) == (read(start, last) if start else [(1,)]):
        return "before the ledger"
    return "all recorded" if now == wanted else "in the ledger, and not all recorded"
