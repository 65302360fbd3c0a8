"""The swap model: a few convolutions that answer for each cell of an aligned pair."""

from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from sameframe.matching.swaps import CHANNELS
from training.export import Graph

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
    def export(self, file: Path) -> None:
        graph, x = Graph(), "pair"
        for weight, norm, (_, stride, reach) in zip(self.weights, self.norms, LAYERS, strict=True):
            state = norm.state_dict()
            scale = state["weight"] / (state["running_var"] + 1e-5).sqrt()
            kernel = graph.constant((weight * scale[:, None]).view(len(weight), -1, 3, 3))
            bias = graph.constant(state["bias"] - state["running_mean"] * scale)
            shape = {"strides": [stride] * 2, "dilations": [reach] * 2, "pads": [reach] * 4}
            x = graph.add("Relu", graph.add("Conv", x, kernel, bias, name="", **shape))
        graph.add("Conv", x, *map(graph.constant, self.head.state_dict().values()), name="swapped")
        graph.save(file, {"pair": [None, CHANNELS, None, None], "swapped": [None, 1, None, None]})
