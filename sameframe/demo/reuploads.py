"""A small stream of originals, re-uploads, and look-alikes that must stay visible."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from sameframe.demo.scenes import HEIGHT, SIZE, WIDTH, headline, scene, write
from sameframe.schemas.upload import Upload

Picture = Image.Image


def _written(picture: Picture, text: str, at: tuple[float, float], size: float) -> Picture:
    write(copy := picture.copy(), text, at, size, "white")
    return copy


def _subtitled(picture: Picture) -> Picture:
    at = picture.width / 2, picture.height * 0.91
    return _written(picture, "You will not believe what happens next", at, picture.width / 22)


def _inside(ground: Picture, picture: Picture, left: int, top: int) -> Picture:
    ground.paste(picture, (left, top))
    return ground


def _blur_filled(picture: Picture) -> Picture:
    ground = ImageOps.fit(picture, (WIDTH + 280, HEIGHT)).filter(ImageFilter.GaussianBlur(16))
    return _inside(ground, picture, 140, 0)


EDITS: dict[str, Callable[[Picture], Picture]] = {
    "shrunk": lambda picture: picture.reduce(2),
    "subtitled": _subtitled,
    "mirrored": ImageOps.mirror,
    "cropped": lambda picture: picture.crop((90, 40, 440, 240)),
    "letterboxed": lambda picture: ImageOps.pad(picture, (WIDTH, WIDTH), color="black"),
    "grey": ImageOps.grayscale,
    "turned": lambda picture: picture.rotate(90, expand=True),
    "tilted": lambda picture: picture.rotate(6, Image.Resampling.BICUBIC),
    "blur-filled": _blur_filled,
    "inset": lambda picture: _inside(scene(-1), ImageOps.scale(picture, 0.72), 110, 20),
    "disguised": lambda picture: _subtitled(
        ImageEnhance.Contrast(ImageOps.mirror(ImageOps.crop(picture, 14))).enhance(1.25)
    ),
}


class Staged(NamedTuple):
    """One of the demo's uploads, and what it really is."""

    upload: Upload
    truth: str  # what it really is
    is_copy: bool


def stage(folder: Path) -> Iterator[Staged]:
    """Draws the pictures into a folder."""
    folder.mkdir(parents=True, exist_ok=True)

    def upload(name: str, picture: Picture, **about: Any) -> Upload:
        picture.save(file := folder / f"{name}.jpg", quality=80)
        return Upload(video_id=name, thumbnail_url=str(file), region="JP", **about)

    for seed, (name, edit) in enumerate(EDITS.items(), 1):
        original, title = scene(seed), headline(seed)
        yield Staged(upload(f"clip-{seed}", original, title=title), "an original", False)
        yield Staged(upload(name, edit(original), title=title), f"clip-{seed}, {name}", True)
    for number in (17, 18):
        art = _written(scene(100), str(number), (SIZE[0] - 50, 45), 64)
        episode = upload(f"episode-{number}", art, channel_id="travel", duration_s=1200)
        yield Staged(episode, "an original" if number == 17 else "the next episode", False)
    yield Staged(upload("song", scene(101), duration_s=240), "an original", False)
    yield Staged(upload("song-10-hours", scene(101), duration_s=36_000), "a ten-hour loop", False)
