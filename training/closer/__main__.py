"""Train the model of the second look on folders of pictures, and write it as ONNX."""

from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path
from random import Random

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, IterableDataset

from sameframe.matching.verify.differences import (
    CHANNELS,
    CHARACTERS,
    FIRST_ADDS,
    KINDS,
    SECOND_ADDS,
    model_input,
)
from sameframe.media.decode import Pixels
from training.cells import CellNetwork
from training.closer.pairs import EITHER, Pairs
from training.closer.studio import Studio
from training.command import command_line, start
from training.descent import LEARNING_RATE, descend
from training.network import as_input
from training.pictures import read_larger

# Each cell sees 151 pixels around it.
LAYERS = [
    (32, 2, 1),
    (32, 2, 1),
    (32, 1, 1),
    (64, 2, 1),
    (64, 1, 1),
    (64, 1, 2),
    (64, 1, 4),
    (48, 1, 1),
]
SIZES = [(128, 128), (192, 112), (192, 112), (256, 144)]
BATCH_PIXELS = 640_000
FRESH = 0.4  # of a batch; drawing a pair takes longer than learning from it
KEPT = 5000  # pairs of each size, to learn from again: mostly those that it got wrong
EASY_KEPT = 0.15
TEXTS = 6000
SAMPLES = 384  # from which the exported layers take their ranges

Example = tuple[list[Pixels], Pixels]  # a pair, and the kind of difference in each cell
Size = tuple[int, int]


class Drawn(IterableDataset[tuple[Size, list[Example]]]):
    """The fresh part of each batch, which a process of its own draws."""

    def __init__(self, pairs: Pairs) -> None:
        self.pairs = pairs

    def __iter__(self) -> Iterator[tuple[Size, list[Example]]]:
        while True:
            width, height = size = self.pairs.dice.choice(SIZES)
            count = round(FRESH * BATCH_PIXELS / (width * height))
            yield size, [self.pairs.draw(width, height) for _ in range(count)]


def varied(dice: Random, example: Example) -> tuple[Pixels, Pixels]:
    """The model's input and the labels, perhaps mirrored, or in the other order or colours."""
    pair, labels = example
    if dice.random() < 0.5:
        pair, adds = pair[::-1], np.isin(labels, (FIRST_ADDS, SECOND_ADDS))
        labels = np.where(adds, FIRST_ADDS + SECOND_ADDS - labels, labels)
    if dice.random() < 0.3:
        pair = [cv2.cvtColor(each, cv2.COLOR_RGB2BGR) for each in pair]
    if dice.random() < 0.25:
        way = dice.choice([1, 1, 0, -1])
        pair, labels = [cv2.flip(each, way) for each in pair], cv2.flip(labels, way)
    return model_input(*pair), labels


def losses_of(logits: Tensor, labels: Tensor) -> dict[str, Tensor]:
    """For each pair. One cell stops a hide, so the likeliest counts as well as them all.

    A whole picture has several times the cells of a pair, in any of which one may be imagined.
    """
    replaced = logits[:, CHARACTERS:].logsumexp(1) - logits[:, :CHARACTERS].logsumexp(1)
    truly, not_so = labels >= CHARACTERS, (labels < CHARACTERS) & (labels != EITHER)
    found = replaced.masked_fill(~truly, -30).amax((1, 2))
    imagined = replaced.masked_fill(~not_so, -30).amax((1, 2))
    return {
        "cells": 4
        * functional.cross_entropy(logits, labels, ignore_index=EITHER, reduction="none").mean(
            (1, 2)
        ),
        "missed": 1.5 * functional.softplus(-found) * truly.any((1, 2)),
        "imagined": 3 * functional.softplus(imagined),
    }


def main() -> None:
    parser = command_line("python -m training.closer", __doc__, out="closer.onnx", steps=20_000)
    parser.add_argument("--weights", type=Path, help="go on from these, and keep them there")
    parser.add_argument("--rate", type=float, default=LEARNING_RATE)
    args = parser.parse_args()
    dice, pictures = start(parser, args, read_larger)
    pairs = Pairs(Studio(dice, pictures, min(TEXTS, 4 * args.steps + 20)))
    network = CellNetwork(CHANNELS, LAYERS, len(KINDS))
    if args.weights and args.weights.exists():
        network.load_state_dict(torch.load(args.weights))
    drawn = iter(
        DataLoader(Drawn(pairs), None, num_workers=1, collate_fn=tuple, prefetch_factor=16)
    )
    kept = defaultdict[Size, deque[Example]](lambda: deque(maxlen=KEPT))

    def losses(_done: float) -> dict[str, Tensor]:
        size, fresh = next(drawn)
        batch = fresh + dice.choices(kept[size] or fresh, k=round(len(fresh) * (1 / FRESH - 1)))
        inputs, labels = (
            torch.from_numpy(np.stack(part))
            for part in zip(*(varied(dice, example) for example in batch), strict=True)
        )
        if dice.random() < 0.06:  # a copy that was given a quarter turn
            inputs, labels = inputs.transpose(1, 2).contiguous(), labels.transpose(1, 2)
        with torch.autocast("cpu", torch.bfloat16):
            logits = network(as_input(inputs))
        each = losses_of(logits, labels.long())
        hardness = torch.stack([*each.values()]).sum(0).tolist()
        kept[size] += [
            e
            for e, hard in zip(fresh, hardness, strict=False)
            if hard / 2 + EASY_KEPT > dice.random()
        ]
        return {name: loss.mean() for name, loss in each.items()}

    descend(network, losses, args.steps, args.rate)
    if args.weights:
        torch.save(network.state_dict(), args.weights)
    sample = [model_input(*pairs.draw(*SIZES[1])[0]) for _ in range(SAMPLES)]
    network.export(torch.from_numpy(np.stack(sample)), "kinds", args.out)


if __name__ == "__main__":
    main()
