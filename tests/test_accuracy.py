"""A small stream of generated pictures. They are all landscapes, so strangers are close."""

from itertools import cycle
from random import Random

from PIL import Image, ImageFilter

from sameframe import Library
from sameframe.demo.reuploads import EDITS
from sameframe.demo.scenes import scene

MORE_EDITS = [
    lambda picture: picture.filter(ImageFilter.GaussianBlur(2.5)),
    lambda picture: picture.crop((164, 0, 316, 270)),
    lambda picture: picture.resize((200, 200)),
    lambda picture: picture.transform(
        picture.size, Image.QUAD, (-30, -8, 0, 275, 490, 290, 470, -20)
    ),
]


def test_recall_and_wrongly_hidden(upload, judge):
    dice, firsts, seconds = Random(3), [], []
    for seed, edit in zip(range(1000, 1150), cycle([*EDITS.values(), *MORE_EDITS])):
        pair = dice.sample([scene(seed), edit(scene(seed))], 2)  # either may arrive first
        firsts.append(upload(str(seed), pair[0]))
        seconds.append(upload(f"copy of {seed}", pair[1]))
    assert set(judge(*firsts)) <= {"unique", "related"}
    results = judge(*seconds)
    misses = [r for r, first in zip(results, firsts, strict=True) if r != first["video_id"]]
    assert set(misses) <= {"unique", "related"}
    assert len(misses) <= 4  # 97%


def test_the_licence_preset_surfaces_quarter_crops(upload, tmp_path):
    dice, firsts, seconds = Random(4), [], []
    for seed in range(2000, 2030):
        left, top = dice.randint(0, 240), dice.randint(0, 135)
        pair = dice.sample([scene(seed), scene(seed).crop((left, top, left + 240, top + 135))], 2)
        firsts.append(upload(str(seed), pair[0]))
        seconds.append(upload(f"with {seed}", pair[1]))
    with Library(tmp_path / "data", tolerance="licence") as library:
        verdicts = library.ingest(firsts + seconds)[30:]
    assert sum(v.video_id[5:] in {m.video_id for m in v.matches} for v in verdicts) >= 27
