"""Whether Kafka and the embedded runtime give the same rows for one ledger."""

import argparse
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.faults.agreement import differences, embedded, on_kafka
from tests.support.kafka import Node, Rig, read_stream, rows


def main() -> None:
    parser = argparse.ArgumentParser("python -m tests.faults.agreement", description=__doc__)
    parser.add_argument("stream", type=Path, help="a folder with uploads.jsonl")
    stream = parser.parse_args().stream.absolute()
    with (
        TemporaryDirectory() as scratch,
        Node(Path(scratch, "broker")) as node,
        Rig(node.address, Path(scratch)) as rig,
    ):
        rig.publish(read_stream(stream))
        worker = rig.worker("--shards", 4, "--media-root", stream)
        rig.settle()
        worker.stop()
        expected = rows(worker.data)
        others = {"1 shard": on_kafka(rig, 1), "embedded": embedded(worker.data, rig.folder / "e")}
    print("4 shards:", dict(Counter(status for _, _, status, *_ in expected["videos"])))
    found = {name: differences(expected, tables) for name, tables in others.items()}
    for name, differing in found.items():
        print(f"{name}: {differing or 'the same rows'}")
    sys.exit(any(found.values()))


if __name__ == "__main__":
    main()
