"""Things that people put on pictures, drawn once: text, emoji, logos and player controls."""

from dataclasses import dataclass
from pathlib import Path
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sameframe.media.decode import Pixels

FONT_FOLDER = Path("/usr/share/fonts")
LATIN = "ETAOINSHRDLUCMFWYPBGetaoinshrdlucmfwypvbgk0123456789!?$@#"
# Font files by name, with the characters that they cover. Missing fonts are passed over.
SCRIPTS = {
    "Liberation*.ttf": LATIN,
    "DejaVuS*.ttf": LATIN + "".join(map(chr, range(0x410, 0x450))),
    "NotoSansCJK*.ttc": "".join(map(chr, [*range(0x3042, 0x3094), *range(0x4E00, 0x4F00)])),
    "NotoS*CJK*.ttc": "".join(map(chr, range(0xAC00, 0xD7A3, 28))),
    "NotoSansArabic-*.ttf": "".join(map(chr, range(0x627, 0x63B))),
    "NotoSansDevanagari-*.ttf": "".join(map(chr, range(0x915, 0x93A))),
    "NotoSansThai-*.ttf": "".join(map(chr, range(0xE01, 0xE2F))),
}
EMOJI = [*range(0x1F600, 0x1F645), *range(0x1F345, 0x1F394), *range(0x1F400, 0x1F43E), 0x1F525]
EMOJI_SIZE = 109  # the only size in Noto's bitmap font

Colour = tuple[int, int, int]


def any_colour(dice: Random) -> Colour:
    if dice.random() < 0.4:
        return dice.choice([(255, 255, 255), (0, 0, 0), (255, 230, 0), (220, 20, 20)])
    return dice.randrange(256), dice.randrange(256), dice.randrange(256)


@dataclass(frozen=True)
class Stickers:
    """RGBA pictures with premultiplied alpha."""

    lines: list[Pixels]
    words: list[Pixels]
    badges: list[Pixels]
    controls: list[Pixels]


class Typesetter:
    def __init__(self, dice: Random) -> None:
        self.dice = dice
        self.fonts = [
            ([ImageFont.truetype(file, 26) for file in files], letters)
            for pattern, letters in SCRIPTS.items()
            if (files := sorted(FONT_FOLDER.rglob(pattern)))
        ] or [([ImageFont.load_default(26)], LATIN)]  # type: ignore[list-item]

    def script(self) -> tuple[list[ImageFont.FreeTypeFont], str]:
        """Fonts, and the letters that they have."""
        return self.dice.choice(self.fonts[: 4 if self.dice.random() < 0.7 else None])

    def words(self, letters: str, shortest: int, longest: int) -> str:
        length = self.dice.randint(shortest, longest)
        return "".join(" " if n % 6 == 5 else self.dice.choice(letters) for n in range(length))

    def text(self, shortest: int, longest: int) -> Image.Image:
        faces, letters = self.script()
        return self.set(faces, self.words(letters, shortest, longest))[0]

    def set(self, faces: list[ImageFont.FreeTypeFont], *texts: str) -> list[Image.Image]:
        """The texts in one random style, on canvases of one size."""
        dice = self.dice
        face, stroke = dice.choice(faces), dice.choice([0, 1, 2, 3])
        boxes = np.array([face.getbbox(text, stroke_width=stroke) for text in texts], int)
        (left, top), (right, bottom) = boxes[:, :2].min(0).tolist(), boxes[:, 2:].max(0).tolist()
        ground = (*any_colour(dice), dice.choice([0, 0, 0, 0, 160, 255]))
        ink = dice.choice([(255, 255, 255), any_colour(dice)])
        outline = dice.choice(["black", "black", "white"])
        align = dice.choice([0, 0.5, 1]) if len(texts) > 1 else 0
        images = [Image.new("RGBA", (right - left + 4, bottom - top + 4), ground) for _ in texts]
        for image, text, box in zip(images, texts, boxes, strict=True):
            at = 2 - left + align * (right - box[2]), 2 - top
            ImageDraw.Draw(image).text(
                at, text, ink, face, stroke_width=stroke, stroke_fill=outline
            )
        return images


def make_badges(dice: Random, logos: int) -> list[Image.Image]:
    """So many made-up logos, and the emoji."""
    typesetter = Typesetter(dice)
    badges = [_logo(dice, typesetter.text(1, 4)) for _ in range(logos)]
    for file in FONT_FOLDER.rglob("NotoColorEmoji.ttf"):
        face = ImageFont.truetype(file, EMOJI_SIZE)
        badges += [_emoji(chr(point), face) for point in EMOJI]
    return badges


def make_stickers(dice: Random, count: int) -> Stickers:
    badges, text = make_badges(dice, count // 4), Typesetter(dice).text
    return Stickers(
        lines=[premultiplied(text(10, 26), 144) for _ in range(count)],
        words=[premultiplied(text(2, 9), 72) for _ in range(count)],
        badges=[premultiplied(badge, 40) for badge in badges],
        controls=[premultiplied(_controls(dice), 96) for _ in range(40)],
    )


def stick(canvas: Pixels, sticker: Pixels, box: tuple[float, ...], opacity: float = 1) -> None:
    """Blend a sticker into `box`: left, top, width and height, as shares of the canvas."""
    rows, columns = canvas.shape[:2]
    width = min(columns, max(2, round(box[2] * columns)))
    height = min(rows, max(2, round(box[3] * rows)))
    left = min(max(0, round(box[0] * columns)), columns - width)
    top = min(max(0, round(box[1] * rows)), rows - height)
    sized = cv2.resize(sticker, (width, height))
    clear = cv2.cvtColor(
        cv2.convertScaleAbs(sized[..., 3], None, -opacity, 255), cv2.COLOR_GRAY2RGB
    )
    under = canvas[top : top + height, left : left + width]
    shaded = cv2.multiply(under, clear, scale=1 / 255)
    under[:] = cv2.addWeighted(shaded, 1, cv2.cvtColor(sized, cv2.COLOR_RGBA2RGB), opacity, 0)


def premultiplied(image: Image.Image, longest: int) -> Pixels:
    image = image.convert("RGBa")
    image.thumbnail((longest, longest))
    return np.asarray(image)


def _logo(dice: Random, letters: Image.Image) -> Image.Image:
    image = Image.new("RGBA", (64, 64))
    draw = ImageDraw.Draw(image)
    if dice.random() < 0.5:
        draw.rounded_rectangle((0, 0, 63, 63), dice.randint(0, 31), any_colour(dice))
    else:
        draw.regular_polygon((32, 32, 31), dice.randint(3, 8), dice.random() * 90, any_colour(dice))
    image.alpha_composite(letters.resize((44, 28)), (10, 18))
    return image


def _emoji(character: str, face: ImageFont.FreeTypeFont) -> Image.Image:
    image = Image.new("RGBA", (136, 128))
    ImageDraw.Draw(image).text((0, 0), character, font=face, embedded_color=True)
    return image


def _controls(dice: Random) -> Image.Image:
    image = Image.new("RGBA", (320, 180), (0, 0, 0, dice.choice([0, 0, 70])))
    draw = ImageDraw.Draw(image)
    top = dice.randint(148, 162)
    draw.rectangle((0, top, 320, 180), (0, 0, 0, dice.randint(80, 255)))
    draw.line((6, top, 314, top), "silver", 3)
    draw.line((6, top, dice.randint(10, 310), top), dice.choice(["red", "dodgerblue"]), 3)
    for left in (10, 34, 262, 284, 302):
        draw.regular_polygon((left + 5, top + 11, 6), dice.randint(3, 6), 30, "white")
    if dice.random() < 0.7:
        x, y = dice.randint(18, 34), dice.randint(16, 28)
        fill = dice.choice([(230, 0, 0, 255), (0, 0, 0, 160)])
        draw.rounded_rectangle((160 - x, 90 - y, 160 + x, 90 + y), dice.randint(6, 16), fill)
        draw.polygon([(151, 78), (151, 102), (173, 90)], "white")
    return image
