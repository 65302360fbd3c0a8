"""A few convolutions that answer for each cell of an aligned pair: the verifier's two models."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.graph import Graph

Layer = tuple[int, int, int]  # channels, stride and dilation of a 3x3 convolution


class CellNetwork(nn.Module):
    def __init__(self, channels: int, layers: Sequence[Layer], answers: int) -> None:
        super().__init__()
        self.channels, self.layers = channels, layers
        widths = [channels, *(layer[0] for layer in layers)]
        self.weights = nn.ParameterList(
            torch.randn(out, 9 * width) / (9 * width) ** 0.5 for width, out in pairwise(widths)
        )
        self.norms = nn.ModuleList(nn.BatchNorm2d(width) for width in widths[1:])
        self.head = nn.Conv2d(widths[-1], answers, 1)

    def forward(self, x: Tensor) -> Tensor:
        for weight, norm, layer in zip(self.weights, self.norms, self.layers, strict=True):
            _, stride, reach = layer
            x = functional.conv2d(x, weight.view(len(weight), -1, 3, 3), None, stride, reach, reach)
            x = norm(x).relu_()
        return self.head(x).float()  # type: ignore[no-any-return]

    @torch.no_grad()
    def export(self, sample: Tensor, answer: str, file: Path) -> None:
        graph = Graph()
        x = graph.pixels("pair", sample)
        for weight, norm, layer in zip(self.weights, self.norms, self.layers, strict=True):
            state, (_, stride, reach) = norm.state_dict(), layer
            scale = state["weight"] / (state["running_var"] + 1e-5).sqrt()
            kernel = (weight * scale[:, None]).view(len(weight), -1, 3, 3)
            bias = state["bias"] - state["running_mean"] * scale
            x = graph.convolve(x, kernel, bias, stride=stride, padding=reach, reach=reach)
        graph.floats(graph.convolve(x, *self.head.state_dict().values(), signed=True), answer)
        cells = [None, None, None]
        graph.save(
            file, {"pair": [*cells, self.channels]}, {answer: [*cells, len(self.head.weight)]}
        )
