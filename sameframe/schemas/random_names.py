"""Tell a random name in an address, which may be all that guards a file, from a person's name.

The limits were chosen by judgement. `test_credentials.py` counts the made-up tokens that they miss.
"""

import re
from urllib.parse import unquote

SHORTEST_TOKEN = 8  # characters that spell nothing

_PIECES = re.compile(r"[A-Za-z0-9]+")
_RUNS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_VOWELS = re.compile("[aeiouy]", re.IGNORECASE)
# Names that mix letters and numbers: 1920x1080p60, 20260331T180000Z, S01E02.
_FIGURES = re.compile(
    r"(?<![a-z\d])(?:\d{2,4}x\d{2,4}(?:p\d\d)?|\d{2,8}T\d{2,6}Z?|S\d\d?(?:E\d\d\d?)+)(?![a-z\d])",
    re.IGNORECASE,
)
# A UUID, a digest, a number longer than any date, and letters too many for a word.
_SURELY = re.compile(
    r"[\da-f]{8}(?:-[\da-f]{4}){3}|(?=\d*+[a-f])[\da-f]{12}|\d{15}|(?-i:[a-z]{24}|[A-Z]{24})",
    re.IGNORECASE | re.ASCII,
)
_UNSAYABLE = re.compile(r"[^aeiouy]{6}|q[^u]|[jx][^aeiouy]{3}|[^aeiouy]{2}[jqxz][^aeiouy]", re.I)


def random_names(path: str) -> tuple[list[str], str | None]:
    """The folders of a path that have random names, and its file's name if that is random."""
    *folders, file = unquote(path).split("/")
    stem = file.rpartition(".")[0] if re.search(r"\.\w{2,4}$", file) else file
    return [*filter(is_random, folders)], stem if is_random(stem) else None


def is_random(name: str) -> bool:
    if len(name) < SHORTEST_TOKEN:
        return False
    odd = filter(_spells_nothing, _PIECES.findall(_FIGURES.sub("-", name)))
    return bool(_SURELY.search(name)) or sum(map(len, odd)) >= SHORTEST_TOKEN


def _spells_nothing(piece: str) -> bool:
    runs = _RUNS.findall(piece)
    words = [run for run in runs if run.isalpha()]
    if len(runs) >= 3 and len(piece) < 3 * len(runs):
        return True
    # An abbreviation may have no vowel, but a name is not made of several between numbers.
    scraps = sum(len(word) < 3 or not _VOWELS.search(word) for word in words)
    numbers = len(runs) - len(words)
    if scraps >= 2 or numbers >= 3 or (numbers == 2 and len(piece) >= 16):
        return True
    if len(piece) >= 12 and 4 * len(_VOWELS.findall("".join(words))) < sum(map(len, words)):
        return True
    return any(len(word) >= 5 and _UNSAYABLE.search(word) for word in words)
