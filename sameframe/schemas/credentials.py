"""Keep the credentials in addresses out of everything that others can read.

Every CDN has its own names for a signature, and home-made tokens have any name. So this lists what
is harmless, and takes everything else for a secret.
"""

import hashlib
import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import count
from typing import Any
from urllib.parse import unquote

MASK = "***"
LONGEST_ID = 1024
# Each guess at a password from a masked id costs this many hashes, about a millisecond. So does
# each new password in an id, of which one chart may hold thousands.
PASSWORD_ROUNDS = 2000

_SMALL = r"\d{1,5}(?:\.\d{1,6})?"
_WORD = r"[a-z]{1,12}"
# A parameter is harmless if its name is one of these, and its value is as plain as that name's is.
_HARMLESS = re.compile(
    rf"""(?:
        w | h | width | height | max-?[wh] | m[wh] | size | sz | resize | scale | dpr | ar | rect
        | fit | crop | mode | gravity | q | quality | f | fm | fmt | format | auto | cs | name
    )=(?:{_SMALL}|{_WORD})(?:[-,:_x](?:{_SMALL}|{_WORD})){{0,5}}
    | (?:s|t|time|start|ssl|raw|dl)={_SMALL}s?(?:,{_SMALL})?
    | (?:v|ver|version|rev|cb|ts|updated)=[\d.]{{1,13}}  # a release or a time, to defeat caches
    | (?:id|p)=\d{{1,20}}
    | (?:page|per_page|offset|limit|index)=\d{{1,5}}
    | (?:lang|hl|locale|sort|order|tab|ref|source|feature)={_WORD}(?:[-_.]{_WORD}){{0,2}}
    | utm_[a-z_]{{1,20}}=(?u:[\w .,+|()-]{{0,200}})
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
# YouTube's public thumbnails carry a crop and its checksum. Those of private videos are on `i9`.
YOUTUBE = re.compile(
    r"i[1-4]?\.ytimg\.com|(?:(?:www|m|img|music)\.)?youtube\.com|youtu\.be", re.IGNORECASE
)
_YOUTUBE_HARMLESS = re.compile(r"(?:sqp|rs|v|list|si|pp|app|ab_channel|start_radio)=[\w=.+ -]*")
_HEADING = re.compile(rf"#{_WORD}(?:[-_](?:{_WORD}|\d{{1,4}})){{0,5}}$")  # a place in a page

# Tokens that can be told from a file's name: a JWT, a bot's `number:key`, a nested address's user.
_PATH_TOKEN = re.compile(r"\.eyJ[\w-]++\.|\d:[\w-]{30}|:(?://)?[^/:@]++@")
_NESTED_USER = re.compile(r"(:(?:\\?/){1,2})[^/@]++@")
_PATH_PARAMETER = re.compile(r"(?:^|[/;,~&?])([a-z_][\w-]{0,23}=[^/;,~&?]+)", re.IGNORECASE)

# A path that was made of an address has one slash after its scheme, and JSON may escape both.
_START = r"(?:(?<![a-z0-9+.-])[a-z][a-z0-9+.-]{1,30}:(?:\\?/){1,2})"
_PARTS = re.compile(
    rf"(?P<start>{_START}|//|)(?P<authority>[^/?#]*)(?P<path>[^?#]*)(?P<rest>.*)",
    re.IGNORECASE | re.DOTALL,
)
_HOST_AND_PORT = re.compile(r"(?:\[[^\]]*\]|[^:]*)(?::\d*)?\\?")
_WORD_OF_TEXT = r'(?:[^\s"\\]|\\[^\s"])++'
_IN_TEXT = re.compile(
    rf"""(?<="){_START}(?:[^"\\\n]|\\.)*+  # in quotes, it may hold spaces
    | {_START}{_WORD_OF_TEXT}
    # With no scheme, it is known by its `?name=` or its `user:password@`.
    | (?<![^\s"])(?=[^\s"?:]*+(?::\d[^\s"?:]*+)?\?[^\s"=]*+=|[^\s":]*+:[^\s"@/]++@){_WORD_OF_TEXT}
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Ids and metadata must otherwise come back as they were sent. So in them an address ends at any
# markup, and one with no scheme must look like one: `mailto:me@a.example` and `why?x=1` do not.
_WORD_OF_DATA = r'[^\s"<>]++'
_IN_DATA = re.compile(
    rf"""{_START}(?:[^\s/:@]++:(?!\d)[^/@\n]{{0,128}}+@)?{_WORD_OF_DATA}
    | (?<![^\s"<>])(?=
        (?=[^\s"<>?]*?(?:/|\w\.\w))[^\s"<>?]*+\?[^\s"<>=]*+=
        | (?://)?[^\s"<>:/]*+:[^\s"<>@/]++@[\w.:-]++/
    ){_WORD_OF_DATA}
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NUMBER = re.compile(r"#id=\d{1,20}$")
_PASSWORD = re.compile(r"(?<![^/\s])[^/:@\s]*+:[^/@]{1,256}+@")
_PUNCTUATION = ".,:;)'`"


def masked_address(address: str) -> str:
    """The address with a mask over each part that may be a credential. A public one is as given.

    A path is as given too, but for what looks like an address within it.
    """
    return _masked(address) if re.match(_START, address, re.IGNORECASE) else redacted(address)


def public_id(video_id: str) -> str:
    """An id with the credentials of any address in it masked. One that has none is as given."""
    if video_id.startswith("/") and "//" not in video_id:  # a file's name may hold `?` and `=`
        return video_id
    if (masked := _masked_data(video_id)) == video_id or _is_numbered(video_id):
        return video_id
    return numbered_id(masked, video_id)


def numbered_id(masked: str, video_id: str) -> str:
    """What is left of an id, and a number that tells it from every other that is masked alike."""
    stretched = _PASSWORD.sub(lambda found: _stretched(found[0]), video_id, count=2)
    digest = hashlib.blake2b(stretched.encode(errors="replace"), digest_size=8).digest()
    number = f"#id={int.from_bytes(digest)}"
    return (masked if len(masked + number) <= LONGEST_ID else MASK) + number


def redacted(text: str) -> str:
    """A message, a cell or a log line, with the credentials of any addresses in it masked."""
    return _masked_within(text, _IN_TEXT, _PUNCTUATION)


def public_metadata(value: Any, addresses: Collection[object] = ()) -> Any:
    """Decoded JSON, with every address in it masked. Keys stay distinct.

    `addresses` are texts that are known to be one, whatever they look like.
    """
    if isinstance(value, dict):
        return {
            name: public_metadata(each, addresses)
            for name, each in zip(_public_keys(value), value.values(), strict=True)
        }
    if isinstance(value, list):
        return [public_metadata(each, addresses) for each in value]
    if not isinstance(value, str):
        return value
    return masked_address(value) if value in addresses else _masked_data(value)


def redacted_bytes(message: bytes) -> bytes:
    """The same for a message in any encoding. One with no credential is as given."""
    # Without its zero bytes, an address in UTF-16 or UTF-32 is ASCII.
    text = message.replace(b"\0", b"").decode(errors="surrogateescape")
    return message if (safe := redacted(text)) == text else safe.encode(errors="surrogateescape")


def _public_keys(names: Collection[str]) -> Iterator[str]:
    numbers = count(1)
    for name in names:
        if (masked := _masked_data(name)) == name or _is_numbered(name):
            yield name
        else:
            yield next(new for n in numbers if (new := f"{masked}#id={n}") not in names)


def _is_numbered(text: str) -> bool:
    """Whether it has been masked already, and given its number."""
    given = _NUMBER.sub("", text)
    return MASK in given and given != text and _masked_data(given) == given


@lru_cache(maxsize=256)
def _stretched(password: str) -> str:
    secret = password.encode(errors="replace")
    return hashlib.pbkdf2_hmac("sha256", secret, b"sameframe", PASSWORD_ROUNDS).hex()


def _masked_data(text: str) -> str:
    return _masked_within(text, _IN_DATA, _PUNCTUATION + "!?]}")


def _masked_within(text: str, addresses: re.Pattern[str], punctuation: str) -> str:
    def mask(found: re.Match[str]) -> str:
        address = found[0].rstrip(punctuation)
        return _masked(address) + found[0][len(address) :]

    return addresses.sub(mask, text) if "/" in text or "?" in text or "@" in text else text


def _masked(address: str) -> str:
    parts = _PARTS.fullmatch(address)
    assert parts  # every group may be empty
    start, authority, path, rest = parts.groups()
    _, at, host = authority.rpartition("@")
    if not _HOST_AND_PORT.fullmatch(host):  # a password that holds a slash, or was cut short
        return start + MASK
    given = _NESTED_USER.sub(rf"\1{MASK}@", path).split("/")
    segments = (MASK if _holds_token(unquote(each)) else each for each in given)
    parameters = re.split("[?#]|&(?:amp;)?", _HEADING.sub("", rest))
    if not all(_is_harmless(unquote(each), host) for each in parameters):
        rest = rest[0] + MASK
    return f"{start}{MASK if at else ''}{at}{host}{'/'.join(segments)}{rest}"


def _is_harmless(parameter: str, host: str) -> bool:
    return parameter in ("", MASK) or bool(
        _HARMLESS.fullmatch(parameter)
        or (YOUTUBE.fullmatch(host) and _YOUTUBE_HARMLESS.fullmatch(parameter))
    )


def _holds_token(segment: str) -> bool:
    """Akamai, Bunny and Java's sessions put parameters in the path, and proxies whole addresses."""
    parameters = _PATH_PARAMETER.findall(segment.rstrip("\\="))
    return bool(_PATH_TOKEN.search(segment)) or not all(map(_HARMLESS.fullmatch, parameters))
