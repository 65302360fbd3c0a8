"""Labels from every source as one word on each pair."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from sameframe.matching.clusters import root
from sameframe.schemas.cases import Acted
from sameframe.schemas.errors import InputError
from sameframe.schemas.video import Video
from sameframe.tuning.records import Key, Label, key

CORRECTION = "a correction"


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


def latest_words(acts: Iterable[Acted]) -> list[Acted]:
    """The last `same` or `apart` on each pair, unless it was forgotten."""
    words: dict[Key, Acted] = {}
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


def standing(words: Iterable[Acted], videos: Mapping[str, Video]) -> dict[Key, Label]:
    """Without those that a removal, or a later word on another of the cluster, has overtaken."""
    found = {}
    for word in words:
        a, b, same = word.video_id, word.other or "", word.action == "same"
        present = all(v in videos and 0 < (videos[v].since or 0) < word.seq for v in (a, b))
        if present and (root(videos[a]) == root(videos[b])) == same:
            found[key(a, b)] = Label(a, b, same, CORRECTION)
    return found
