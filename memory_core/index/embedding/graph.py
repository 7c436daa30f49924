"""Writes a transformer as an ONNX graph whose products run in 8 bits.

A few channels are far larger than the rest, which wastes most of an int8 range, so products run in a rotated basis that
spreads them out. The weights absorb the inverse rotation. Activations get one scale per token, which keeps a text's
vector independent of its batch.
"""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from memory_core.index.embedding.runtime import WIDTH

WEIGHT_LIMIT = 64  # x86 without VNNI adds two uint8 × int8 products in 16 bits; larger weights would saturate.
FUSED = {"Gelu", "MatMulIntegerToFloat", "MultiHeadAttention", "QuickGelu", "RotaryEmbedding"}

Array = NDArray[Any]

# Hadamard matrices that are their own inverse and keep a vector's mean, so that they commute with layer norm.
H4 = 0.5 - np.eye(4)
H16 = np.kron(H4, H4)
H64 = np.kron(H16, H4)


def rotate(rows: Array, block: Array) -> Array:
    return np.reshape(rows.reshape(-1, len(block)) @ block, rows.shape)


def quantise(rows: Array, limit: int) -> tuple[Array, Array]:
    scale = abs(rows).max(1, keepdims=True).clip(1e-20) / limit
    return np.rint(rows / scale).astype(np.int8), scale.astype(np.float32)


def token_table(rows: Array) -> Array:
    table = np.empty(len(rows), [("scale", "<f4", (1,)), ("row", "i1", (WIDTH,))])
    table["row"], table["scale"] = quantise(rows, 127)
    return table


class Graph:
    """Methods add nodes and return the name of their result. Weights stay float64 so that all machines round alike."""

    def __init__(self, weights: dict[str, Array]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def finish(self, vector: str, **more_inputs: list[str | int]) -> onnx.ModelProto:
        shapes: dict[str, list[str | int]] = {
            "tokens": ["batch", "length", WIDTH],
            **more_inputs,
            vector: ["batch", 1, WIDTH],
        }
        *inputs, output = (helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, s) for n, s in shapes.items())
        graph = helper.make_graph(self.nodes, "encoder", inputs, [output], self.constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, ir_version=10, opset_imports=opsets)

    def linear(self, x: str, *weights: Array) -> list[str]:
        """`x @ weight.T` for each weight, in 8 bits."""
        step, zero = np.float32(1 / 127), np.uint8(128)
        peak = self.op("Max", self.op("ReduceMax", self.op("Abs", x), axes=[-1]), np.float32(1e-20))
        levels = self.op("QuantizeLinear", self.op("Div", x, peak), step, zero)
        return [
            self.op("Mul", self.op("MatMulIntegerToFloat", levels, rows.T, step, scale.ravel(), zero), peak)
            for rows, scale in (quantise(weight, WEIGHT_LIMIT) for weight in weights)
        ]

    def rotated(self, x: str, width: int) -> str:
        """The rotation at run time, for where no weight can carry it."""
        blocks = self.op("MatMul", self.op("Reshape", x, np.array([0, -1, len(H64)])), H64.astype(np.float32))
        return self.op("Reshape", blocks, np.array([0, -1, width]))

    def weight(self, name: str) -> Array:
        return self.weights[name].astype(float)

    def op(self, kind: str, *inputs: str | Array | np.generic, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        output, domain = f"{kind}_{len(self.nodes)}", "com.microsoft" if kind in FUSED else ""
        self.nodes.append(helper.make_node(kind, names, [output], domain=domain, **attributes))
        return output

    def constant(self, value: Array | np.generic) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"constant_{len(self.constants)}"))
        return self.constants[-1].name
