"""The pictures to learn from: the folders' own, and more composed from them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from sameframe.fingerprint.closer import BUSY_PIXELS
from sameframe.media.decode import Decoded, Pixels, decode
from sameframe.media.trim import content_box
from sameframe.schemas.errors import DecodeError
from training.stickers import Stickers, any_colour, stick

SIDE = 144  # squashed, as the network's input is; half again as large, for crops
SMALLEST_SIDE = 64
FAINTEST = 12  # standard deviation in grey levels; a flatter picture has nothing to recognise

Window = tuple[float, float, float, float]  # left, top, width and height, as shares


class Picture(NamedTuple):
    pixels: Pixels
    content: Window  # what the product's trim would keep


def picture_of(pixels: Pixels) -> Picture:
    height, width = pixels.shape[:2]
    left, top, right, bottom = content_box(pixels)
    content = left / width, top / height, (right - left) / width, (bottom - top) / height
    return Picture(cv2.resize(pixels, (SIDE, SIDE), interpolation=cv2.INTER_AREA), content)


def read_folder(folder: Path) -> Iterator[Picture]:
    return (picture_of(decoded.pixels) for decoded in _usable(folder))


def read_larger(folder: Path) -> Iterator[Pixels]:
    """At about the size of a closer picture."""
    return (decoded.larger(BUSY_PIXELS) for decoded in _usable(folder))


def _usable(folder: Path) -> Iterator[Decoded]:
    for file in sorted(folder.rglob("*")):
        if not file.is_file() or file.is_symlink():
            continue
        try:
            pixels = (decoded := decode(file.read_bytes())).pixels
        except DecodeError:
            continue
        if min(pixels.shape[:2]) >= SMALLEST_SIDE and pixels.std((0, 1)).max() >= FAINTEST:
            yield decoded


def compose(dice: Random, pictures: Sequence[Picture], stickers: Stickers) -> Pixels:
    """A new picture: a ground, cut-outs on it, and perhaps a headline."""
    kind = dice.random()
    if kind < 0.06:
        return _slide(dice, stickers)
    if kind < 0.14:
        canvas = _shapes(dice)
    elif kind < 0.55:
        canvas = _mosaic(dice, pictures)
    else:
        canvas = piece(dice, pictures, SIDE, SIDE)
    for _ in range(dice.randint(1, 3) if kind >= 0.55 else dice.randint(0, 1)):
        _cut_out(dice, canvas, pictures)
    for _ in range(dice.choice([0, 0, 1, 2])):
        box = dice.random() * 0.6, dice.random(), dice.uniform(0.35, 0.8), dice.uniform(0.12, 0.25)
        stick(canvas, dice.choice(stickers.words), box)
    return canvas


def piece(dice: Random, pictures: Sequence[Picture], width: int, height: int) -> Pixels:
    """A random crop of a random picture."""
    across, down = (round(SIDE * dice.uniform(0.4, 0.9)) for _ in range(2))
    left, top = dice.randint(0, SIDE - across), dice.randint(0, SIDE - down)
    piece = dice.choice(pictures).pixels[top : top + down, left : left + across]
    piece = cv2.resize(piece, (width, height))
    if dice.random() < 0.25:
        piece = cv2.cvtColor(piece, cv2.COLOR_RGB2BGR)
    return cv2.flip(piece, 1) if dice.random() < 0.5 else piece


def _mosaic(dice: Random, pictures: Sequence[Picture]) -> Pixels:
    def lengths(count: int) -> list[int]:
        cuts = [round(SIDE * (n + dice.uniform(-0.25, 0.25)) / count) for n in range(1, count)]
        return np.diff([0, *cuts, SIDE]).tolist()  # type: ignore[no-any-return]

    columns = [
        np.vstack([piece(dice, pictures, width, down) for down in lengths(dice.randint(1, 2))])
        for width in lengths(dice.randint(2, 3))
    ]
    return np.hstack(columns)


def _cut_out(dice: Random, canvas: Pixels, pictures: Sequence[Picture]) -> None:
    width, height = dice.randint(SIDE // 3, SIDE * 2 // 3), dice.randint(SIDE // 2, SIDE)
    bumps = np.array([dice.random() for _ in range(16)], np.float32).reshape(4, 4)
    outline = cv2.resize(np.pad(bumps + 0.4, 1), (width, height), interpolation=cv2.INTER_CUBIC)
    left, top = dice.randint(0, SIDE - width), dice.randint(0, SIDE - height)
    under = canvas[top : top + height, left : left + width]
    cv2.copyTo(piece(dice, pictures, width, height), (outline > 0.4).astype(np.uint8), under)


def _shapes(dice: Random) -> Pixels:
    corners = np.array([any_colour(dice) for _ in range(4)], np.uint8).reshape(2, 2, 3)
    canvas = cv2.resize(corners, (SIDE, SIDE))
    for _ in range(dice.randint(4, 30)):
        x, y, reach = dice.randrange(SIDE), dice.randrange(SIDE), dice.randint(5, 45)
        if dice.random() < 0.4:
            axes = reach, dice.randint(3, 30)
            cv2.ellipse(canvas, (x, y), axes, dice.random() * 180, 0, 360, any_colour(dice), -1, 16)
        else:
            points = [[c + dice.randint(-reach, reach) for c in (x, y)] for _ in range(4)]
            cv2.fillPoly(canvas, [np.array(points)], any_colour(dice), cv2.LINE_AA)
    return canvas


def _slide(dice: Random, stickers: Stickers) -> Pixels:
    canvas = np.full((SIDE, SIDE, 3), any_colour(dice), np.uint8)
    stick(canvas, dice.choice(stickers.words), (0.08, 0.06, dice.uniform(0.3, 0.8), 0.16))
    for line in range(dice.randint(2, 5)):
        box = 0.1, 0.3 + line * 0.13, dice.uniform(0.4, 0.85), 0.09
        stick(canvas, dice.choice(stickers.lines), box)
    return canvas
