"""Aligned pairs as the verifier sees them, some with one thing swapped for its like."""

from collections.abc import Sequence
from random import Random

import cv2
import numpy as np
from numpy.typing import NDArray

from sameframe.fingerprint.sketch import read_sketch, write_sketch
from sameframe.media.decode import Pixels
from training.edits import Editor, recolour
from training.pictures import Picture
from training.stickers import Stickers, Typesetter, any_colour, premultiplied, stick

Pair = list[Pixels]
Box = tuple[float, float, float, float]

SWAPPED_SHARE = 0.42
NOTICEABLE_LEVELS = 40
TEXT_HEIGHT = 22  # pixels at which texts are kept


class Pairs:
    def __init__(self, dice: Random, pictures: Sequence[Picture], stickers: Stickers) -> None:
        self.dice, self.pictures, self.stickers = dice, pictures, stickers
        self.editor = Editor(dice, pictures, stickers)
        self.typesetter = Typesetter(dice)
        count = len(stickers.lines)
        self.numbers = [self._set(*self._number_texts()) for _ in range(count * 3)]
        self.words = [self._set(*self._other_texts(3, 12)) for _ in range(count)]
        self.lines = [self._set(*self._other_texts(10, 26)) for _ in range(count)]

    def draw(self, width: int, height: int) -> tuple[Pair, NDArray[np.bool_]]:
        """Two pictures, and the pixels where a swap shows."""
        dice = self.dice
        base = self._ground(width, height)
        if dice.random() < 0.3:  # text that both have must not count
            self._write([base], dice.choice(dice.choice([self.numbers, self.words]))[:1], 0.1, 0.3)
        pair = [base, base.copy()]
        swap = dice.random() < SWAPPED_SHARE
        if swap:
            dice.choices([self._number, self._phrase, self._slide, self._guest], [5, 2, 1, 3])[0](
                pair
            )
        marks = cv2.cvtColor(cv2.absdiff(*pair), cv2.COLOR_RGB2GRAY) > NOTICEABLE_LEVELS
        before = pair[0].copy()
        for _ in range(dice.choice([0, 0, 1] if swap else [0, 1, 1, 1, 1, 2])):
            self._lay_over(pair[0])
        if not swap and dice.random() < 0.15:  # two re-uploaders, each with a mark of their own
            self.editor.overlay(pair[1])
        if not swap and dice.random() < 0.08:
            self._subtitle(pair)
        marks &= cv2.cvtColor(cv2.absdiff(before, pair[0]), cv2.COLOR_RGB2GRAY) < NOTICEABLE_LEVELS
        dice.shuffle(pair)
        return [
            self._as_sketch(self._regrade(pair[0]), True),
            self._as_sketch(pair[1], False),
        ], marks

    def _set(self, script: int, *texts: str) -> Pair:
        images = self.typesetter.set(self.typesetter.fonts[script][0], *texts)
        longest = round(max(images[0].size) * TEXT_HEIGHT / images[0].height)
        return [premultiplied(image, longest) for image in images]

    def _number_texts(self) -> tuple[int, str, str]:
        dice = self.dice
        first = dice.randrange(dice.choice([10, 40, 40, 400]))
        second = first + dice.choice([1, 1, 2, 10, dice.randint(1, 30)])
        prefix = dice.choice(["", "", "", "", "#", "EP ", "Part ", "EPISODE ", "Day "])
        return (
            dice.randrange(4) % len(self.typesetter.fonts),
            f"{prefix}{first}",
            f"{prefix}{second}",
        )

    def _other_texts(self, shortest: int, longest: int) -> tuple[int, str, str]:
        script = self.typesetter.fonts.index(self.typesetter.script())
        letters = self.typesetter.fonts[script][1]
        first, second = (self.typesetter.words(letters, shortest, longest) for _ in range(2))
        kept = self.dice.choice([0, 0, len(first) // 2])
        return script, first, first[:kept] + second[kept:]

    def _piece(self, width: int, height: int, smallest: float) -> Pixels:
        pixels = self.dice.choice(self.pictures).pixels
        side = round(len(pixels) * self.dice.uniform(smallest, 1))
        left, top = (self.dice.randint(0, len(pixels) - side) for _ in range(2))
        return cv2.resize(pixels[top : top + side, left : left + side], (width, height))

    def _ground(self, width: int, height: int) -> Pixels:
        ground = self._piece(width, height, 0.7)
        if self.dice.random() < 0.15:
            plain = np.full_like(ground, any_colour(self.dice))
            return cv2.addWeighted(plain, 0.9, ground, self.dice.random() * 0.3, 0)
        return ground

    def _write(self, pair: Pair, texts: Pair, low: float, high: float, top: float = -1) -> None:
        dice, (rows, columns) = self.dice, pair[0].shape[:2]
        height = dice.uniform(low, high) * min(1, columns / rows)
        width = min(0.95, height * rows / columns * texts[0].shape[1] / texts[0].shape[0])
        left = dice.choice([0.03, 0.5, 0.97, dice.random()]) * (1 - width)
        if top < 0:
            top = dice.uniform(0, (0.8 if width > 0.3 else 1) - height)
        for picture, text in zip(pair, texts, strict=True):
            stick(picture, text, (left, top, width, height))

    def _number(self, pair: Pair) -> None:
        self._write(pair, self.dice.choice(self.numbers), 0.09, self.dice.choice([0.25, 0.5]))

    def _phrase(self, pair: Pair) -> None:
        self._write(pair, self.dice.choice(self.words), 0.09, 0.28)

    def _slide(self, pair: Pair) -> None:
        for line in range(self.dice.randint(1, 4)):
            self._write(pair, self.dice.choice(self.lines), 0.05, 0.12, top=0.2 + line * 0.14)

    def _subtitle(self, pair: Pair) -> None:
        """One clip subtitled in two languages."""
        height, top = self.dice.uniform(0.06, 0.11), self.dice.uniform(0.84, 0.9)
        for picture, text in zip(pair, self.dice.choice(self.lines), strict=True):
            width = self.dice.uniform(0.45, 0.9)
            stick(picture, text, ((1 - width) / 2, top, width, height))

    def _guest(self, pair: Pair) -> None:
        """Another face or figure in one place: in the same outline, or in its own."""
        dice, (rows, columns) = self.dice, pair[0].shape[:2]
        width, height = dice.uniform(0.14, 0.42), dice.uniform(0.25, 0.65)
        x, y = dice.uniform(0.22, 0.78), dice.uniform(0.25, 0.7)
        box = x - width / 2, y - height / 2, width, height
        size = max(8, round(width * columns)), max(8, round(height * rows))
        outline, own_outlines, drawn = self._outline(size), dice.random() < 0.3, dice.random() < 0.2
        for picture in pair[: dice.choice([1, 2, 2, 2]) if not drawn else 2]:
            piece = self._face(size) if drawn else self._piece(*size, 0.3)
            alpha = self._outline(size) if own_outlines else outline
            sticker = cv2.cvtColor(np.dstack([piece, alpha]), cv2.COLOR_RGBA2mRGBA)
            stick(picture, np.asarray(sticker), box)

    def _outline(self, size: tuple[int, int]) -> Pixels:
        alpha = np.full(size[::-1], 255 * (self.dice.random() < 0.3), np.uint8)
        axes = [round(side * self.dice.uniform(0.38, 0.5)) for side in size]
        cv2.ellipse(alpha, (size[0] // 2, size[1] // 2), axes, 0, 0, 360, (255,), -1)
        return cv2.blur(alpha, (self.dice.randint(1, 4),) * 2)

    def _face(self, size: tuple[int, int]) -> Pixels:
        """A cartoon face, as in animation or an avatar."""
        dice, tone = self.dice, self.dice.uniform(0.35, 1)
        face = np.full(
            (48, 48, 3), (250 * tone, dice.uniform(185, 220) * tone, 165 * tone), np.uint8
        )
        face[: dice.randint(0, 16)] = [dice.randint(0, 140)] * 2 + [20]
        apart, level, dark = dice.randint(6, 12), dice.randint(18, 24), (dice.randint(0, 60),) * 3
        for x in (24 - apart, 24 + apart):
            cv2.circle(face, (x, level), dice.randint(2, 4), dark, -1, cv2.LINE_AA)
        mouth = dice.randint(4, 12), dice.randint(1, 6)
        cv2.ellipse(face, (24, dice.randint(32, 38)), mouth, 0, 0, 360, (120, 30, 30), -1)
        return cv2.resize(face, size, interpolation=cv2.INTER_AREA)

    def _lay_over(self, picture: Pixels) -> None:
        dice, kind, (rows, columns) = self.dice, self.dice.random(), picture.shape[:2]
        if kind < 0.46:
            self.editor.overlay(picture)
        elif kind < 0.59:  # an emoji or a logo, at its own shape
            side = min(rows, columns) * dice.uniform(0.12, 0.4)
            box = dice.random(), dice.random(), side / columns, side / rows
            stick(picture, dice.choice(self.stickers.badges), box, min(1, dice.uniform(0.5, 2)))
        elif kind < 0.68:
            self._play_button(picture)
        elif kind < 0.76:  # a reaction camera in a corner
            width, height = (round(side * dice.uniform(0.18, 0.36)) for side in (columns, rows))
            gap = dice.randint(0, 4)
            left, top = (
                dice.choice([gap, columns - width - gap]),
                dice.choice([gap, rows - height - gap]),
            )
            picture[top : top + height, left : left + width] = self._piece(width, height, 0.4)
        elif kind < 0.84:  # a marker pen, or a box over a logo
            start, end = ((dice.randrange(columns), dice.randrange(rows)) for _ in range(2))
            ink, pen = any_colour(dice), dice.randint(1, 3)
            cv2.line(picture, start, end, ink, pen, cv2.LINE_AA)
            cv2.circle(picture, end, dice.randint(4, 20), ink, pen, cv2.LINE_AA)
            if dice.random() < 0.3:
                cv2.rectangle(picture, start, (start[0] + 20, start[1] + 10), any_colour(dice), -1)
        elif kind < 0.9:  # a sliver of frame or bar that the trim left
            edge = np.rot90(picture, dice.randrange(4))
            edge[: dice.randint(1, 6), : dice.randint(20, 300)] = any_colour(dice)
        else:
            self._write(
                [picture], dice.choice(dice.choice([self.words, self.lines]))[:1], 0.08, 0.22
            )

    def _play_button(self, picture: Pixels) -> None:
        dice, (rows, columns) = self.dice, picture.shape[:2]
        middle = np.array([columns / 2 + dice.gauss(0, 4), rows / 2 + dice.gauss(0, 4)])
        radius, (x, y) = min(rows, columns) * dice.uniform(0.07, 0.24), middle.astype(int).tolist()
        fill, ink = dice.choice([((0, 0, 0), 255), ((255, 255, 255), 0), (any_colour(dice), 255)])
        disc = cv2.circle(picture.copy(), (x, y), round(radius), fill, -1, cv2.LINE_AA)
        opacity = dice.uniform(0.2, 1)
        picture[:] = cv2.addWeighted(disc, opacity, picture, 1 - opacity, 0)
        arrow = middle + np.array([[-0.5, -0.85], [-0.5, 0.85], [1, 0]]) * radius * dice.uniform(
            0.4, 0.7
        )
        cv2.fillConvexPoly(picture, arrow.astype(np.int32), (ink,) * 3, cv2.LINE_AA)
        if dice.random() < 0.3:
            cv2.circle(picture, (x, y), round(radius), (ink,) * 3, 1, cv2.LINE_AA)

    def _regrade(self, picture: Pixels) -> Pixels:
        dice = self.dice
        if dice.random() < 0.08:  # a vignette
            shade = np.pad(np.ones((3, 3)), 1, constant_values=dice.uniform(0.4, 0.9))
            picture = (picture * cv2.resize(shade, picture.shape[1::-1])[..., None]).astype(
                np.uint8
            )
        if dice.random() < 0.35:
            # The verifier matches brightness and contrast; the rest of a grade stays.
            graded = recolour(dice, picture)
            (mean, spread), (was, wide) = (cv2.meanStdDev(x.ravel()) for x in (graded, picture))
            gain = (wide.item() + 1) / (spread.item() + 1)
            return cv2.addWeighted(graded, gain, graded, 0, (was - mean * gain).item())
        return picture

    def _as_sketch(self, picture: Pixels, moved: bool) -> Pixels:
        dice = self.dice
        if dice.random() < 0.2:
            picture = cv2.GaussianBlur(picture, (0, 0), dice.uniform(0.4, 1.3))
        elif moved and dice.random() < 0.06:  # blocky, from a low resolution
            small = cv2.resize(picture, None, fx=0.6, fy=0.6, interpolation=cv2.INTER_AREA)
            picture = cv2.resize(small, picture.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        if not moved or dice.random() < 0.3:
            return read_sketch(write_sketch(picture))
        loose = dice.choice([1, 1, 1, 2.5])  # an alignment is a pixel or two out in places
        slip = [[dice.gauss(0, spread * loose) for spread in (0.003, 0.003, 0.3)] for _ in "xy"]
        matrix, size = np.eye(2, 3) + slip, picture.shape[1::-1]
        shifted = cv2.warpAffine(picture, matrix, size, borderMode=cv2.BORDER_REPLICATE)
        return read_sketch(write_sketch(np.asarray(shifted)))
