"""Break sameframe in one way, on Linux. It prints counts, or stops at the first fault."""

import argparse
import signal
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.faults.damage import damage
from tests.faults.doors import DOORS, Door
from tests.faults.hostile import bad_servers, giant_files, giant_lines, withstand
from tests.faults.kills import kills
from tests.faults.mutations import mutations
from tests.faults.soak import soak

Run = Callable[[Path, int, int, Door], Counter[str]]

# Each with its full count: of stops, of inputs, of damaged files, of seconds, or a line's bytes.
RUNS: dict[str, tuple[Run, int]] = {
    "kill": (lambda folder, count, seed, _: kills(folder, count, seed), 200),
    "interrupt": (lambda folder, count, seed, _: kills(folder, count, seed, signal.SIGINT), 40),
    "mutate": (mutations, 10_000),
    "damage": (lambda folder, count, seed, _: damage(folder, count, seed), 100),
    "soak": (lambda folder, count, seed, _: soak(folder, count, seed), 1200),
    "giants": (lambda f, n, _, door: withstand(f, giant_files(), giant_lines(n), door), 200 << 20),
    "servers": (lambda folder, _, __, door: withstand(folder, bad_servers(True), [], door), 0),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("run", choices=RUNS)
    parser.add_argument("--count", type=int, help="default: the full size")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--through", choices=DOORS, default="cli", help="mutate, giants, servers")
    args = parser.parse_args()
    (run, count), started = RUNS[args.run], time.monotonic()
    with TemporaryDirectory(prefix="faults-") as folder:
        tally = run(Path(folder), args.count or count, args.seed, DOORS[args.through])
    for what, number in sorted(tally.items()):
        print(f"{number:>13,}  {what}")
    print(f"No fault, in {time.monotonic() - started:.0f} s.")


if __name__ == "__main__":
    main()
