"""The rows of a home-made imagehash table, in SQLite or CSV, and the hashes in them."""

import os
import re
from ast import literal_eval
from base64 import b64decode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sameframe.schemas.errors import InputError
from sameframe.schemas.fingerprint import CODE_BITS, Hashes
from sameframe.schemas.upload import Upload
from sameframe.sources.cells import ABSENT, converted, id_in, upload_from_cells
from sameframe.sources.columns import Columns, Reading, Row
from sameframe.sources.files import anchored, is_database
from sameframe.sources.tables import read_query, read_table

BYTES = CODE_BITS // 8
FEWEST_BITS = 8  # set; a blank picture's hash has fewer, and is like every other blank's
HEX = re.compile(r"(?:0x|\\x|x')?([0-9a-f]+)'?", re.IGNORECASE)
BASE64 = re.compile(r"[\w+/-]{43}=?", re.ASCII)
NOT_BITS = re.compile(r"[\s,\[\]]")
GONE = "gone://thumbnail"  # an upload must have an address
NAMES = {
    "phash": "phash_hex phash_blob phash256 perceptual_hash thumbnail_phash image_hash hash",
    "dhash": "dhash_hex dhash_blob dhash256 difference_hash thumbnail_dhash",
    "duplicate_of": "duplicate_of_id is_duplicate_of dup_of dupe_of original_id canonical_id",
    "row_id": "id pk",  # beside a `video_id`, it may be what `duplicate_of` names
}
PATHS = "file_path", "path", "file_name", "file"
NEEDED = ["video_id"], ["phash", "dhash"]


def hash_in(value: object) -> bytes | None:
    """Packed, in the order of `str(hash)`. None for one that tells nothing."""
    packed = _in_blob(value) if isinstance(value, bytes) else _in_text(str(value).strip())
    return packed if int.from_bytes(packed).bit_count() >= FEWEST_BITS else None


def _in_blob(blob: bytes) -> bytes:
    if len(blob) == BYTES:  # np.packbits(h.hash), or bytes.fromhex(str(h))
        return blob
    if blob.startswith(b"\x93NUMPY") and b"'|b1', 'fortran_order': False" in blob:  # np.save
        blob = blob.partition(b"\n")[2]
    width, rest = divmod(len(blob), CODE_BITS)  # h.hash.tobytes(), of any type of number
    numbers = [blob[n * width : (n + 1) * width] for n in range(CODE_BITS)]
    if width and not rest and len({*numbers} - {bytes(width)}) <= 1:
        return _packed("".join("1" if any(number) else "0" for number in numbers))
    if blob.isascii() and blob.decode().isprintable():
        return _in_text(blob.decode().strip())
    if blob[:1] == b"\x80" and blob[-1:] == b".":
        raise InputError("it is a pickle, which is not safe to read; store str(hash) in its place")
    raise _wrong_size(f"a blob of {len(blob):,} bytes", len(blob) in (8, 64))


def _in_text(text: str) -> bytes:
    bits = NOT_BITS.sub("", text.lower()).replace("true", "1").replace("false", "0")
    if len(bits) == CODE_BITS and {*bits} <= {"0", "1"}:
        return _packed(bits)
    if found := HEX.fullmatch(text):
        digits = found[1]
        # hex() drops leading zeros. A pHash has none, and a dHash few.
        if len(digits) == 2 * BYTES or (text[:2].lower() == "0x" and 32 < len(digits) < 2 * BYTES):
            return int(digits, 16).to_bytes(BYTES)
        if text.isdecimal() and 2 * BYTES < len(text) <= 78 and int(text) < 2**CODE_BITS:
            return int(text).to_bytes(BYTES)
        if len(digits) == 2 * CODE_BITS:  # a blob of bools, as an export spells it
            return _in_blob(bytes.fromhex(digits))
    elif BASE64.fullmatch(text):
        return b64decode(text.rstrip("=") + "=", b"-_")
    elif text.startswith(("b'", 'b"')):  # what the csv module and pandas make of a blob
        with suppress(SyntaxError, ValueError, MemoryError, RecursionError):
            if isinstance(blob := literal_eval(text), bytes):
                return _in_blob(blob)
    raise _wrong_size(f"{text!r:.40}", bool(re.fullmatch(r"(0x)?[0-9a-f]{16}|-?\d{15,20}", text)))


def _packed(bits: str) -> bytes:
    return int(bits, 2).to_bytes(BYTES)


def _wrong_size(what: str, short: bool) -> InputError:
    if short:
        return InputError(f"{what} has 64 bits, and only hashes of hash_size=16 can be compared")
    return InputError(f"{what} is not a 256-bit hash; store 64 hex digits, or 32 bytes")


class OldRow(NamedTuple):
    """One row of an imported table: its upload, its hashes and its decision."""

    upload: Upload
    hashes: Hashes
    duplicate_of: str | None
    row_id: str | None
    fault: InputError | None  # of a hash, which matters only if the thumbnail is gone


def read_old_table(
    source: str, reading: Reading, columns: Mapping[str, str]
) -> Iterator[OldRow | InputError]:
    """`columns` are the user's choices for the fields in NAMES. What spoils the rest is raised."""
    names = {**reading.layout.names, **{name: others.split() for name, others in NAMES.items()}}
    names["thumbnail_url"] = [*names["thumbnail_url"], *PATHS]
    given = {**reading.columns, **columns}
    layout: Columns = replace(reading.layout, names=names, needed=NEEDED, given=given)
    if is_database(source):
        rows = read_query(source, layout, reading.query)
    elif reading.query:
        raise InputError(f"{source} is not an SQLite database, so it takes no --query")
    else:
        rows = read_table(source, layout, reading.encoding)
    folder = Path(os.path.abspath(source)).parent
    yield from converted(rows, lambda row: _old_row(row, reading, folder))


def _old_row(row: Row, reading: Reading, folder: Path) -> OldRow:
    if len(row.cells) < 2:  # as a note or a total below the table has
        raise InputError("it has one cell; a row needs an id, and a hash or a thumbnail")
    cells = {name: value for name, value in row.cells.items() if name not in NAMES}
    own = {name: v for name in NAMES if (v := row.cells.get(name, "")) not in ABSENT}
    if all(cells.get(name, "") in ABSENT for name in ("thumbnail_url", "video_url")):
        cells["thumbnail_url"] = GONE
    upload, hashes, fault = upload_from_cells(cells, reading, row.separator), {}, None
    for name in ("phash", "dhash"):
        try:
            hashes[name] = hash_in(own[name]) if name in own else None
        except InputError as error:
            hashes[name], fault = None, fault or InputError(f"{row.place}: `{name}`: {error}")
    try:
        original = (
            id_in(str(own["duplicate_of"]), "duplicate_of") if "duplicate_of" in own else None
        )
    except InputError as error:
        raise InputError(f"`duplicate_of`: {error}") from None
    row_id = str(own["row_id"]) if "row_id" in own else None
    return OldRow(anchored(upload, folder), Hashes(**hashes), original, row_id, fault)
