"""A trained network as a plain ONNX graph."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from sameframe.fingerprint.model import SHAPES
from training.network import TRUNK, GroupConv, Network


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def constant(self, values: Tensor) -> str:
        """Weights are stored at half precision, which halves the file; loading widens them once."""
        name, array = f"c{len(self.constants)}", values.numpy()
        if not values.is_floating_point():
            self.constants.append(numpy_helper.from_array(array, name))
            return name
        self.constants.append(numpy_helper.from_array(array.astype(np.float16), name))
        return self.add("Cast", name, to=TensorProto.FLOAT)

    def convolve(self, x: str, layer: GroupConv, name: str = "") -> str:
        weight, bias = map(self.constant, layer.folded())
        strides, pads = [layer.stride] * 2, [layer.padding] * 4
        return self.add("Conv", x, weight, bias, name=name, strides=strides, pads=pads)

    def project(self, x: str, layer: nn.Linear, norm: nn.BatchNorm1d, name: str = "") -> str:
        weight, bias = nn.utils.fuse_linear_bn_weights(
            layer.weight,
            None,
            norm.get_buffer("running_mean"),
            norm.get_buffer("running_var"),
            norm.eps,
            norm.weight if norm.affine else torch.ones(layer.out_features),
            norm.bias if norm.affine else torch.zeros(layer.out_features),
        )
        constants = self.constant(weight.detach()), self.constant(bias.detach())
        return self.add("Gemm", x, *constants, name=name, transB=1)

    def save(self, file: Path, shapes: Mapping[str, Sequence[int | None]]) -> None:
        """`shapes` names the input, then the outputs."""
        first, *outputs = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
            for name, shape in shapes.items()
        )
        graph = helper.make_graph(self.nodes, "sameframe", [first], outputs, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        onnx.checker.check_model(model, full_check=True)
        onnx.save(model, file)


@torch.no_grad()
def export(network: Network, file: Path) -> None:
    graph, x = Graph(), "picture"
    for layer, (*_, averaged) in zip(network.trunk, TRUNK, strict=True):
        assert isinstance(layer, GroupConv)
        if averaged:
            x = graph.add("AveragePool", x, kernel_shape=[2, 2], strides=[2, 2])
        x = graph.add("Relu", graph.convolve(x, layer))
    graph.convolve(x, network.cells, name="layout")
    x = graph.add("Relu", graph.convolve(x, network.wide))
    x = graph.add("Sqrt", graph.add("GlobalAveragePool", graph.add("Mul", x, x)))
    x = graph.add("Gather", graph.add("Squeeze", x), graph.constant(network.views))
    x = graph.add("Relu", graph.project(x, network.hidden, network.hidden_norm))
    x = graph.add("ReduceMean", x, axes=[0])
    graph.project(x, network.code, network.code_norm, name="code")

    graph.save(file, SHAPES)
