"""Labelled pairs: read from CSV files and from corrections, and written out to be labelled."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path
from unicodedata import normalize
from urllib.parse import quote, unquote

from sameframe.feeds.spreadsheet import MARK
from sameframe.matching.decide.clusters import root
from sameframe.schemas.errors import InputError
from sameframe.schemas.history import OperatorAction
from sameframe.schemas.video import Video
from sameframe.sources.columns import Found, bare
from sameframe.sources.tables import read_table
from sameframe.tuning.records import Key, Label, Pair, key

LABEL_COLUMNS = {"label", "same", "issame", "duplicate", "isduplicate"}
ID_COLUMN = re.compile(
    r"(video|upload)?(id)?[ab12]|(video|upload)?[ab12]?id"
    r"|(other|original|copy|first|second|left|right|earlier|later)(video)?(id)?|video"
    r"|duplicate(of|id)"
)
SAME = {"yes", "y", "true", "1", "same", "duplicate", "dup", "copy"}
DIFFERENT = {"no", "n", "false", "0", "different", "distinct", "unique", "related"}
DIFFERENT |= {"not duplicate", "not a duplicate", "not same"}
UNLABELLED = {"", "?", "unsure", "skip"}
CORRECTION = "a correction"


class LabelColumns:
    """A header has a label's column and two more."""

    def find(self, header: Sequence[str]) -> Found | None:
        names = [*map(bare, header)]
        ids = [place for place, name in enumerate(names) if ID_COLUMN.fullmatch(name)]
        labels = [place for place, name in enumerate(names) if name in LABEL_COLUMNS]
        if not (ids and labels and sum(map(bool, names)) > 2):
            return None
        if len(ids) > 2:  # beside two others, a bare `id` numbers the rows
            ids = [place for place in ids if names[place] != "id"]
        if len(ids) != 2 or len(labels) != 1:
            raise InputError(
                f"cannot tell which of {', '.join(filter(None, header))} are the two ids and "
                "the label; name them video_id, other_id and label, and the rest otherwise"
            )
        return {"video_id": ids[:1], "other_id": ids[1:], "label": labels}

    def advice(self, header: Sequence[str]) -> str:
        return "give it a header such as video_id,other_id,label"


def read_labels(file: Path) -> list[Label]:
    labels = []
    for row in read_table(file, LabelColumns()):
        if isinstance(row, InputError):
            raise row
        a, b, word = (row.cells.get(name, "") for name in ("video_id", "other_id", "label"))
        if (same := _meaning(word, row.place)) is not None:
            labels.append(Label(_id(a, row.place), _id(b, row.place), same, row.place))
    return labels


def write_pairs(file: Path, pairs: Sequence[Pair]) -> Path:
    """Never over a file, which may hold someone's work: it takes the next free name."""
    content = "pair,video_id,other_id,label\r\n" + "".join(
        f"{number},{_cell(pair.earlier.video_id)},{_cell(pair.later.video_id)},\r\n"
        for number, pair in enumerate(pairs, 1)
    )
    names, free = (file.with_stem(f"{file.stem}-{number}") for number in count(2)), file
    while free.exists():
        if free.read_bytes() == content.encode():
            return free
        free = next(names)
    with free.open("xb") as out:
        out.write(content.encode())
    return free


def _meaning(cell: str, origin: str) -> bool | None:
    word = normalize("NFKC", cell).casefold().removesuffix(".")
    word = re.sub(r"^([01])[.,]0+$", r"\1", re.sub(r"(?<=\w)[\s_-]+(?=\w)", " ", word))
    if word in UNLABELLED:
        return None
    if word not in SAME and word not in DIFFERENT:
        raise InputError(f"{origin}: the label is {cell!r}; write same or different, or nothing")
    return word in SAME


def _cell(video_id: str) -> str:
    return MARK + quote(video_id, safe="/:")


def _id(cell: str, origin: str) -> str:
    if not (video_id := unquote(cell.removeprefix(MARK)) if cell.startswith(MARK) else cell):
        raise InputError(f"{origin}: it has a label, and lacks one of the two ids")
    return video_id


def by_pair(labels: Iterable[Label]) -> dict[Key, Label]:
    """A pair that is given twice counts once."""
    found: dict[Key, Label] = {}
    for label in labels:
        a, b, same, origin = label
        if a == b:
            raise InputError(f"{origin}: {a} is named twice; name two videos")
        if (first := found.setdefault(key(a, b), label)).same != same:
            raise InputError(
                f"{origin}: {a} and {b} have the opposite label at {first.origin}; keep one"
            )
    return found


def latest_words(acts: Iterable[OperatorAction]) -> list[OperatorAction]:
    """The last `same` or `apart` on each pair, unless it was forgotten."""
    words: dict[Key, OperatorAction] = {}
    named = defaultdict[str, set[Key]](set)
    for act in acts:
        if act.action in ("same", "apart") and act.other:
            words[pair := key(act.video_id, act.other)] = act
            for video_id in pair:
                named[video_id].add(pair)
        elif act.action == "forget":
            for pair in named[act.video_id] & words.keys():
                # That another video copies this one was said of the other, and stays.
                if words[pair].action == "apart" or words[pair].video_id == act.video_id:
                    del words[pair]
    return [*words.values()]


def standing(words: Iterable[OperatorAction], videos: Mapping[str, Video]) -> dict[Key, Label]:
    """Without those that a removal, or a later word on another of the cluster, has overtaken."""
    found = {}
    for word in words:
        a, b, same = word.video_id, word.other or "", word.action == "same"
        present = all(v in videos and 0 < (videos[v].since or 0) < word.seq for v in (a, b))
        if present and (root(videos[a]) == root(videos[b])) == same:
            found[key(a, b)] = Label(a, b, same, CORRECTION)
    return found
