"""Made-up streams of uploads: a small one for the terminal, and a larger one for the pages."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import cycle
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from sameframe.demo.scenes import HEIGHT, SIZE, WIDTH, headline, scene, write
from sameframe.schemas.upload import Upload

Picture = Image.Image
ORIGINALS = 64
FIRST_SEED = 200
SPAM_COPIES = 7
FRAMES, FRAME_MS = 30, 200  # of each shot
TITLES = {
    ("US", "en"): ("{}: three days on foot", "Why nobody visits {}", "One night at {}"),
    ("JP", "ja"): ("{}を歩く 絶景の旅", "{}の郷土料理を食べ尽くす", "{} 始発列車の車窓から"),
    ("KR", "ko"): ("{} 혼자 떠난 여행", "{}에서 배운 요리를 소개합니다", "{} 겨울 캠핑"),
    ("TW", "zh"): ("{} 三天兩夜旅行", "{}的家常料理", "清晨的{} 空拍全記錄"),
}
CHANNELS = ("slow-trails", "north-by-rail", "field-kitchen", "tiny-atlas", "weekend-maps")
COPIERS = ("daily-picks", "subs-and-dubs", "best-of-travel", "clip-shelf")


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
    """Originals, re-uploads, and look-alikes that must stay visible. It draws into `folder`."""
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


class _Charts:
    def __init__(self, folder: Path) -> None:
        self.folder, self.dice, self._ranks = folder, Random(0), Counter[str]()
        self._today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)

    def upload(self, name: str, place: tuple[str, str], days_ago: int, **about: Any) -> Upload:
        region, language = place
        self._ranks[region] += 1
        published = self._today - timedelta(days=days_ago)
        about |= {"region": region, "language": language, "rank": self._ranks[region]}
        return Upload(video_id=name, published_at=published, **about)

    def picture(self, name: str, picture: Image.Image) -> dict[str, Any]:
        picture.save(file := self.folder / f"{name}.jpg", quality=85)
        return {"thumbnail_url": str(file)}

    def film(self, name: str, *seeds: int) -> dict[str, Any]:
        """A slow pan over each scene in turn."""
        first, *rest = (
            art.crop((step * 6, 50, step * 6 + 288, 212))
            for art in map(scene, seeds)
            for step in range(FRAMES)
        )
        file = self.folder / f"{name}.webp"
        first.save(file, save_all=True, append_images=rest, duration=FRAME_MS, method=0)
        return {"video_url": str(file)}


def showcase(folder: Path) -> Iterator[Upload]:
    """A day's charts in four regions, with enough to try every page on. It draws into `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    charts, places, edits = _Charts(folder), [*TITLES], cycle(EDITS.items())
    dice = charts.dice
    for number in range(ORIGINALS):
        seed, seconds = FIRST_SEED + number, dice.randint(150, 1500)
        art, here = scene(seed), [*places[number % 4 :], *places[: number % 4]]
        versions = [(f"trip-{number}", art, dice.choice(CHANNELS))]
        for _ in range(dice.choice([0, 0, 1, 2]) if number % 9 else 3):
            kind, edit = next(edits)
            versions.append((f"trip-{number}-{kind}", edit(art), dice.choice(COPIERS)))
        if number == 1:
            spam = (art.resize((WIDTH - 16 * n, HEIGHT - 9 * n)) for n in range(1, SPAM_COPIES + 1))
            versions += [(f"trip-1-again-{n}", p, "viral-now-24") for n, p in enumerate(spam, 1)]
        age = dice.randint(12, 30)
        for later, (name, picture, channel) in enumerate(versions):
            place = here[min(later, 3)] if number % 2 else here[0]
            title = dice.choice(TITLES[place]).format(headline(seed))
            about = {"title": title, "channel_id": channel, "duration_s": seconds}
            yield charts.upload(name, place, age - later, **about, **charts.picture(name, picture))
    yield from _hard_cases(charts, places[0])


def _hard_cases(charts: _Charts, place: tuple[str, str]) -> Iterator[Upload]:
    for episode in (3, 4, 5):
        write(art := scene(300), str(episode), (WIDTH - 50, 45), 64, "white")
        name, title = f"diary-{episode}", f"{headline(300)} diary, episode {episode}"
        about = {"title": title, "channel_id": CHANNELS[0], "duration_s": 1200}
        yield charts.upload(name, place, 9 - episode, **about, **charts.picture(name, art))
    films = {
        "flight": (f"Over {headline(302)} by drone", CHANNELS[1], [302]),
        "best-flights": ("Three flights to remember", COPIERS[2], [301, 302, 303]),
    }
    for name, (title, channel, seeds) in films.items():
        film = charts.film(name, *seeds)
        yield charts.upload(name, place, 5 - len(seeds), title=title, channel_id=channel, **film)
    (cut := charts.folder / "cut-short.jpg").write_bytes(
        (charts.folder / "trip-0.jpg").read_bytes()[:3000]
    )
    yield Upload(
        video_id="cut-short", title="A thumbnail that was cut short", thumbnail_url=str(cut)
    )
