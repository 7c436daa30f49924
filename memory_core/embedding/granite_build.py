"""Turns the default model's published files into an int8 ONNX graph, a token table and a vocabulary.

The model is a ModernBERT. A few of its channels are far larger than the rest, which wastes most of an int8 range, so
every quantised product runs in a rotated basis that spreads them out. The weights absorb the inverse rotation.
Activations get one scale per token, which keeps a text's vector independent of its batch.
"""

import json
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches numpy the checkpoint's bfloat16)
import msgspec
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

from memory_core.embedding import files
from memory_core.embedding.granite import WIDTH

LAYERS, HEADS, EPSILON = 12, 12, 1e-5
GLOBAL_EVERY, GLOBAL_THETA, LOCAL_THETA = 3, 150_000.0, 160_000.0
WEIGHT_LIMIT = 64  # x86 without VNNI adds two uint8 × int8 products in 16 bits; larger weights would saturate.
FUSED = {"MatMulIntegerToFloat", "MultiHeadAttention", "QuickGelu", "RotaryEmbedding"}

Array = NDArray[Any]

# Hadamard matrices that are their own inverse and keep a vector's mean, so that they commute with layer norm.
H4 = 0.5 - np.eye(4)
H16 = np.kron(H4, H4)
H64 = np.kron(H16, H4)


def convert(tokenizer: Path, checkpoint: Path, folder: Path, max_tokens: int) -> None:
    (folder / files.VOCABULARY).write_bytes(msgspec.msgpack.encode(_vocabulary(tokenizer)))
    weights = {name.removesuffix(".weight"): array for name, array in load_file(checkpoint).items()}
    np.save(folder / files.TABLE, _table(weights["embeddings.tok_embeddings"], weights["embeddings.norm"]))
    onnx.save(Graph(weights, max_tokens).model(), folder / files.GRAPH)


def _vocabulary(path: Path) -> tuple[str, dict[bytes, int]]:
    """The word pattern and each token's id. Byte-level BPE spells unprintable bytes as characters from U+0100 up."""
    tokenizer = json.loads(path.read_bytes())
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    unprintable = dict(enumerate((byte for byte in range(256) if byte not in printable), 256))
    ranks = {token.translate(unprintable).encode("latin-1"): i for token, i in tokenizer["model"]["vocab"].items()}
    return tokenizer["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"], ranks


def _table(embeddings: Array, gain: Array) -> Array:
    """Each token's input to the first layer, already normalised and rotated."""
    table = np.empty(len(embeddings), [("scale", "<f4", (1,)), ("row", "i1", (WIDTH,))])
    for start in range(0, len(table), 4096):
        part = slice(start, start + 4096)
        rows = embeddings[part].astype(float)
        rows = (rows - rows.mean(1, keepdims=True)) / np.sqrt(rows.var(1, keepdims=True) + EPSILON)
        table["row"][part], table["scale"][part] = _quantise(_rotate(rows * gain.astype(float), H64), 127)
    return table


def _rotate(rows: Array, block: Array) -> Array:
    return np.reshape(rows.reshape(-1, len(block)) @ block, rows.shape)


def _quantise(rows: Array, limit: int) -> tuple[Array, Array]:
    scale = abs(rows).max(1, keepdims=True).clip(1e-20) / limit
    return np.rint(rows / scale).astype(np.int8), scale.astype(np.float32)


class Graph:
    """Methods add nodes and return the name of their result. Weights stay float64 so that all machines round alike."""

    def __init__(self, weights: dict[str, Array], max_tokens: int) -> None:
        self.weights = weights
        self.max_tokens = max_tokens
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def model(self) -> onnx.ModelProto:
        x = "tokens"
        for layer in range(LAYERS):
            x = self.mlp(self.attention(x, layer), layer)
        unrotate = _rotate(np.eye(WIDTH), H64) * self.weight("final_norm")
        vector = self.op("MatMul", self.norm(x), unrotate.astype(np.float32))
        shapes: dict[str, list[str | int]] = {
            "tokens": ["batch", "length", WIDTH],
            "window": [1, 1, "length", "length"],
            vector: ["batch", 1, WIDTH],
        }
        *inputs, output = (helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, s) for n, s in shapes.items())
        graph = helper.make_graph(self.nodes, "granite", inputs, [output], self.constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, ir_version=10, opset_imports=opsets)

    def attention(self, x: str, layer: int) -> str:
        name, local = f"layers.{layer}.attn", layer % GLOBAL_EVERY != 0
        gain = self.weight(f"{name}_norm") if layer else 1  # The token table holds the first layer's norm.
        wq, wk, wv = np.split(_rotate(self.weight(f"{name}.Wqkv") * gain, H64), 3)
        q, k, v = self.linear(self.norm(x) if layer else x, wq, wk, _rotate(wv.T, H16).T)
        q, k = (self.rotary(part, LOCAL_THETA if local else GLOBAL_THETA) for part in (q, k))
        window = "window" if local else ""
        if layer == LAYERS - 1:  # Only the first token is pooled, so the rest need no output.
            x, q, window = self.first(x, axis=1), self.first(q, axis=1), self.first(window, axis=2)
        heads = self.op("MultiHeadAttention", q, k, v, "", "", window, num_heads=HEADS)
        return self.residual(x, heads, _rotate(self.weight(f"{name}.Wo"), H16))

    def mlp(self, x: str, layer: int) -> str:
        name = f"layers.{layer}.mlp"
        weights = _rotate(self.weight(f"{name}.Wi") * self.weight(f"{name}_norm"), H64)
        value, gate = self.linear(self.norm(x), *np.split(weights, 2))
        hidden = self.op("Mul", self.op("QuickGelu", value, alpha=1.0), gate)  # With alpha 1, this is SiLU.
        # No weight can carry a rotation through the gate, so this one is done at run time.
        blocks = self.op("MatMul", self.op("Reshape", hidden, np.array([0, -1, len(H64)])), H64.astype(np.float32))
        hidden = self.op("Reshape", blocks, np.array([0, -1, len(weights) // 2]))
        return self.residual(x, hidden, _rotate(self.weight(f"{name}.Wo"), H64))

    def residual(self, x: str, hidden: str, weight: Array) -> str:
        return self.op("Add", x, *self.linear(hidden, _rotate(weight.T, H64).T))

    def linear(self, x: str, *weights: Array) -> list[str]:
        """`x @ weight.T` for each weight, in 8 bits."""
        step, zero = np.float32(1 / 127), np.uint8(128)
        peak = self.op("Max", self.op("ReduceMax", self.op("Abs", x), axes=[-1]), np.float32(1e-20))
        levels = self.op("QuantizeLinear", self.op("Div", x, peak), step, zero)
        return [
            self.op("Mul", self.op("MatMulIntegerToFloat", levels, rows.T, step, scale.ravel(), zero), peak)
            for rows, scale in (_quantise(weight, WEIGHT_LIMIT) for weight in weights)
        ]

    def rotary(self, x: str, theta: float) -> str:
        pairs = WIDTH // HEADS // 2
        angles = np.outer(np.arange(self.max_tokens), theta ** (-np.arange(pairs) / pairs))
        cos, sin = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)
        return self.op("RotaryEmbedding", x, np.array([0]), cos, sin)

    def norm(self, x: str) -> str:
        """Layer norm without its gain, which the next weight absorbs."""
        return self.op("LayerNormalization", x, np.ones(WIDTH, np.float32), epsilon=EPSILON)

    def first(self, x: str, axis: int) -> str:
        return self.op("Gather", x, np.array([0]), axis=axis)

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
