"""Texts in many fonts and scripts, and the styles of thumbnails, pages and subtitles."""

from dataclasses import dataclass
from random import Random
from string import digits

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sameframe.media.decode import Pixels
from training.stickers import FONT_FOLDER, SCRIPTS, Colour, any_colour

SIZE = 44  # pixels to the em, at which a text is kept
ENGLISH = "eeeeetttaaaooiiinnnsssrrhhddllucmfywgpbvkxqjz"  # about as often as they occur
# Each is drawn equally often, whatever the number of its weights. Missing ones are passed over.
LATIN_FAMILIES = [
    *("LiberationSans-*", "LiberationSerif-*", "LiberationMono-*", "DejaVuSans*", "DejaVuSerif*"),
    *("Roboto-*", "RobotoCondensed-*", "Roboto*Black*", "OpenSans-*Bold*", "OpenSans-*", "Lato-*"),
    *("BebasNeue-*", "BebasNeue-Bold*", "LeagueSpartan-*", "ComicNeue-*", "FreeSans*"),
    *("FreeSerif*", "FreeMono*", "NotoSans-*", "NotoSerifDisplay-*", "NotoSansCJK-*"),
]
LIKE_DIGITS = ["38", "68", "89", "08", "56", "17", "39", "06", "35", "58", "09", "27"]
LABELS = ["", "", "", "#", "EP ", "Part ", "Day ", "VOL. ", "No. ", "S2 E", "$", "Week "]

Texts = list[Pixels]  # how much of each pixel is ink, on canvases of one size


class Writer:
    """Makes up texts, alone or as two that might stand in one place."""

    def __init__(self, dice: Random) -> None:
        self.dice = dice
        self.latin = [faces for name in LATIN_FAMILIES if (faces := _faces(name))]
        self.latin = self.latin or [[ImageFont.load_default(SIZE)]]  # type: ignore[list-item]
        self.others = [
            (faces, letters[-64:] if name.startswith("DejaVu") else letters)
            for name, letters in list(SCRIPTS.items())[1:]
            if (faces := _faces(name))
        ]

    def other_words(self) -> Texts:
        face, letters = self._script()
        longest = self.dice.choice([6, 12, 26])
        return self._set(face, *(self._phrase(letters, longest) for _ in range(2)))

    def other_characters(self) -> Texts:
        """Two texts that are one but for a number, or for a few letters."""
        dice, (face, letters) = self.dice, self._script()
        if dice.random() < 0.7:
            if letters not in (ENGLISH, ENGLISH.upper()) and "CJK" not in str(face.path):
                face, letters = dice.choice(dice.choice(self.latin)), ENGLISH.upper()
            first, second = self._numbers()
            before = dice.choice([dice.choice(LABELS), self._phrase(letters, 9) + " "])
        else:
            first, second = ("".join(dice.choices(letters, k=dice.randint(1, 4))) for _ in "12")
            before = self._phrase(letters, 9) + dice.choice(["", " "])
        after = dice.choice(["", "", " " + self._phrase(letters, 7)])
        if second.startswith(first) and before:  # the hard case: nothing else moves
            return self._set(face, before + first, before + second, align=0)
        return self._set(face, before + first + after, before + second + after)

    def _numbers(self) -> tuple[str, str]:
        dice = self.dice
        form = dice.choice(["0", "0", "00", "00", "000", "0.00", "00.00", "0000", "00/00", "0 - 0"])
        first = [dice.choice(digits) if each == "0" else each for each in form]
        second = [*first]
        if dice.random() < 0.55:  # one is longer, which must not pass for something added
            short, more = str(dice.randrange(dice.choice([10, 10, 100]))), dice.choice(digits)
            other = str(dice.randrange(10 ** len(short), 10 ** (len(short) + 1)))
            return short, dice.choice(
                [*[short + more] * 6, more + short, other, other, short + ".5"]
            )
        places = [n for n, each in enumerate(form) if each == "0"]
        for place in {dice.choice(places) for _ in range(dice.choice([1, 1, 1, 3]))}:
            second[place] = dice.choice(digits.replace(first[place], ""))
            if dice.random() < 0.4:
                first[place], second[place] = dice.choice(LIKE_DIGITS)
        return "".join(first), "".join(second)

    def _script(self) -> tuple[ImageFont.FreeTypeFont, str]:
        dice = self.dice
        if self.others and dice.random() < 0.3:
            faces, letters = dice.choice(self.others)
            return dice.choice(faces), letters
        return dice.choice(dice.choice(self.latin)), dice.choice([ENGLISH, ENGLISH.upper()])

    def _phrase(self, letters: str, longest: int) -> str:
        dice, words = self.dice, list[str]()
        length = dice.randint(max(2, longest // 2), longest)
        while sum(map(len, words)) < length:
            word = "".join(dice.choices(letters, k=dice.randint(2, 8)))
            words.append(word[0].upper() + word[1:] if dice.random() < 0.3 else word)
        return " ".join(words)[:length].strip()

    def _set(self, face: ImageFont.FreeTypeFont, *texts: str, align: float | None = None) -> Texts:
        boxes = np.array([face.getbbox(text) for text in texts], int)
        (left, top), (right, bottom) = boxes[:, :2].min(0).tolist(), boxes[:, 2:].max(0).tolist()
        align = self.dice.choice([0, 0, 0.5, 1]) if align is None else align
        images = [Image.new("L", (right - left + 2, max(bottom - top + 2, 24))) for _ in texts]
        for image, text, box in zip(images, texts, boxes, strict=True):
            ImageDraw.Draw(image).text(
                (1 - left + align * (right - box[2]), 1 - top), text, 255, face
            )
        return [np.asarray(image) for image in images]


def _faces(pattern: str) -> list[ImageFont.FreeTypeFont]:
    files = sorted(file for file in FONT_FOLDER.rglob(pattern) if "Thin" not in file.name)
    return [ImageFont.truetype(file, SIZE) for file in files if "Hairline" not in file.name]


@dataclass(frozen=True)
class Style:
    size: float  # pixels to the em
    ink: Colour
    lower_ink: Colour | None = None  # the ink fades to this
    outline: Colour = (0, 0, 0)
    outline_pixels: int = 0
    shadow_pixels: int = 0
    stretch: float = 1
    degrees: float = 0

    def draw(self, text: Pixels) -> Pixels:
        """As RGBA, with premultiplied alpha."""
        scale = self.size / SIZE
        size = [max(2, round(n * scale)) for n in (text.shape[1] * self.stretch, len(text))]
        fill = cv2.resize(
            text, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        )
        margin = self.outline_pixels + self.shadow_pixels + 1
        rise = round(abs(np.sin(np.radians(self.degrees))) * size[0] / 2)
        fill = cv2.copyMakeBorder(fill, margin + rise, margin + rise, margin, margin, 0)
        if self.degrees:
            turn = cv2.getRotationMatrix2D((fill.shape[1] / 2, len(fill) / 2), self.degrees, 1)
            fill = cv2.warpAffine(fill, turn, fill.shape[::-1])
        alpha = fill
        if self.outline_pixels:
            pen = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * self.outline_pixels + 1,) * 2)
            alpha = cv2.dilate(fill, pen)
        if reach := self.shadow_pixels:
            alpha = cv2.max(
                alpha, cv2.blur(np.roll(alpha, (reach // 2,) * 2, (0, 1)), (reach,) * 2)
            )
        inks = np.array([[self.ink], [self.lower_ink or self.ink]], np.uint8)
        rgb = cv2.multiply(cv2.resize(inks, fill.shape[::-1]), cv2.merge([fill] * 3), scale=1 / 255)
        around = cv2.subtract(alpha, fill)
        rim = cv2.merge([cv2.convertScaleAbs(around, None, level / 255) for level in self.outline])
        return np.dstack([cv2.add(rgb, rim), alpha])


def any_style(dice: Random, smallest: float, largest: float) -> Style:
    size = smallest * (largest / smallest) ** dice.random()
    ink = dice.choice([(255, 255, 255), any_colour(dice), any_colour(dice)])
    contrasting = (0, 0, 0) if sum(ink) > 300 else (255, 255, 255)
    outlined = size > 10 and dice.random() < 0.45
    return Style(
        size,
        ink,
        any_colour(dice) if dice.random() < 0.1 else None,
        dice.choice([contrasting, contrasting, contrasting, any_colour(dice)]),
        dice.randint(1, max(2, round(size / 12))) if outlined else 0,
        dice.randint(2, 7) if size > 14 and dice.random() < 0.2 else 0,
        dice.choice([1, 1, dice.uniform(0.6, 1.25)]),
        dice.uniform(-12, 12) if dice.random() < 0.12 else 0,
    )


def lay(canvas: Pixels, sticker: Pixels, x: float, y: float, opacity: float = 1) -> None:
    """Blend in a sticker with its middle at x and y. What lies beyond the canvas is cut off."""
    left, top = round(x - sticker.shape[1] / 2), round(y - len(sticker) / 2)
    sticker = sticker[max(0, -top) :, max(0, -left) :]
    left, top = max(0, left), max(0, top)
    under = canvas[top : top + len(sticker), left : left + sticker.shape[1]]
    if under.size:
        sticker = sticker[: len(under), : under.shape[1]]
        clear = cv2.merge([cv2.convertScaleAbs(sticker[..., 3], None, -opacity, 255)] * 3)
        shaded = cv2.multiply(under, clear, scale=1 / 255)
        under[:] = cv2.addWeighted(shaded, 1, cv2.cvtColor(sticker, cv2.COLOR_RGBA2RGB), opacity, 0)
