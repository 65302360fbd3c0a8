"""Train the verifier's swap model on a folder of pictures, and write it as ONNX."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sameframe.matching.verify.changes import CHANNELS, STRIDE, model_input
from training.cells import CellNetwork
from training.command import command_line, start
from training.descent import descend
from training.network import as_input
from training.pictures import read_folder
from training.stickers import make_stickers
from training.swaps.pairs import Pairs

LAYERS = [(16, 2, 1), (32, 2, 1), (32, 1, 1), (64, 2, 1), (48, 1, 1), (48, 1, 2)]
BATCH = 64
SAMPLES = 512  # from which the exported layers take their ranges
SIZES = [(144, 80), (144, 80), (128, 96), (112, 64), (96, 112)]  # overlaps that sketches give
FEWEST_PIXELS = 5  # in one cell, for a swap to show there


def main() -> None:
    parser = command_line("python -m training.swaps", __doc__, out="swaps.onnx", steps=14_000)
    args = parser.parse_args()
    dice, pictures = start(parser, args, read_folder)
    pairs = Pairs(dice, pictures, make_stickers(dice, min(len(pictures), 2000)))
    network = CellNetwork(CHANNELS, LAYERS, 1)

    def losses(_done: float) -> dict[str, Tensor]:
        size = dice.choice(SIZES)
        drawn = [pairs.draw(*size) for _ in range(BATCH)]
        inputs = torch.from_numpy(np.stack([model_input(*dice.sample(p, 2)) for p, _ in drawn]))
        marks = torch.from_numpy(np.stack([marks for _, marks in drawn])).float()[:, None]
        counts = functional.avg_pool2d(marks, STRIDE, divisor_override=1)
        swapped = (counts >= FEWEST_PIXELS)[:, 0]
        beside = (functional.max_pool2d(counts, 3, 1, 1) > 0)[:, 0] & ~swapped  # either is right
        with torch.autocast("cpu", torch.bfloat16):
            logits = network(as_input(inputs))[:, 0]
        cells = functional.binary_cross_entropy_with_logits(
            logits[~beside], swapped[~beside].float()
        )
        peak = logits.masked_fill(beside, -20).amax((1, 2))
        whole = functional.binary_cross_entropy_with_logits(peak, swapped.any((1, 2)).float())
        return {"cells": 10 * cells, "pairs": whole}

    descend(network, losses, args.steps)
    sample = [model_input(*pairs.draw(*SIZES[0])[0]) for _ in range(SAMPLES)]
    network.export(torch.from_numpy(np.stack(sample)), "swapped", args.out)


if __name__ == "__main__":
    main()
