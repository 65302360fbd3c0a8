"""Keep the credentials in addresses out of everything that others can read.

Every CDN has its own names for a signature, and home-made tokens have any name. So this lists what
is harmless, and takes everything else for a secret. Ids and metadata are the sender's own data,
which must come back as they were sent, so there only a plain credential is masked.
"""

import hashlib
import re
from collections.abc import Collection
from typing import Any
from urllib.parse import unquote

MASK = "***"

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
    | id=\d{{1,20}}
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
# YouTube's public thumbnails carry a crop and its checksum. Those of private videos are on `i9`.
_YOUTUBE = re.compile(r"i[1-4]?\.ytimg\.com|(?:(?:www|m|img)\.)?youtube\.com", re.IGNORECASE)
_YOUTUBE_HARMLESS = re.compile(r"(?:sqp|rs|v)=[\w=-]*", re.ASCII)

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
_PLAIN_CREDENTIAL = re.compile(
    r"://[^/?#@\s]*+@|(?:sig|signature|token|credential|password|secret|hmac|auth|api_?key)=",
    re.IGNORECASE,
)
_PUNCTUATION = ".,:;)'`"


def masked_address(address: str) -> str:
    """The address with a mask over each part that may be a credential. A public one is as given.

    A path is as given too, but for what looks like an address within it.
    """
    return _masked(address) if re.match(_START, address, re.IGNORECASE) else redacted(address)


def public_id(video_id: str) -> str:
    """An id that is a signed address is masked. A number then tells it from others of that path."""
    if (masked := _without_plain_credential(video_id)) == video_id:
        return video_id
    # A password does not tell videos apart, and a weak one could be guessed from its digest.
    place = re.sub("://[^/?#]*@", "://", video_id, count=1)
    digest = hashlib.blake2b(place.encode(errors="replace"), digest_size=8)
    return f"{masked}#id={int.from_bytes(digest.digest())}"


def redacted(text: str) -> str:
    """A message, a cell or a log line, with the credentials of any addresses in it masked."""

    def mask(found: re.Match[str]) -> str:
        address = found[0].rstrip(_PUNCTUATION)
        return _masked(address) + found[0][len(address) :]

    return _IN_TEXT.sub(mask, text) if "/" in text or "?" in text or "@" in text else text


def public_metadata(value: Any, addresses: Collection[object] = ()) -> Any:
    """Decoded JSON, with plain credentials masked, and any in the upload's own `addresses`."""
    if isinstance(value, dict):
        return {name: public_metadata(each, addresses) for name, each in value.items()}
    if isinstance(value, list):
        return [public_metadata(each, addresses) for each in value]
    if not isinstance(value, str):
        return value
    return masked_address(value) if value in addresses else _without_plain_credential(value)


def redacted_bytes(message: bytes) -> bytes:
    """The same for a message in any encoding. One with no credential is as given."""
    # Without its zero bytes, an address in UTF-16 or UTF-32 is ASCII.
    text = message.replace(b"\0", b"").decode(errors="surrogateescape")
    return message if (safe := redacted(text)) == text else safe.encode(errors="surrogateescape")


def _without_plain_credential(text: str) -> str:
    return masked_address(text) if "://" in text and _PLAIN_CREDENTIAL.search(text) else text


def _masked(address: str) -> str:
    parts = _PARTS.fullmatch(address)
    assert parts  # every group may be empty
    start, authority, path, rest = parts.groups()
    _, at, host = authority.rpartition("@")
    if not _HOST_AND_PORT.fullmatch(host):  # a password that holds a slash, or was cut short
        return start + MASK
    given = _NESTED_USER.sub(rf"\1{MASK}@", path).split("/")
    segments = (MASK if _holds_token(unquote(each)) else each for each in given)
    if not all(_is_harmless(unquote(each), host) for each in re.split("[?#&]", rest)):
        rest = rest[0] + MASK
    return f"{start}{MASK if at else ''}{at}{host}{'/'.join(segments)}{rest}"


def _is_harmless(parameter: str, host: str) -> bool:
    return parameter in ("", MASK) or bool(
        _HARMLESS.fullmatch(parameter)
        or (_YOUTUBE.fullmatch(host) and _YOUTUBE_HARMLESS.fullmatch(parameter))
    )


def _holds_token(segment: str) -> bool:
    """Akamai, Bunny and Java's sessions put parameters in the path, and proxies whole addresses."""
    parameters = _PATH_PARAMETER.findall(segment.rstrip("\\="))
    return bool(_PATH_TOKEN.search(segment)) or not all(map(_HARMLESS.fullmatch, parameters))
