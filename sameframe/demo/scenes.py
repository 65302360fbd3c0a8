"""Thumbnails drawn from a seed: a landscape under a headline."""

import colorsys
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageFont

SIZE = WIDTH, HEIGHT = 480, 270
FIRST_WORDS = ("Hidden", "Wild", "Last", "Tiny", "Lost", "Golden", "Silent", "Secret", "Frozen")
LAST_WORDS = (
    "Valley",
    "Harbour",
    "Summit",
    "Market",
    "Island",
    "Canyon",
    "Garden",
    "Coast",
    "Trail",
)


def headline(seed: int) -> str:
    dice = Random(f"headline {seed}")
    return f"{dice.choice(FIRST_WORDS)} {dice.choice(LAST_WORDS)}"


def write(picture: Image.Image, text: str, at: tuple[float, float], size: float, ink: str) -> None:
    font = ImageFont.load_default(size)
    ImageDraw.Draw(picture).text(at, text, ink, font, "mm", stroke_width=2, stroke_fill="black")


def scene(seed: int) -> Image.Image:
    dice = Random(seed)
    hue = dice.random()

    def colour(light: float, spread: float = 0.12) -> tuple[int, ...]:
        shade = (hue + dice.gauss(0, spread)) % 1, light, dice.uniform(0.35, 0.8)
        return tuple(round(255 * part) for part in colorsys.hls_to_rgb(*shade))

    sky = np.array([[colour(0.55), colour(0.7)], [colour(0.85), colour(0.75)]], np.uint8)
    picture = Image.fromarray(sky).resize(SIZE, Image.Resampling.BILINEAR)
    draw = ImageDraw.Draw(picture, "RGBA")
    draw.circle((dice.uniform(30, 450), dice.uniform(20, 90)), dice.uniform(14, 36), "#fff6d8")
    for _ in range(dice.randint(3, 7)):
        x, y = dice.uniform(0, WIDTH), dice.uniform(5, 110)
        for _ in range(5):
            centre = x + dice.uniform(-28, 28), y + dice.uniform(-6, 6)
            draw.circle(centre, dice.uniform(8, 17), (255, 255, 255, 110))

    for layer in range(4):
        level, light = dice.uniform(80, 130) + layer * 42, 0.58 - layer * 0.12
        ridge = [(x, level := level + dice.uniform(-13, 13)) for x in range(0, WIDTH + 16, 16)]
        draw.polygon([(0, HEIGHT), *ridge, (WIDTH, HEIGHT)], colour(light))
        for x, y in dice.sample(ridge, dice.randint(2, 6)):
            size = dice.uniform(6, 11) * (1 + layer * 0.5)
            if dice.random() < 0.5:
                tree = [(x - size * 0.6, y + 6), (x, y - size * 2.2), (x + size * 0.6, y + 6)]
                draw.polygon(tree, colour(light - 0.13))
            else:
                draw.rectangle((x - size, y - size, x + size, y + size / 2), colour(0.8, 0.5))
                roof = [(x - size * 1.2, y - size), (x, y - size * 1.8), (x + size * 1.2, y - size)]
                draw.polygon(roof, colour(0.3, 0.5))
                draw.rectangle((x - size / 4, y - size / 2, x + size / 4, y + size / 2), "#302018")

    at = dice.uniform(160, 320), dice.uniform(60, 170)
    write(picture, headline(seed), at, dice.uniform(30, 44), dice.choice(["white", "#ffe45c"]))
    return picture
