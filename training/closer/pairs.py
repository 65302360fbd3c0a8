"""Parts of aligned closer pictures, with what differs between them in each cell."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sameframe.fingerprint.closer import as_jpeg
from sameframe.fingerprint.sketch import read_sketch
from sameframe.matching.verify.differences import (
    CELL,
    CHARACTERS,
    FIRST_ADDS,
    LEGIBLE_LEVELS,
    SAME,
    SCENE,
    SECOND_ADDS,
    WORDS,
    cell_changes,
)
from sameframe.media.decode import Pixels
from training.closer.lettering import any_style, lay
from training.closer.studio import Point, Studio
from training.edits import recolour
from training.stickers import any_colour

Pair = list[Pixels]
Mask = NDArray[np.bool_]
Labels = NDArray[np.int8]

EITHER = -1  # a cell for which no answer is wrong
REPLACED_SHARE = 0.5
NOTICEABLE_LEVELS, FAINT_LEVELS = 26, 6  # once the pair is as blurred as the worse of the two
BROAD_CELLS = 10
INSET = 28  # pixels from the edge; half of a replacement may look like an addition
FEWEST_PIXELS = 3  # in one cell, for a difference to show there


class Pairs:
    def __init__(self, studio: Studio) -> None:
        self.studio, self.dice = studio, studio.dice
        grain = np.random.default_rng(self.dice.getrandbits(32)).normal(0, 1, (512, 512, 3))
        self.grain = grain.astype(np.float32)

    def draw(self, width: int, height: int) -> tuple[Pair, Labels]:
        dice, studio = self.dice, self.studio
        replaced = dice.random() < REPLACED_SHARE
        pair, kind, at = self._pictures(width, height, replaced)
        blurs = [dice.choice([0, 0, 0, 0, dice.uniform(0.5, 1.3), dice.uniform(0.5, 3.5)]), 0]
        if replaced:  # mostly readable still
            blurs[0] *= dice.choice([0.3, 1])
        difference = _difference(*pair, blurs[0])

        labels = np.full((height // CELL, width // CELL), SAME, np.int8)
        covered = np.zeros_like(labels, bool)
        dice.shuffle(sides := [0, 1])
        chances = (0.3, 0.08) if replaced else (0.8, 0.15)
        for side, chance in zip(sides, chances, strict=True):
            before = pair[side].copy()
            while dice.random() < chance:
                # Over words that both have is where an addition looks most like a replacement.
                on_top = not replaced and side == sides[0] and dice.random() < 0.5
                near = at[0] + dice.randint(-30, 30), at[1] + dice.randint(-14, 14)
                spot = np.clip(near, 0, (width - 1, height - 1)).tolist()
                studio.add_to(pair[side], (spot[0], spot[1]) if on_top else None)
                chance *= 0.25
            if chance not in chances:
                added = _difference(before, pair[side], 0)
                touched = _cells(added > FAINT_LEVELS)
                labels[_around(touched) & (labels == SAME)] = EITHER
                labels[_cells(added > NOTICEABLE_LEVELS)] = (FIRST_ADDS, SECOND_ADDS)[side]
                labels[_around(touched) & covered] = EITHER  # each has its own mark there
                covered |= _around(touched)
        if replaced:
            labels[_around(_cells(difference > FAINT_LEVELS))] = EITHER
            labels[_cells(difference > NOTICEABLE_LEVELS) & self._contested & ~covered] = kind

        dice.shuffle(blurs)
        graded = dice.choice([0, 1, None, None, None])
        worn = [self._worn(pair[n], blurs[n], n == graded) for n in (0, 1)]
        worn[0] = self._misaligned(worn[0])
        if dice.random() < 0.1:  # the edge of the overlap, beyond which both are black
            inside = np.full((height, width), 255, np.uint8)
            degrees = dice.choice([0, 90, dice.uniform(0, 180)])
            edge = cv2.boxPoints((dice.choice([(0, 0), (width, height)]), (1000, 70), degrees))
            cv2.fillConvexPoly(inside, edge.astype(np.int32), 0)
            worn = [cv2.copyTo(each, inside) for each in worn]
            labels[_around(_cells(inside == 0)) & (labels != SAME)] = EITHER
        if replaced and not _is_legible(worn, labels):
            labels[labels == kind] = EITHER
        return worn, labels

    def _pictures(self, width: int, height: int, replaced: bool) -> tuple[Pair, int, Point]:
        """Two clean pictures, the kind of their difference, and where their words are."""
        dice, studio, ground = self.dice, self.studio, self.dice.random()
        self._contested = np.ones((height // CELL, width // CELL), bool)
        if ground < 0.2:
            return self._pages(width, height, replaced)
        base = studio.graphic(width, height) if ground < 0.33 else studio.photo(width, height)
        if ground > 0.88:  # dimmed, for a title to stand on
            base = cv2.convertScaleAbs(base, None, dice.uniform(0.1, 0.5))
        at = studio.point(base)
        for _ in range(dice.choice([0, 0, 1, 1, 2])):
            at = self._write([base], [studio.text()])
        if dice.random() < 0.1:
            lay(base, studio.badge(dice.uniform(15, 90)), *studio.point(base))
        pair = [base, base.copy()]
        if not replaced:
            return pair, SAME, at
        if (kind := dice.random()) < 0.45:
            at = self._write(pair, dice.choice(studio.characters))
            self._contested = _around(_around(self._contested))  # a digit more is beside the rest
            return pair, CHARACTERS, at
        if kind < 0.72:
            return pair, WORDS, self._other_words(pair)
        if kind < 0.76:
            return pair, WORDS, self._other_logo(pair)
        if kind < 0.81:
            return pair, SCENE, self._other_drawing(pair)
        return pair, SCENE, self._other_scene(pair)

    def _pages(self, width: int, height: int, replaced: bool) -> tuple[Pair, int, Point]:
        dice, studio = self.dice, self.studio
        page, style = studio.paper(width, height)
        pair, step = [page, page.copy()], style.size * dice.uniform(1.15, 3)
        kind = dice.choice([CHARACTERS, CHARACTERS, WORDS])
        lines = [*np.arange(dice.uniform(0.5, 1) * style.size, height - style.size / 2, step)]
        changed = dice.sample(lines, dice.choice([1, 1, min(3, len(lines))])) if replaced else []
        ruled, at = dice.random() < 0.2, studio.point(page)
        for y in lines:
            x, own = dice.uniform(-40, width * (0.5 if y in changed else 0.8)), y in changed
            while True:
                texts = dice.choice(studio.characters if kind == CHARACTERS else studio.words)
                stickers = (
                    [style.draw(t) for t in texts] if own else [style.draw(studio.text())] * 2
                )
                for each, sticker in zip(pair, stickers, strict=True):
                    lay(each, sticker, x + sticker.shape[1] / 2, y)
                x, own = x + stickers[0].shape[1] + dice.choice([2, 2, 40]), False
                if x > width or dice.random() < 0.25:
                    break
            for each in pair if ruled else ():
                cv2.line(each, (0, round(y + step / 2)), (width, round(y + step / 2)), style.ink)
        if kind == WORDS:
            self._contested = _both_differ(pair, [page[:1, :1] * np.ones_like(page)] * 2)
        return pair, kind, at

    def _write(self, pair: Pair, texts: Pair) -> Point:
        """In one style, and perhaps on a plate that both have."""
        dice, (rows, columns) = self.dice, pair[0].shape[:2]
        style = any_style(dice, *dice.choice([(7, 16), (7, 50), (20, 110)]))
        stickers = [style.draw(text) for text in texts]
        height, width = stickers[0].shape[:2]
        y = dice.randrange(margin := min(INSET, 4 + height // 2), rows - margin)
        # Where they differ is put on the canvas, though the rest of a long text may not be.
        differ = np.flatnonzero(cv2.absdiff(stickers[0], stickers[-1]).max((0, 2)) > 60).tolist()
        spot = dice.randrange(margin, columns - margin)
        x = spot + width // 2 - dice.choice(differ or range(width))
        if dice.random() < 0.35 and not style.degrees:
            size = height + dice.randint(0, 24), dice.choice([2000, width + dice.randint(2, 40)])
            colour = any_colour(dice)
            for picture in pair:
                lay(picture, np.full((*size, 4), (*colour, 255), np.uint8), x, y)
                colour = any_colour(dice) if dice.random() < 0.1 else colour
        bare = [picture.copy() for picture in pair]
        for picture, sticker in zip(pair, stickers, strict=True):
            lay(picture, sticker, x, y)
        if len(pair) > 1:
            self._contested = _both_differ(pair, bare)
        return spot, y

    def _other_words(self, pair: Pair) -> Point:
        dice, studio = self.dice, self.studio
        if dice.random() < 0.8:
            return self._write(pair, dice.choice(studio.words))
        # Two channels' subtitles, or a title that was set again in another size.
        bare, (x, y), style = (
            [pair[0].copy()] * 2,
            studio.point(pair[0], INSET),
            any_style(dice, 10, 70),
        )
        for picture in pair:
            style = replace(style, size=style.size * dice.uniform(0.75, 1.3))
            own = dice.choice([style, any_style(dice, style.size, style.size)])
            lay(picture, own.draw(studio.text()), x, y + dice.gauss(0, style.size / 6))
        self._contested = _both_differ(pair, bare)
        return x, y

    def _other_logo(self, pair: Pair) -> Point:
        dice, studio, bare = self.dice, self.studio, [pair[0].copy()] * 2
        at, side, drawn = studio.point(pair[0], INSET), dice.uniform(14, 100), dice.random() < 0.3
        for picture in pair:
            if drawn:
                studio.shape(picture, at, round(side / 2))
            else:
                lay(picture, studio.badge(side * dice.uniform(0.85, 1.15)), *at)
        self._contested = _both_differ(pair, bare)
        return at

    def _other_drawing(self, pair: Pair) -> Point:
        """One outline with other features in it, as two cartoon faces or two crests have."""
        dice, studio, bare = self.dice, self.studio, [pair[0].copy()] * 2
        (x, y), reach = studio.point(pair[0], INSET), dice.randint(18, 60)
        outline = x, y, reach, round(reach * dice.uniform(0.9, 1.4))
        features = [
            (
                dice.uniform(-0.6, 0.6),
                dice.uniform(-0.7, 0.7),
                dice.uniform(0.06, 0.3),
                any_colour(dice),
            )
            for _ in range(dice.randint(3, 6))
        ]
        ground = any_colour(dice)
        for picture in pair:
            shade = np.multiply(ground, dice.uniform(0.6, 1)).tolist()
            cv2.ellipse(picture, outline[:2], outline[2:], 0, 0, 360, shade, -1, cv2.LINE_AA)
            for across, down, size, colour in features:
                at = [
                    round(c + reach * (d + dice.gauss(0, 0.12)))
                    for c, d in ((x, across), (y, down))
                ]
                axes = [max(2, round(reach * size * dice.uniform(0.6, 1.5))) for _ in "xy"]
                cv2.ellipse(picture, at, axes, 0, 0, 360, colour, -1, cv2.LINE_AA)
        self._contested = _both_differ(pair, bare)
        return x, y

    def _other_scene(self, pair: Pair) -> Point:
        """Another figure or panel in one place; or the same one, placed anew."""
        dice, studio = self.dice, self.studio
        at, side = studio.point(pair[0], INSET), 36 * 8 ** dice.random()
        width, height = round(side), round(side * dice.uniform(0.7, 1.5))
        outline, photo = studio.outline(width, height), studio.photo(width, height)
        for picture in pair[: dice.choice([1, 2, 2, 2]) if side > 80 else 2]:
            sticker = cv2.cvtColor(np.dstack([photo, outline]), cv2.COLOR_RGBA2mRGBA)
            lay(picture, np.asarray(sticker), *at)
            outline = studio.outline(width, height) if dice.random() < 0.4 else outline
            moved = np.roll(photo, (dice.randint(6, 20), dice.randint(6, 20)), (0, 1))
            photo = moved if dice.random() < 0.2 else studio.photo(width, height)
        return at

    def _worn(self, picture: Pixels, blur: float, graded: bool) -> Pixels:
        """Through a re-uploader's hands, and then as it is stored."""
        dice, (rows, columns) = self.dice, picture.shape[:2]
        if graded:
            # The verifier matches brightness and contrast, over more of the picture than this.
            toned = cv2.addWeighted(recolour(dice, picture), 0.8, picture, 0.2, 0)
            toned = toned if dice.random() < 0.5 else recolour(dice, picture)
            back = dice.uniform(0.5, 1) * (picture.mean() - toned.mean())
            shade = np.array([[dice.uniform(0.55, 1.1) for _ in "12"] for _ in "12"], np.float32)
            picture = cv2.addWeighted(toned, 1, toned, 0, back)
            if dice.random() < 0.2:
                shade = cv2.resize(shade, (columns, rows))[..., None]
                picture = (picture * shade).clip(0, 255).astype(np.uint8)
        if dice.random() < 0.03:
            picture = cv2.merge([cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)] * 3)
        if blur and dice.random() < 0.4:
            picture = cv2.GaussianBlur(picture, (0, 0), blur)
        elif blur:
            scale = min(0.9, 0.55 / blur)
            way = dice.choice([cv2.INTER_AREA, cv2.INTER_AREA, cv2.INTER_LINEAR])
            small = self._encoded(cv2.resize(picture, None, fx=scale, fy=scale, interpolation=way))
            way = dice.choice([cv2.INTER_NEAREST, cv2.INTER_LINEAR, cv2.INTER_CUBIC])
            picture = cv2.resize(small, (columns, rows), interpolation=way)
        if (kind := dice.random()) < 0.06:
            top, left = dice.randrange(512 - rows), dice.randrange(512 - columns)
            grain = self.grain[top : top + rows, left : left + columns]
            picture = cv2.addWeighted(picture, 1, grain, dice.uniform(3, 26), 0, dtype=cv2.CV_8U)
        elif kind < 0.1:
            soft, gain = (
                cv2.GaussianBlur(picture, (0, 0), dice.uniform(0.8, 3)),
                dice.uniform(0.5, 3),
            )
            picture = cv2.addWeighted(picture, 1 + gain, soft, -gain, 0)
        elif kind < 0.125:
            picture = np.asarray(
                Image.fromarray(picture).quantize(dice.randint(8, 40), 2).convert("RGB")
            )
        for _ in range(dice.choice([0, 0, 1, 1, 1, 3]) if dice.random() < 0.6 else 0):
            picture = self._off_grid(self._encoded, picture)
        coarseness = dice.choice([1, 1, 1, dice.uniform(1, 2)])
        return self._off_grid(lambda pixels: read_sketch(as_jpeg(pixels, coarseness)), picture)

    def _off_grid(self, encode: Callable[[Pixels], Pixels], picture: Pixels) -> Pixels:
        """A crop or a bar moves JPEG's blocks."""
        top, left = self.dice.choice([(0, 0), (self.dice.randrange(16), self.dice.randrange(16))])
        padded = cv2.copyMakeBorder(picture, top, 0, left, 0, cv2.BORDER_REFLECT)
        return encode(padded)[top:, left:]

    def _encoded(self, picture: Pixels) -> Pixels:
        kind, option = ".jpg", cv2.IMWRITE_JPEG_QUALITY
        if self.dice.random() < 0.25:
            kind, option = ".webp", cv2.IMWRITE_WEBP_QUALITY
        bgr = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
        return read_sketch(
            cv2.imencode(kind, bgr, [option, self.dice.randint(10, 85)])[1].tobytes()
        )

    def _misaligned(self, picture: Pixels) -> Pixels:
        dice = self.dice
        if dice.random() < 0.3:
            return picture
        loose = dice.choice([0.5, 1, 1, 2.2])
        slip = [[dice.gauss(0, spread * loose) for spread in (0.001, 0.001, 0.3)] for _ in "xy"]
        size = picture.shape[1::-1]
        return cv2.warpAffine(picture, np.eye(2, 3) + slip, size, borderMode=cv2.BORDER_REPLICATE)


def _difference(first: Pixels, second: Pixels, blur: float) -> Pixels:
    """In grey levels, with a little weight for colour, which the stored picture keeps coarsely."""
    pair = [cv2.GaussianBlur(each, (0, 0), max(0.6, blur)) for each in (first, second)]
    grey = cv2.absdiff(*(cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in pair))
    return cv2.max(grey, cv2.cvtColor(cv2.absdiff(*pair), cv2.COLOR_RGB2GRAY) // 3)


def _cells(pixels: Mask) -> Mask:
    shares = cv2.resize(pixels.astype(np.float32), None, None, 1 / CELL, 1 / CELL, cv2.INTER_AREA)
    return shares * CELL**2 >= FEWEST_PIXELS


def _around(cells: Mask) -> Mask:
    return cv2.dilate(cells.view(np.uint8), np.ones((3, 3), np.uint8)) > 0


def _both_differ(pair: Pair, bare: Pair) -> Mask:
    """The end of the longer of two texts has nothing against it, and might as well be added."""
    first, second = (
        _around(_cells(_difference(picture, under, 0) > NOTICEABLE_LEVELS))
        for picture, under in zip(pair, bare, strict=True)
    )
    return first & second


def _is_legible(pair: Pair, labels: Labels) -> bool:
    """Whether a replacement still stands out from the wear. If not, the model would learn to take
    wear for one.
    """
    replaced = labels >= CHARACTERS
    if not replaced[1:-1, 1:-1].any():
        return False
    peaks = cell_changes(*pair)
    wear = peaks[labels == SAME].max(initial=0)
    broad = np.count_nonzero(replaced) >= BROAD_CELLS
    return bool(peaks[replaced].max() >= max(LEGIBLE_LEVELS, wear * (0.8 if broad else 1.25)))
