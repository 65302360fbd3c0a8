"""What pairs are made from: grounds, texts, logos, and the things that re-uploaders lay on top."""

from collections.abc import Sequence
from random import Random

import cv2
import numpy as np

from sameframe.media.decode import Pixels
from training.closer.lettering import Style, Writer, any_style, lay
from training.stickers import Colour, any_colour, make_badges, premultiplied

BADGE_SIDE = 128
Point = tuple[int, int]


class Studio:
    def __init__(self, dice: Random, pictures: Sequence[Pixels], texts: int) -> None:
        self.dice, self.pictures = dice, pictures
        writer = Writer(dice)
        self.words = [writer.other_words() for _ in range(texts)]
        self.characters = [writer.other_characters() for _ in range(2 * texts)]
        self.badges = [premultiplied(badge, BADGE_SIDE) for badge in make_badges(dice, texts // 20)]

    def text(self) -> Pixels:
        return self.dice.choice(self.dice.choice([self.words, self.words, self.characters]))[0]

    def point(self, canvas: Pixels, inset: int = 0) -> Point:
        y, x = (self.dice.randrange(inset, side - inset) for side in canvas.shape[:2])
        return x, y

    def photo(self, width: int, height: int) -> Pixels:
        """Part of a real picture, mostly at the scale that it is kept at."""
        dice = self.dice
        pixels = dice.choice(self.pictures)
        scale = dice.choice([1, 1, dice.uniform(0.35, 1), dice.uniform(0.7, 1.6)])
        scale = max(scale, width / pixels.shape[1], height / len(pixels))
        across, down = (max(1, int(side / scale)) for side in (width, height))
        left, top = dice.randint(0, pixels.shape[1] - across), dice.randint(0, len(pixels) - down)
        way = cv2.INTER_AREA if scale < 0.7 else cv2.INTER_CUBIC
        part = pixels[top : top + down, left : left + across]
        return cv2.resize(part, (width, height), interpolation=way)

    def graphic(self, width: int, height: int) -> Pixels:
        dice = self.dice
        ends = [any_colour(dice) for _ in range(dice.choice([1, 1, 2]))]
        canvas = cv2.resize(np.array([ends], np.uint8), (width, height))
        for _ in range(dice.randint(0, dice.choice([5, 30]))):
            self.shape(canvas, self.point(canvas), round(3 * 40 ** dice.random()))
        return canvas

    def shape(self, canvas: Pixels, at: Point, reach: int) -> None:
        dice, kind, colour = self.dice, self.dice.random(), any_colour(self.dice)
        if kind < 0.2:
            cv2.circle(canvas, at, reach, colour, dice.choice([-1, -1, 3]), cv2.LINE_AA)
        elif kind < 0.55:
            across, down = dice.sample([reach, round(reach * dice.uniform(0.2, 1))], 2)
            corners = np.add(at, [(-across, -down), (across, down)]).tolist()
            cv2.rectangle(canvas, *corners, colour, -1)
        else:  # a polygon or a star
            count, waist = 2 * dice.randint(2, 8), dice.choice([1, dice.uniform(0.35, 0.8)])
            angles = np.arange(count) * 2 * np.pi / count + dice.random()
            corners = np.stack([np.cos(angles), np.sin(angles)], 1) * reach
            corners[::2] *= waist
            cv2.fillPoly(canvas, [(corners + at).astype(np.int32)], colour, cv2.LINE_AA)

    def paper(self, width: int, height: int) -> tuple[Pixels, Style]:
        """A blank page, and its print."""
        dice, size = self.dice, 6 * 3.5 ** self.dice.random()
        levels = dice.choice([255, 255, dice.randint(190, 255)]), dice.choice([0, 0, 40, 90, 140])
        ground, ink = ((level,) * 3 for level in levels)
        if dice.random() < 0.2:
            ground, ink = _grey(dice, 0, 50), _grey(dice, 130, 255)
        canvas = np.full((height, width, 3), ground, np.uint8)
        if dice.random() < 0.3:  # scanned
            canvas = cv2.addWeighted(canvas, 0.92, self.photo(width, height), 0.08, 0)
        return canvas, Style(size, ink, stretch=dice.uniform(0.7, 1.1))

    def badge(self, side: float) -> Pixels:
        size = (max(4, round(side)),) * 2
        return cv2.resize(self.dice.choice(self.badges), size, interpolation=cv2.INTER_AREA)

    def outline(self, width: int, height: int) -> Pixels:
        """The alpha of a panel, or of a figure that is cut out."""
        dice = self.dice
        if dice.random() < 0.35:
            return np.full((height, width), 255, np.uint8)
        bumps = np.array([dice.random() + 0.4 for _ in range(9)], np.float32).reshape(3, 3)
        hill = cv2.resize(np.pad(bumps, 1), (width, height), interpolation=cv2.INTER_CUBIC)
        return cv2.blur((hill > 0.35).astype(np.uint8) * 255, (dice.choice([2, 2, 9]),) * 2)

    def add_to(self, canvas: Pixels, words_at: Point | None) -> None:
        """Something that leaves a picture a copy: over those words, or anywhere."""
        ways = {
            self._caption: 8,
            self._banner: 4,
            self._sticker: 4,
            self._censor: 2.5,
            self._speck: 0 if words_at else 3,  # or a 3 with a speck would be an 8
            self._scribble: 1,
            self._play_button: 1,
            self._stock_marks: 1,
            self._sliver: 0.7,
        }
        self.dice.choices([*ways], [*ways.values()])[0](canvas, words_at or self.point(canvas))

    def _caption(self, canvas: Pixels, at: Point) -> None:
        dice, style = self.dice, any_style(self.dice, 9, 55)
        opacity = min(1, dice.uniform(0.3, 3))
        for line in range(dice.choice([1, 1, 2])):
            lay(canvas, style.draw(self.text()), at[0], at[1] + line * style.size * 1.2, opacity)

    def _banner(self, canvas: Pixels, at: Point) -> None:
        """Across the picture, or just large enough for its words."""
        dice, style = self.dice, any_style(self.dice, 12, 55)
        words = style.draw(self.text())
        height = round(style.size * dice.uniform(1.1, 1.9))
        width = 1000 if dice.random() < 0.65 else words.shape[1] + dice.randint(2, 24)
        y = dice.choice([at[1], at[1], height // 2, len(canvas) - height // 2])
        plate = np.full((height, width, 4), (*any_colour(dice), 255), np.uint8)
        lay(canvas, plate, at[0], y, min(1, dice.uniform(0.5, 3)))
        lay(canvas, words, at[0] + (dice.randint(-90, 90) if width == 1000 else 0), y)

    def _sticker(self, canvas: Pixels, at: Point) -> None:
        dice = self.dice
        lay(canvas, self.badge(10 * 11 ** dice.random()), *at, min(1, dice.uniform(0.4, 3)))

    def _censor(self, canvas: Pixels, at: Point) -> None:
        dice, (rows, columns) = self.dice, canvas.shape[:2]
        across, down, block = dice.randint(10, 100), dice.randint(8, 80), dice.randint(4, 28)
        box = np.s_[max(0, at[1] - down) : at[1] + down, max(0, at[0] - across) : at[0] + across]
        if (kind := dice.random()) < 0.55:
            way = dice.choice([cv2.INTER_AREA, cv2.INTER_AREA, cv2.INTER_NEAREST])
            small = cv2.resize(canvas, (columns // block, rows // block), interpolation=way)
            cover = cv2.resize(small, (columns, rows), interpolation=cv2.INTER_NEAREST)
        elif kind < 0.85:
            cover = cv2.blur(cv2.blur(canvas, (block, block)), (block, block))
        else:
            cover = np.full_like(canvas, any_colour(dice))
        canvas[box] = cover[box]

    def _speck(self, canvas: Pixels, at: Point) -> None:
        for _ in range(self.dice.choice([1, 1, 3, 12])):
            self.shape(canvas, at, self.dice.randint(1, 6))
            at = self.point(canvas)

    def _scribble(self, canvas: Pixels, at: Point) -> None:
        dice, ink, pen = self.dice, any_colour(self.dice), self.dice.randint(1, 8)
        cv2.arrowedLine(canvas, self.point(canvas), at, ink, pen, cv2.LINE_AA)
        cv2.circle(canvas, self.point(canvas), dice.randint(12, 70), ink, pen, cv2.LINE_AA)

    def _play_button(self, canvas: Pixels, at: Point) -> None:
        dice, radius = self.dice, self.dice.randint(12, 50)
        disc = cv2.circle(canvas.copy(), at, radius, any_colour(dice), -1, cv2.LINE_AA)
        opacity = dice.uniform(0.3, 1)
        canvas[:] = cv2.addWeighted(disc, opacity, canvas, 1 - opacity, 0)
        arrow = at + np.array([[-0.5, -0.85], [-0.5, 0.85], [1, 0]]) * radius * 0.55
        cv2.fillConvexPoly(canvas, arrow.astype(np.int32), (255, 255, 255), cv2.LINE_AA)

    def _stock_marks(self, canvas: Pixels, _at: Point) -> None:
        mark = any_style(self.dice, 10, 30).draw(self.text())
        opacity = self.dice.uniform(0.2, 0.6)
        for _ in range(4):
            lay(canvas, mark, *self.point(canvas), opacity)

    def _sliver(self, canvas: Pixels, _at: Point) -> None:
        """Of a frame or a bar, which the trim left."""
        np.rot90(canvas, self.dice.randrange(4))[: self.dice.randint(1, 12)] = any_colour(self.dice)


def _grey(dice: Random, darkest: int, lightest: int) -> Colour:
    return (dice.randint(darkest, lightest),) * 3
