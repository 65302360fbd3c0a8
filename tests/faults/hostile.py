"""Input that is made to exhaust: giant pictures and lines, and servers that misbehave."""

import json
import struct
import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path

from tests.faults.doors import Door
from tests.faults.mutations import filmed, frames
from tests.support.commands import blots, encoded, expect
from tests.support.site import Request, Site, cut_short, drip, gzip_bomb, stall

SIDE = 60_000  # 3.6 gigapixels
PICTURE = encoded(blots(1))

Route = bytes | Callable[[Request], object]
Cases = Mapping[str, tuple[Route, str]]  # by path: what is served, and some of what must come of it


def _chunk(kind: bytes, content: bytes) -> bytes:
    checked = kind + content
    return struct.pack(">I", len(content)) + checked + struct.pack(">I", zlib.crc32(checked))


def _png(side: int) -> bytes:
    """Whole and valid: one bit a pixel, all black."""
    packer, row = zlib.compressobj(1), bytes(1 + (side + 7) // 8)
    rows = b"".join(packer.compress(row) for _ in range(side)) + packer.flush()
    header = _chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + _chunk(b"IDAT", rows) + _chunk(b"IEND", b"")


def _claiming(data: bytes, mark: bytes, skip: int, layout: str, side: int = SIDE) -> bytes:
    """The file, with the size that follows a mark in its header overwritten."""
    at, size = data.index(mark) + len(mark) + skip, struct.pack(layout, side, side)
    return data[:at] + size + data[at + len(size) :]


def giant_files() -> Cases:
    small, pixels = blots(2, (96, 64)), "more than 80,000,000 pixels"
    return {
        "png": (_png(32_000), pixels),
        "jpeg": (_claiming(PICTURE, b"\xff\xc0", 3, ">HH"), pixels),
        "gif": (_claiming(encoded(small, "GIF"), b"GIF87a", 0, "<HH"), pixels),
        "bmp": (_claiming(encoded(small, "BMP"), b"BM", 16, "<II"), pixels),
        "webp": (_claiming(encoded(small, "WEBP"), b"\x9d\x01\x2a", 0, "<HH", 16_383), pixels),
        "avif": (_claiming(encoded(small, "AVIF"), b"ispe", 4, ">II", 16_000), pixels),
        "heic": (_claiming(encoded(small, "HEIF"), b"ispe", 4, ">II"), pixels),
        "avi": (
            _claiming(filmed(frames(1, 3), "avi", "ffv1"), b"strf", 8, "<II", 16_000),
            "failed",
        ),
    }


def giant_lines(longest: int) -> list[bytes]:
    head = b'{"video_id": "giant", "thumbnail_url": "absent.jpg", "metadata": {"a": '
    values = [
        b'"' + b"x" * longest + b'"',
        b"9" * 100_000,
        b"[" * 100_000 + b"]" * 100_000,
        b'{"a":' * 100_000 + b"1" + b"}" * 100_000,
        b"[" + b"[]," * (min(longest, 15_000_000) // 3) + b"[]]",
    ]
    return [head + value + b"}}" for value in values]


def bad_servers(patient: bool) -> Cases:
    """`patient` adds those that take a minute and a half to give up on."""

    def answering(status: int, body: bytes = b"", **headers: object) -> Route:
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        return lambda request: request.answer(status, body, named)

    def busy_at_first(request: Request) -> None:
        first = request.server.hits[request.path] == 1
        request.answer(429 if first else 200, encoded(blots(3)), {"Retry-After": 1})

    cases: Cases = {
        "circle": (answering(302, Location="circle"), "redirected more than 5 times"),
        "longer-than-sent": (cut_short, "cut short"),
        "shorter-than-sent": (
            answering(200, PICTURE, Content_Length=900, Connection="close"),
            "failed",
        ),
        "terabyte": (answering(200, Content_Length=1 << 40), "larger than"),
        "page-as-picture": (answering(200, b"<html>", Content_Type="image/jpeg"), "not a"),
        "picture-as-page": (answering(200, encoded(blots(4)), Content_Type="text/html"), ""),
        "not-gzip": (answering(200, PICTURE, Content_Encoding="gzip"), "garbled"),
        "gzip-bomb": (gzip_bomb, "unpacks to over 100 times"),
        "busy-at-first": (busy_at_first, ""),
        "busy": (answering(429, Retry_After=10**30), "HTTP 429"),
    }
    slow: Cases = {"stall": (stall, "timed out"), "drip": (drip, "timed out")}
    return {**cases, **slow} if patient else cases


def withstand(folder: Path, cases: Cases, lines: list[bytes], door: Door) -> Counter[str]:
    """Each case goes in as a thumbnail and as a video. Then a good picture must be judged."""
    with Site() as site:
        site.routes = {f"/{path}": route for path, (route, _) in cases.items()}
        site.routes["/good"] = PICTURE
        named = [(path, name) for path in cases for name in ("thumbnail_url", "video_url")]
        uploads = [
            {"video_id": f"{path} {name}", name: f"{site.url}/{path}?{name}"}
            for path, name in [*named, ("good", "thumbnail_url")]
        ]
        outcomes = door(folder, [*lines, *(json.dumps(upload).encode() for upload in uploads)])
    expect(len(outcomes) == len(lines) + len(uploads), f"only these were answered: {outcomes}")
    tally = Counter(outcome.partition(":")[0] for outcome in outcomes)
    causes = Counter(cause for path, _ in named if (cause := cases[path][1]))
    expect((tally["rejected"], tally["failed"]) == (len(lines), causes.total()), str(outcomes))
    for cause, count in causes.items():
        expect(sum(cause in each for each in outcomes) >= count, f"no {cause!r} in {outcomes}")
    return tally
