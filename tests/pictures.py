"""Pictures that the tests draw for themselves."""

from random import Random

from PIL import Image, ImageDraw, ImageFont

from sameframe.demo.scenes import scene, write
from sameframe.fingerprint.model_file import BUILT_IN_MODEL
from sameframe.fingerprint.picture import fingerprint
from tests.support.commands import encoded


def fingerprint_of(picture):
    return fingerprint(encoded(picture, quality=85), BUILT_IN_MODEL)


def episode(number, seed=40):
    write(art := scene(seed), str(number), (425, 45), 62, "white")
    return art


def slide(*lines):
    picture = Image.new("RGB", (640, 360), "white")
    draw = ImageDraw.Draw(picture)
    draw.rectangle((0, 0, 640, 70), "#16407a")
    draw.text((30, 18), "Quarterly review", "white", ImageFont.load_default(34))
    draw.circle((590, 320), 24, "#e07020")
    for number, line in enumerate(lines):
        draw.text((50, 105 + number * 50), f"- {line}", "black", ImageFont.load_default(26))
    return picture


def studio(guest):
    dice, picture = Random(guest), scene(41)
    draw = ImageDraw.Draw(picture)
    draw.rounded_rectangle((165, 180, 315, 300), 40, "#23304a")
    tone = dice.uniform(0.5, 1)
    draw.ellipse((195, 70, 285, 185), (round(245 * tone), round(200 * tone), round(165 * tone)))
    draw.pieslice(
        (191, 62, 289, dice.randint(125, 165)), 180, 360, dice.choice(["#201008", "#b88a30"])
    )
    apart, level = dice.randint(14, 24), dice.randint(120, 134)
    for x in (240 - apart, 240 + apart):
        draw.circle((x, level), dice.randint(4, 8), "#181010")
    draw.ellipse((240 - (mouth := dice.randint(9, 24)), 155, 240 + mouth, 168), "#7a2020")
    return picture


def shoe(colour):
    picture = Image.new("RGB", (720, 960), "white")
    draw = ImageDraw.Draw(picture)
    upper = [(90, 600), (100, 380), (200, 420), (300, 350), (420, 480), (620, 540), (640, 600)]
    draw.polygon(upper, colour, "#202020", 5)
    draw.rounded_rectangle((80, 590, 650, 645), 22, "#e8e8e8", "#505050", 5)
    for step in range(5):
        x, y = 300 + step * 26, 385 + step * 26
        draw.line((x, y, x - 46, y + 34), "white", 9)
        draw.line((130 + step * 105, 612, 160 + step * 105, 640), "#707070", 6)
    draw.arc((130, 440, 480, 575), 20, 160, "#f0f0f0", 16)
    return picture.reduce(2)
