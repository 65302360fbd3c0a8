import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from sameframe import MediaError, compare
from sameframe.demo.scenes import scene
from sameframe.media.decode import decode
from sameframe.media.trim import content_box
from tests.pictures import encoded, fingerprint_of, shoe

PICTURE = scene(3)
DEEP = np.asarray(PICTURE.convert("L")).astype(np.uint16) * 257
UNDO_ORIENTATION = {2: 0, 3: 3, 4: 1, 5: 5, 6: 2, 7: 6, 8: 4}  # EXIF value to Image.Transpose


@pytest.mark.parametrize(
    ("picture", "kind"),
    [
        *((PICTURE, kind) for kind in ("PNG", "WEBP", "AVIF", "HEIF", "GIF", "TIFF", "BMP")),
        (PICTURE.convert("CMYK"), "JPEG"),
        (PICTURE.convert("CMYK"), "TIFF"),
        (PICTURE.quantize(), "PNG"),
        (PICTURE.convert("RGBA"), "PNG"),
        (PICTURE.convert("LA"), "PNG"),
        (Image.fromarray(DEEP), "PNG"),
        (Image.fromarray(DEEP), "TIFF"),
        (Image.fromarray(DEEP.astype(np.float32) / 65535), "TIFF"),
    ],
    ids=lambda value: getattr(value, "mode", value),
)
def test_one_picture_in_every_format(picture, kind):
    match = compare(encoded(PICTURE), encoded(picture, kind))
    assert match.relation == "duplicate"
    assert set(match.edits) <= {"greyed"}


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", UNDO_ORIENTATION)
def test_exif_orientation_is_not_an_edit(orientation, kind):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = PICTURE.transpose(UNDO_ORIENTATION[orientation])
    match = compare(encoded(PICTURE), encoded(stored, kind, exif=exif))
    assert (match.relation, match.edits) == ("duplicate", ())


def test_a_large_picture_is_decoded_small():
    pixels, width, height = decode(encoded(PICTURE.resize((4000, 2250))))[:3]
    assert (pixels.shape, width, height) == ((282, 500, 3), 4000, 2250)


def png_header(side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    chunk = struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header))
    return b"\x89PNG\r\n\x1a\n" + chunk + struct.pack(">I", 0) + b"IDAT"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "not a JPEG"),
        (encoded(PICTURE, "PPM"), "not a JPEG"),
        *((encoded(PICTURE, kind)[:3000], "truncated") for kind in ("JPEG", "PNG", "WEBP", "GIF")),
        (png_header(10_000), "more than 80,000,000 pixels"),
        (png_header(100_000), "more than 80,000,000 pixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_name_their_cause(data, cause):
    with pytest.raises(MediaError, match=cause):
        decode(data)


@given(st.integers(1, 700), st.sampled_from([1, 2, 5, 40]), st.booleans())
def test_any_shape_is_fingerprinted_and_compared(length, breadth, upright):
    picture = PICTURE.resize((breadth, length) if upright else (length, breadth))
    assert len(fingerprint_of(picture).phash) == 32
    assert not compare(encoded(picture), encoded(picture, "PNG")).identical


colours = st.sampled_from(["black", "white", "#c03030", "#103090"])
bars = st.tuples(st.sampled_from([0, 12, 40]), st.sampled_from([0, 9, 55]), colours)


@given(st.lists(bars, min_size=1, max_size=3))
def test_nested_bars_of_any_colour_are_trimmed(layers):
    picture = PICTURE
    for x, y, colour in layers:
        picture = ImageOps.expand(picture, (x, y), colour)
    left, top, right, bottom = content_box(np.asarray(picture))
    assert (right - left, bottom - top) == pytest.approx(PICTURE.size, abs=6)


def test_a_plain_margin_is_only_narrowed():
    left, top, right, bottom = content_box(np.asarray(shoe("red")))
    assert (left, right) == (0, 360)
    assert 100 < top < 160
    assert 320 <= bottom < 380
