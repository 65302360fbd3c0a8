"""Edits at full size, beyond the sixteen of the main stream. They share no code with training.

Needs Debian's fonts-dejavu-core, fonts-noto-core and fonts-noto-color-emoji.
"""

import io
from collections.abc import Callable
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageFont, ImageOps

Picture = Image.Image
Edit = Callable[[Picture, Random], Picture]

EDITS: dict[str, Edit] = {}
PHRASES = {
    "DejaVuSans-Bold.ttf": ["WAIT FOR THE END", "ДОСМОТРИ ДО КОНЦА", "NOBODY SAW IT COMING"],
    "NotoSansArabic-Bold.ttf": ["شاهد قبل الحذف"],
    "NotoSansDevanagari-Bold.ttf": ["अंत तक जरूर देखें"],
    "NotoSansThai-Bold.ttf": ["ดูให้จบนะครับ"],
}


def edit(function: Edit) -> Edit:
    EDITS[function.__name__] = function
    return function


def write(picture: Picture, dice: Random, at: tuple[float, float], size: float, ink: str) -> None:
    font, phrases = dice.choice(list(PHRASES.items()))
    face = ImageFont.truetype(font, max(8, round(size)))
    outline = 2 if ink == "white" else 0
    draw = ImageDraw.Draw(picture)
    draw.text(at, dice.choice(phrases), ink, face, "mm", stroke_width=outline, stroke_fill="black")


def middle(picture: Picture, width: float, height: float) -> Picture:
    left, top = (picture.width - width) / 2, (picture.height - height) / 2
    return picture.crop((left, top, left + width, top + height))


@edit
def emoji(picture: Picture, dice: Random) -> Picture:
    picture, face = picture.copy(), ImageFont.truetype("NotoColorEmoji.ttf", 109)
    for _ in range(dice.randint(1, 2)):
        glyph = Image.new("RGBA", (136, 128))
        ImageDraw.Draw(glyph).text(
            (0, 0), dice.choice("😂🔥😱👍💯"), font=face, embedded_color=True
        )
        side = round(min(picture.size) * dice.uniform(0.15, 0.3))
        glyph = glyph.resize((side, side))
        at = dice.randint(0, picture.width - side), dice.randint(0, picture.height - side)
        picture.paste(glyph, at, glyph)
    return picture


@edit
def logo(picture: Picture, dice: Random) -> Picture:
    picture, radius = picture.copy(), min(picture.size) * dice.uniform(0.08, 0.14)
    x, y = (dice.choice([radius * 1.2, side - radius * 1.2]) for side in picture.size)
    draw = ImageDraw.Draw(picture, "RGBA")
    draw.circle(
        (x, y), radius, (*dice.choices(range(256), k=3), dice.randint(150, 255)), "white", 2
    )
    draw.text((x, y), "TV", "white", ImageFont.truetype("DejaVuSans-Bold.ttf", radius), "mm")
    return picture


@edit
def player(picture: Picture, dice: Random) -> Picture:
    picture, (width, height) = picture.copy(), picture.size
    draw, unit = ImageDraw.Draw(picture, "RGBA"), min(picture.size) / 10
    draw.rectangle((0, height - unit * 1.3, width, height), (0, 0, 0, 170))
    draw.rectangle((0, height - unit * 1.4, width * dice.random(), height - unit * 1.25), "red")
    draw.text((unit, height - unit), "0:42 / 9:58", "white", ImageFont.load_default(unit * 0.6))
    draw.circle((width / 2, height / 2), unit * 1.2, (0, 0, 0, 150))
    draw.regular_polygon((width / 2, height / 2, unit * 0.7), 3, 270, "white")
    return picture


@edit
def screenshot(picture: Picture, dice: Random) -> Picture:
    width, height = (round(side * dice.uniform(1.25, 1.6)) for side in picture.size)
    paper, ink = dice.choice([("#ffffff", "#222222"), ("#181818", "#dddddd")])
    page = Image.new("RGB", (width, height), paper)
    draw = ImageDraw.Draw(page)
    draw.rectangle((0, 0, width, height * 0.06), "#8899aa")
    left, top = round(width * 0.03), round(height * 0.09)
    for y in range(top, height, height // 6):
        fill = tuple(dice.choices(range(256), k=3))
        draw.rectangle((left * 2 + picture.width, y, width - left, y + height // 8), fill)
    for y in range(top + picture.height + 14, height, 22):
        write(page, dice, (picture.width / 3, y), 14, ink)
    page.paste(picture, (left, top))
    return page


@edit
def meme(picture: Picture, dice: Random) -> Picture:
    picture = picture.copy()
    for y in (0.09, 0.91):
        write(picture, dice, (picture.width / 2, picture.height * y), picture.width / 15, "white")
    return picture


@edit
def caption_above(picture: Picture, dice: Random) -> Picture:
    band = round(picture.height * dice.uniform(0.2, 0.35))
    picture = ImageOps.expand(picture, (0, band, 0, 0), "white")
    write(picture, dice, (picture.width / 2, band / 2), picture.width / 16, "black")
    return picture


@edit
def perspective(picture: Picture, dice: Random) -> Picture:
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    pulled = corners + (1 - 2 * corners) * [[dice.uniform(0, 0.12) for _ in "xy"] for _ in corners]
    start, end = (np.array([corners, pulled]) * picture.size).astype(np.float32)
    matrix = cv2.getPerspectiveTransform(start, end)
    return Image.fromarray(cv2.warpPerspective(np.asarray(picture), matrix, picture.size))


@edit
def blur(picture: Picture, dice: Random) -> Picture:
    return picture.filter(ImageFilter.GaussianBlur(max(picture.size) * dice.uniform(0.003, 0.009)))


@edit
def noise(picture: Picture, dice: Random) -> Picture:
    pixels = np.asarray(picture)
    grain = np.random.default_rng(dice.getrandbits(32)).normal(0, dice.uniform(8, 25), pixels.shape)
    return Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8))


@edit
def pixelate(picture: Picture, dice: Random) -> Picture:
    return picture.reduce(dice.randint(3, 6)).resize(picture.size, Image.Resampling.NEAREST)


@edit
def upright_cut(picture: Picture, _dice: Random) -> Picture:
    return middle(picture, min(picture.width, picture.height * 9 / 16), picture.height)


@edit
def sepia(picture: Picture, _dice: Random) -> Picture:
    return ImageOps.colorize(picture.convert("L"), "#1e0f00", "#fff0c8", "#a07846")


@edit
def hue(picture: Picture, dice: Random) -> Picture:
    shift = dice.choice([-1, 1]) * dice.randint(5, 18)
    angle, *rest = picture.convert("HSV").split()
    return Image.merge("HSV", [angle.point(lambda v: (v + shift) % 256), *rest]).convert("RGB")


@edit
def vignette(picture: Picture, dice: Random) -> Picture:
    depth = dice.uniform(0.4, 0.8)
    shade = Image.radial_gradient("L").point(lambda v: 255 - depth * v * v / 255)
    return ImageChops.multiply(picture, shade.resize(picture.size).convert("RGB"))


@edit
def rotate(picture: Picture, dice: Random) -> Picture:
    degrees = dice.choice([-1, 1]) * dice.uniform(10, 35)
    return picture.rotate(degrees, Image.Resampling.BICUBIC, expand=dice.random() < 0.5)


@edit
def flip_and_zoom(picture: Picture, dice: Random) -> Picture:
    kept = dice.uniform(0.7, 0.9)
    return ImageOps.flip(middle(picture, picture.width * kept, picture.height * kept))


@edit
def sharpen(picture: Picture, dice: Random) -> Picture:
    return picture.filter(ImageFilter.UnsharpMask(dice.uniform(2, 4), dice.randint(150, 300), 0))


@edit
def posterise(picture: Picture, dice: Random) -> Picture:
    return picture.quantize(dice.choice([16, 32, 64])).convert("RGB")


@edit
def equalise(picture: Picture, _dice: Random) -> Picture:
    return Image.blend(picture, ImageOps.equalize(picture), 0.7)


@edit
def shear(picture: Picture, dice: Random) -> Picture:
    lean = dice.choice([-1, 1]) * dice.uniform(0.08, 0.2)
    matrix = 1, lean, -lean * picture.height / 2, 0, 1, 0
    return picture.transform(picture.size, Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC)


@edit
def scribble(picture: Picture, dice: Random) -> Picture:
    picture = picture.copy()
    draw, radius = ImageDraw.Draw(picture), min(picture.size) * 0.18
    x, y = (side * dice.uniform(0.25, 0.75) for side in picture.size)
    draw.circle((x, y), radius, outline="red", width=5)
    draw.line((x - radius * 2.5, y - radius * 1.5, x - radius, y - radius / 2), "red", 7)
    return picture


@edit
def stock_mark(picture: Picture, dice: Random) -> Picture:
    marks = picture.copy()
    for n in range(8):
        at = picture.width * (0.25 + n % 2 / 2), picture.height * (n + 0.5) / 8
        write(marks, dice, at, picture.width / 28, "#fefefe")
    return Image.blend(picture, marks, 0.4)


@edit
def generations(picture: Picture, dice: Random) -> Picture:
    for _ in range(5):
        scale, data = dice.uniform(0.8, 1.1), io.BytesIO()
        picture = ImageOps.scale(ImageOps.crop(picture, 2), scale)
        picture.save(data, "JPEG", quality=dice.randint(25, 60))
        picture = Image.open(data)
    return picture


def quarter(picture: Picture, dice: Random) -> Picture:
    """Keeps a quarter of the area: for the licence preset."""
    left, top = (dice.randint(0, side // 2) for side in picture.size)
    return picture.crop((left, top, left + picture.width // 2, top + picture.height // 2))
