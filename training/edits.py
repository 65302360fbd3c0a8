"""Random edits, made at the network's size so that they cost less than the network does."""

import math
from collections.abc import Sequence
from random import Random

import cv2
import numpy as np
from numpy.typing import NDArray

from sameframe.media.decode import Pixels
from sameframe.schemas.fingerprint import MODEL_SIDE as SIDE
from training.pictures import Picture, Window
from training.stickers import Stickers, any_colour, stick

Matrix = NDArray[np.float64]  # takes a point of the picture's unit square to the view's

WHOLE: Window = (0, 0, 1, 1)
CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
LUMA = np.array([[0.299, 0.587, 0.114]] * 3)


def _onto(window: Window) -> Matrix:
    left, top, width, height = window
    return np.array([[width, 0, left], [0, height, top], [0, 0, 1.0]])


def _out_of(window: Window) -> Matrix:
    left, top, width, height = window
    return _onto((-left / width, -top / height, 1 / width, 1 / height))


def recolour(dice: Random, view: Pixels) -> Pixels:
    kind = dice.random()
    saturation = 0 if kind < 0.25 else dice.uniform(0.5, 1.6)
    mix = LUMA + saturation * (np.eye(3) - LUMA)
    if 0.17 < kind < 0.5:  # sepia, or a tint
        mix = mix * [[dice.uniform(0.8, 1.2)] for _ in range(3)]
    if kind > 0.9:  # a shift of hue
        mix = mix + dice.uniform(0, 0.5) * (np.roll(mix, dice.choice([1, 2]), 0) - mix)
    levels = (np.arange(256) / 255) ** math.exp(dice.uniform(-0.4, 0.4))
    levels = ((levels - 0.5) * dice.uniform(0.6, 1.4) + 0.5) * dice.uniform(0.65, 1.35)
    return cv2.LUT(cv2.transform(view, mix), (levels.clip(0, 1) * 255).astype(np.uint8))


class Editor:
    def __init__(self, dice: Random, backdrops: Sequence[Picture], stickers: Stickers) -> None:
        self.dice, self.backdrops, self.stickers = dice, backdrops, stickers
        grain = np.random.default_rng(dice.getrandbits(32)).normal(0, 1, (SIDE * 3, SIDE, 3))
        self.grain = grain.astype(np.float32)

    def original(self, picture: Picture) -> tuple[Pixels, Matrix]:
        matrix = _out_of(picture.content)
        if self.dice.random() < 0.5:
            matrix = _out_of(self.window(0.88, 1)) @ matrix
        view = self._draw(picture, matrix, np.zeros((SIDE, SIDE, 3), np.uint8))
        if self.dice.random() < 0.15:
            self.overlay(view)
        return (recolour(self.dice, view) if self.dice.random() < 0.3 else view), matrix

    def copy(self, picture: Picture) -> tuple[Pixels, Matrix]:
        dice = self.dice
        # An overlay or a frame keeps the product's trim from narrowing a plain margin.
        matrix = _out_of(picture.content if dice.random() < 0.4 else WHOLE)
        ground = np.zeros((SIDE, SIDE, 3), np.uint8)
        kind = dice.random()
        if kind < 0.2:
            matrix = _out_of(self.window(0.82, 1)) @ matrix
        elif kind < 0.48:
            matrix = _out_of(self._crop()) @ _out_of(picture.content)
        elif kind < 0.8:
            ground, window = self._frame(picture)
            matrix = _onto(window)
        elif kind < 0.94:
            ground[:] = dice.choice([(0, 0, 0), any_colour(dice)])
            matrix = self._tilt() if kind < 0.89 else self._perspective()
        view = self._draw(picture, matrix, ground)
        for _ in range(dice.choice([0, 0, 0, 1, 1, 2])):
            self.overlay(view)
        if dice.random() < 0.55:
            view = recolour(self.dice, view)
        return (self._degrade(view) if dice.random() < 0.35 else view), matrix

    def _draw(self, picture: Picture, matrix: Matrix, ground: Pixels) -> Pixels:
        pixels = picture.pixels
        if abs(matrix[0, 0] * matrix[1, 1]) < 0.5:  # shrunk enough to alias
            pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        step = 1 / len(pixels)
        warp = _onto((-0.5, -0.5, SIDE, SIDE)) @ matrix @ _onto((step / 2, step / 2, step, step))
        return cv2.warpPerspective(
            pixels, warp, (SIDE, SIDE), ground, borderMode=cv2.BORDER_TRANSPARENT
        )

    def window(self, low: float, high: float) -> Window:
        width = self.dice.uniform(low, high)
        height = min(high, max(low, width * self.dice.uniform(0.75, 1.33)))
        return self.dice.uniform(0, 1 - width), self.dice.uniform(0, 1 - height), width, height

    def _crop(self) -> Window:
        if self.dice.random() < 0.75:
            return self.window(0.47, 0.9)
        width = self.dice.choice([0.32, self.dice.uniform(0.32, 0.75)])  # 0.32: 9:16 out of 16:9
        return self.dice.triangular(0, 1 - width), 0, width, 1

    def _tilt(self) -> Matrix:
        dice = self.dice
        degrees = dice.uniform(-45, 45) if dice.random() < 0.35 else dice.uniform(-12, 12)
        aspect, zoom = dice.choice([16 / 9, 4 / 3, 1]), dice.uniform(0.8, 1.15)
        cos, sin = (zoom * f(math.radians(degrees)) for f in (math.cos, math.sin))
        turn = np.array([[cos, sin / aspect, 0.5], [-sin * aspect, cos, 0.5], [0, 0, 1]])
        return turn @ _onto((-0.5, -0.5, 1, 1))

    def _perspective(self) -> Matrix:
        pulls = np.array([self.dice.uniform(-0.06, 0.17) for _ in range(8)], np.float32)
        moved = CORNERS + pulls.reshape(4, 2) * (1 - 2 * CORNERS)
        return cv2.getPerspectiveTransform(CORNERS, moved)

    def _frame(self, picture: Picture) -> tuple[Pixels, Window]:
        """Something larger for the picture to sit in, and where it sits."""
        dice, kind = self.dice, self.dice.random()
        if kind < 0.42:
            return cv2.resize(dice.choice(self.backdrops).pixels, (SIDE, SIDE)), self.window(
                0.55, 0.9
            )
        if kind < 0.75:
            share = dice.uniform(0.45, 0.85) if dice.random() < 0.85 else 0.32
            width, height = dice.choice([(share, 1), (1, share), (share**0.5, share**0.5)])
            blur = self._draw(
                picture,
                _out_of(((1 - height) / 2, (1 - width) / 2, height, width)),
                np.zeros((SIDE, SIDE, 3), np.uint8),
            )
            radius = dice.choice([5, 7, 11])
            blur = cv2.blur(cv2.blur(blur, (radius, radius)), (radius, radius))
            window = (1 - width) / 2, (1 - height) / 2, width, height
            return cv2.convertScaleAbs(blur, None, dice.uniform(0.4, 1)), window
        return self._page(), self.window(0.5, 0.9)

    def _page(self) -> Pixels:
        """A web page or a meme: a plain ground with lines of text and perhaps small pictures."""
        dice = self.dice
        page = np.empty((SIDE, SIDE, 3), np.uint8)
        page[:] = dice.choice([(255, 255, 255), (20, 20, 20), any_colour(dice)])
        if dice.random() < 0.5:
            page[: dice.randint(4, 10)] = any_colour(dice)
        if dice.random() < 0.5:
            for top in range(12, SIDE - 14, 18):
                page[top : top + 14, -20:-4] = dice.choice(self.backdrops).pixels[5:145:10, ::9]
        for _ in range(dice.randint(0, 5)):
            top = dice.choice([dice.uniform(0, 0.15), dice.uniform(0.75, 1)])
            box = dice.random() * 0.3, top, dice.uniform(0.3, 0.8), dice.uniform(0.03, 0.09)
            stick(page, dice.choice(self.stickers.lines), box)
        return page

    def overlay(self, view: Pixels) -> None:
        dice, stickers, kind = self.dice, self.stickers, self.dice.random()
        if kind < 0.25:  # subtitles, or a meme's caption
            height, top = dice.uniform(0.05, 0.13), dice.choice([0.86, 0.86, 0.15, dice.random()])
            for line in range(dice.randint(1, 2)):
                width = dice.uniform(0.45, 0.95)
                box = (1 - width) / 2, top - line * height * 1.15, width, height
                stick(view, dice.choice(stickers.lines), box)
        elif kind < 0.47:  # a banner
            height = dice.uniform(0.1, 0.27)
            top = dice.choice([0, 1 - height, dice.uniform(0.65, 1 - height)])
            view[round(top * len(view)) : round((top + height) * len(view))] = any_colour(dice)
            width = dice.uniform(0.4, 0.95)
            box = (1 - width) / 2, top + height * 0.15, width, height * 0.7
            stick(view, dice.choice(stickers.words), box)
        elif kind < 0.65:  # a watermark
            left, top = (dice.choice([0.02, 0.98, dice.random()]) for _ in range(2))
            box = left, top, dice.uniform(0.15, 0.55), dice.uniform(0.07, 0.2)
            stick(view, dice.choice(stickers.words), box, min(1, dice.uniform(0.4, 1.5)))
        elif kind < 0.85:
            for _ in range(dice.randint(1, 3)):
                size = dice.uniform(0.1, 0.3)
                box = dice.random(), dice.random(), size, size * dice.uniform(0.8, 1.7)
                stick(view, dice.choice(stickers.badges), box)
        elif kind < 0.94:
            stick(view, dice.choice(stickers.controls), WHOLE)
        else:  # a stock library's repeated mark
            mark, opacity = dice.choice(stickers.words), dice.uniform(0.25, 0.6)
            for n in range(6):
                stick(view, mark, (n % 2 / 2 + dice.random() / 6, n / 6, 0.3, 0.08), opacity)

    def _degrade(self, view: Pixels) -> Pixels:
        dice, kind = self.dice, self.dice.random()
        if kind < 0.35:
            return cv2.GaussianBlur(view, (0, 0), dice.uniform(0.4, 1.5))
        if kind < 0.55:
            top = dice.randrange(SIDE * 2)
            grain = self.grain[top : top + SIDE]
            return cv2.addWeighted(view, 1, grain, dice.uniform(2, 12), 0, dtype=cv2.CV_8U)
        if kind < 0.7:
            small = cv2.resize(view, (dice.randint(36, 72),) * 2)
            return cv2.resize(small, (SIDE, SIDE), interpolation=dice.choice([0, 1]))
        if kind < 0.8:
            return cv2.addWeighted(view, 1.8, cv2.blur(view, (3, 3)), -0.8, 0)
        _, data = cv2.imencode(".jpg", view, [cv2.IMWRITE_JPEG_QUALITY, dice.randint(30, 80)])
        return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))
