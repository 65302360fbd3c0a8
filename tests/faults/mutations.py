"""Damage pictures, videos and events at random. Each must get a verdict or an error."""

import io
import json
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

import av
from PIL import Image, ImageOps

from sameframe.media.decode import FORMATS
from tests.faults.doors import Door
from tests.support.commands import blots, encoded, expect
from tests.support.site import Site

SIZE = 96, 64
MODES = {"JPEG": "RGB RGB L CMYK", "PNG": "RGB RGBA P I;16", "TIFF": "RGB F CMYK 1", "BMP": "RGB P"}
VIDEOS = [
    *(("mp4", "libx264"), ("mov", "mpeg4"), ("matroska", "libx264"), ("webm", "libvpx")),
    *(("avi", "mpeg4"), ("flv", "flv"), ("mpegts", "mpeg2video"), ("asf", "wmv2")),
]
EXTREMES = b"\0\0\0\0", b"\xff\xff\xff\xff", b"\x7f\xff\xff\xff", b"\0\0\0\1", b"\x7f\xff", b"\0"
FIELDS = {
    "title": "Blots 日本",
    "channel_id": "c1",
    "region": "JP",
    "language": "ja",
    "rank": 3,
    "duration_s": 61.5,
    "aspect_ratio": "16:9",
    "view_count": 1000,
    "metadata": {"a": [1]},
    "published_at": "2026-01-01T00:00:00Z",
    "seen_at": "2026-01-02T09:00:00+09:00",
}
ODD_VALUES: list[object] = [
    *(None, True, -1, 0, 2**63, 10**400, 1e308, 5e-324, float("nan"), float("inf"), [], {}, [[{}]]),
    *("", " ", "\0", "\ud800", "\x1b[2J", "..", "a/../b", "x" * 5000, "'\"<&", "nan", "1e999"),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "1:0", "inf:1", "PT99999999999H"),
    *({"\0": "\0"}, {"n": 10**30}, "\u202e\uffff", "9" * 5000, "٣", "-0"),
]
# A decoder that is lost, or an error that nothing foresaw, still gets a verdict. They are counted.
MISHAPS = re.compile("the decoder (crashed|made no|took)|could not be fingerprinted|internal error")


def mutated(data: bytes, dice: Random) -> bytes:
    """Half of the changes fall near the start, where the headers are."""
    changed = bytearray(data)
    for _ in range(dice.choice([1, 1, 2, 4, 16])):
        at = dice.randrange(min(len(changed), dice.choice([200, len(changed)])) or 1)
        length, other = dice.randint(1, 64), dice.randrange(len(data))
        match dice.randrange(12):
            case 0:
                del changed[at + 1 :]
            case 1:
                del changed[at + 1 : at + 1 + length]
            case 2:
                changed[at:at] = data[other : other + length]
            case 3 | 4 | 5:
                extreme = dice.choice(EXTREMES)
                changed[at : at + len(extreme)] = extreme
            case _:
                changed[at] ^= 1 << dice.randrange(8)
    return bytes(changed)


def picture(dice: Random) -> bytes:
    kind = dice.choice([*FORMATS, "JPEG", "JPEG"])
    mode = dice.choice(MODES.get(kind, "RGB").split())
    image = blots(dice.getrandbits(32), SIZE)
    image = (image.convert("I") if mode == "I;16" else image).convert(mode)
    options: dict[str, Any] = {"progressive": dice.random() < 0.3, "speed": 10}
    if kind == "HEIF":
        options = {"enc_params": {"preset": "ultrafast"}}
    elif kind == "TIFF":
        options = {"compression": dice.choice(["raw", "tiff_lzw", "tiff_adobe_deflate"])}
    if dice.random() < 0.2:
        (exif := Image.Exif())[274] = dice.randint(1, 8)
        options["exif"] = exif.tobytes()
    return encoded(image, kind, **options)


def frames(seed: int, count: int) -> list[Image.Image]:
    wide = blots(seed, (SIZE[0] + 2 * count, SIZE[1]))
    return [ImageOps.crop(wide, (2 * n, 0, 2 * (count - n), 0)) for n in range(count)]


def filmed(shown: list[Image.Image], kind: str = "mp4", codec: str = "libx264") -> bytes:
    with av.open(data := io.BytesIO(), "w", kind) as container:
        stream = container.add_stream(codec, rate=25)
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.width, stream.codec_context.height = shown[0].size
        stream.codec_context.thread_count = 1
        for frame in shown:
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())
    return data.getvalue()


def video(dice: Random) -> bytes:
    first, *rest = shown = frames(dice.getrandbits(32), 12)
    if dice.random() < 0.25:
        kind = dice.choice(["GIF", "WEBP", "PNG"])
        return encoded(first, kind, save_all=True, append_images=rest[:3], duration=80)
    return filmed(shown, *dice.choice(VIDEOS))


def event(dice: Random, video_id: str, address: str) -> bytes:
    """The id and the address are left whole, so that nothing but that address is ever fetched."""
    fields = dict(FIELDS)
    if dice.random() < 0.6:
        fields[dice.choice([*FIELDS])] = dice.choice(ODD_VALUES)
        rest = json.dumps(fields).encode()[1:]
    else:
        rest = mutated(json.dumps(fields, ensure_ascii=False).encode()[1:], dice)
    head = json.dumps({"video_id": video_id, "thumbnail_url": address}).encode()[:-1]
    return head + b", " + re.sub(rb"(?i)[\r\n]|url|://", b" ", rest)


def mutations(folder: Path, count: int, seed: int, door: Door) -> Counter[str]:
    """Six in ten are pictures, one is a video, and three are events."""
    dice, lines, tally = Random(seed), [], Counter[str]()
    makers: dict[str, Callable[[Random], bytes]] = {"thumbnail_url": picture, "video_url": video}
    with Site() as site:
        for number in range(count):
            name = [*["thumbnail_url"] * 6, "video_url", *[""] * 3][number % 10]
            address = f"{site.url}/{number}"
            if name:
                site.routes[f"/{number}"] = mutated(makers[name](dice), dice)
                lines.append(json.dumps({"video_id": f"v{number}", name: address}).encode())
            else:
                site.routes[f"/{number}"] = encoded(blots(dice.getrandbits(32), SIZE))
                lines.append(event(dice, f"v{number}", address))
        outcomes = door(folder, lines)
    expect(len(outcomes) == count, f"{count} went in, and {len(outcomes)} were answered")
    for outcome in outcomes:
        tally[outcome if MISHAPS.search(outcome) else outcome.partition(":")[0]] += 1
    return tally
