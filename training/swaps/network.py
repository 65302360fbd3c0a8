"""The swap model: a few convolutions that answer for each cell of an aligned pair."""

from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from sameframe.matching.verify.changes import CHANNELS
from training.graph import Graph

# Channels, stride and dilation of each 3x3 convolution.
LAYERS = [(16, 2, 1), (32, 2, 1), (32, 1, 1), (64, 2, 1), (48, 1, 1), (48, 1, 2)]


class SwapNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        widths = [CHANNELS, *(layer[0] for layer in LAYERS)]
        self.weights = nn.ParameterList(
            torch.randn(out, 9 * width) / (9 * width) ** 0.5 for width, out in pairwise(widths)
        )
        self.norms = nn.ModuleList(nn.BatchNorm2d(width) for width in widths[1:])
        self.head = nn.Conv2d(widths[-1], 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        for weight, norm, (_, stride, reach) in zip(self.weights, self.norms, LAYERS, strict=True):
            x = functional.conv2d(x, weight.view(len(weight), -1, 3, 3), None, stride, reach, reach)
            x = norm(x).relu_()
        return self.head(x)[:, 0].float()  # type: ignore[no-any-return]

    @torch.no_grad()
    def export(self, sample: Tensor, file: Path) -> None:
        graph = Graph()
        x = graph.pixels("pair", sample)
        for weight, norm, (_, stride, reach) in zip(self.weights, self.norms, LAYERS, strict=True):
            state = norm.state_dict()
            scale = state["weight"] / (state["running_var"] + 1e-5).sqrt()
            kernel = (weight * scale[:, None]).view(len(weight), -1, 3, 3)
            bias = state["bias"] - state["running_mean"] * scale
            x = graph.convolve(x, kernel, bias, stride=stride, padding=reach, reach=reach)
        graph.floats(graph.convolve(x, *self.head.state_dict().values(), signed=True), "swapped")
        graph.save(file, {"pair": [None, None, None, CHANNELS]}, {"swapped": [None, None, None, 1]})
