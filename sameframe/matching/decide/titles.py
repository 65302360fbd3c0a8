"""Tell titles that differ only in a number, as a series' do, from digests of them.

The history outlives a title, which may change, so it holds these and no text.
"""

import hashlib
import re
import unicodedata
from pathlib import PurePosixPath
from urllib.parse import unquote

from sameframe.schemas.video import Facts

HALF = 6  # bytes of each digest

# Numbers that say how a video was encoded, and so differ between two uploads of it.
_FORMAT = re.compile(r"\b(?:\d{3,4}[pi]\d{0,3}|[248]k|\d+ ?(?:fps|kbps|bit)|[hx]\.?26\d|mp[34])\b")
_NUMBER = re.compile(
    r"\d+(?:[.,]\d+)*"
    r"|(?<=第)[〇零一二三四五六七八九十百千]+"
    r"|\b(?=[ivx])x{0,3}(?:ix|iv|v?i{0,3})\b"  # Roman, to 39
)
_WORD = re.compile(r"\w+")


def numbering(facts: Facts) -> bytes | None:
    """A digest of a title's words, and then one of its numbers. None if it has no number."""
    if not (title := facts.title) or _is_file_name(title, facts):
        return None
    text = _FORMAT.sub(" ", unicodedata.normalize("NFKC", title).casefold())
    if not (numbers := [number.lstrip("0") for number in _NUMBER.findall(text)]):
        return None
    return _digest(_WORD.findall(_NUMBER.sub(" _ ", text))) + _digest(numbers)


def differ_in_a_number(own: bytes | None, other: bytes | None) -> bool:
    return bool(own and other and own[:HALF] == other[:HALF] and own != other)


def _is_file_name(title: str, facts: Facts) -> bool:
    """Cameras and download folders number files, whatever is in them."""
    addresses = filter(None, (facts.thumbnail_url, facts.video_url))
    paths = (PurePosixPath(each) for address in addresses for each in (address, unquote(address)))
    return any(title in (path.stem, path.name) for path in paths)


def _digest(words: list[str]) -> bytes:
    return hashlib.blake2b(" ".join(words).encode(errors="replace"), digest_size=HALF).digest()
