"""A small stream of generated pictures. They are all landscapes, so strangers are close."""

from itertools import cycle
from random import Random

from PIL import Image, ImageFilter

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
