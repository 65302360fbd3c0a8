"""Score verdicts against a labelled stream, by edit, and say what each candidate source found."""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, NamedTuple, get_args

from sameframe.schemas.evidence import Source

CONFIDENT = 0.9


def lines(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_text().splitlines()]


class Scores(NamedTuple):
    tallies: dict[str, Counter[str]]  # by edit
    sources: Counter[tuple[str, bool]]  # and whether each was the only one
    wrong: int
    distinct: int
    hides: Counter[tuple[bool, bool]]  # by whether each was confident, and whether it was right

    @property
    def recall(self) -> float:
        return self.tallies["all"]["hidden"] / max(1, self.tallies["all"]["copies"])


def score(stream: Path, verdict_file: Path) -> Scores:
    verdicts = {verdict["video_id"]: verdict for verdict in lines(verdict_file)}
    truths = lines(stream / "truth.jsonl")
    family = {truth["video_id"]: truth["family"] for truth in truths}
    tallies, sources = defaultdict[str, Counter[str]](Counter), Counter[tuple[str, bool]]()
    hides = Counter[tuple[bool, bool]]()
    for truth in truths:
        verdict = verdicts[truth["video_id"]]
        right = family.get(verdict["duplicate_of"]) == truth["family"]
        matches = verdict.get("matches", [])
        if verdict["status"] == "duplicate":
            hides[bool(matches) and matches[0]["confidence"] >= CONFIDENT, right] += 1
        if truth["expect"] != "duplicate":
            continue
        surfaced = right or any(family.get(m["video_id"]) == truth["family"] for m in matches)
        for case in (truth["case"], "all"):
            tallies[case].update(copies=1, hidden=right, surfaced=surfaced)
        if right and matches:
            found_by = matches[0]["sources"]
            sources.update((source, len(found_by) == 1) for source in found_by)
    wrong = hides[True, False] + hides[False, False]
    return Scores(tallies, sources, wrong, len(truths) - tallies["all"]["copies"], hides)


def report(scores: Scores) -> None:
    tallies, sources, wrong, distinct, hides = scores
    print(f"{'edit':<16}{'copies':>8}{'hidden':>9}{'surfaced':>10}")
    for case, tally in sorted(tallies.items(), key=lambda item: (item[0] == "all", item[0])):
        hidden, surfaced = (tally[kind] / tally["copies"] for kind in ("hidden", "surfaced"))
        print(f"{case:<16}{tally['copies']:>8}{hidden:>9.1%}{surfaced:>10.1%}")
    copies = tallies["all"]["copies"]
    print(f"\nwrongly hidden: {wrong}, beside {distinct:,} distinct uploads")
    for confident, name in ((True, f"{CONFIDENT} and above"), (False, "less")):
        count = hides[confident, True] + hides[confident, False]
        print(f"hides with a confidence of {name}: {hides[confident, False]} wrong of {count:,}")
    for source in get_args(Source):
        if found := sources[source, True] + sources[source, False]:
            print(
                f"{source} found {found / copies:.1%}, {sources[source, True] / copies:.1%} alone"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("stream", type=Path, help="a folder with truth.jsonl")
    parser.add_argument("verdicts", type=Path, help="what `sameframe ingest --json` printed")
    args = parser.parse_args()
    report(score(args.stream, args.verdicts))
