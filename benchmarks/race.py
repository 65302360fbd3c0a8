"""Time shell commands side by side, as whole processes: in turn, several times, with medians."""

import argparse
import statistics
import subprocess
import time
from tempfile import TemporaryDirectory


def seconds(command: str) -> float:
    with TemporaryDirectory() as scratch:
        started = time.perf_counter()
        quiet = subprocess.DEVNULL
        subprocess.run(
            command.replace("{}", scratch), shell=True, check=True, stdout=quiet, stderr=quiet
        )
        return time.perf_counter() - started


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.race", description=__doc__)
    parser.add_argument("commands", nargs="+", help="{} stands for an empty folder")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--uploads", type=int, help="to report a rate too")
    args = parser.parse_args()
    rounds = [[seconds(command) for command in args.commands] for _ in range(args.runs)]
    for command, times in zip(args.commands, zip(*rounds, strict=True), strict=True):
        median = statistics.median(times)
        rate = f"{args.uploads / median:6.0f}/s" if args.uploads else ""
        print(f"{median:6.2f} s ({min(times):.2f} to {max(times):.2f}) {rate}  {command}")
