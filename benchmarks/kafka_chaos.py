"""A stream through a broker and workers that are killed, against an undisturbed run."""

import argparse
import json
import sys
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.faults.chaos import run
from tests.support.kafka import Node, Rig, read_stream


def main() -> None:
    parser = argparse.ArgumentParser("python -m tests.faults.chaos", description=__doc__)
    parser.add_argument("stream", type=Path, help="a folder with uploads.jsonl")
    parser.add_argument("--uploads", type=int, default=20_000, help="repeating it under new ids")
    args = parser.parse_args()
    repeated = islice(cycle(read_stream(args.stream)), args.uploads)
    uploads = [upload | {"video_id": f"v{n}", "region": "JP"} for n, upload in enumerate(repeated)]
    with (
        TemporaryDirectory() as scratch,
        Node(Path(scratch, "broker")) as node,
        Rig(node.address, Path(scratch)) as rig,
    ):
        report = run(node, rig, uploads, args.stream.absolute())
    print(json.dumps(report._asdict(), indent=1))
    sys.exit(bool(report.lost or report.contradicted or report.differing_rows))


if __name__ == "__main__":
    main()
