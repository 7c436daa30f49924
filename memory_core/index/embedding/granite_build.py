"""Turns the default model's published files into an int8 ONNX graph, a token table and a vocabulary.

The model is a ModernBERT, whose residual stream can stay in the rotated basis from end to end.
"""

import json
from pathlib import Path

import ml_dtypes  # noqa: F401  (teaches numpy the checkpoint's bfloat16)
import msgspec
import numpy as np
import onnx
from safetensors.numpy import load_file

from memory_core.index.embedding import files
from memory_core.index.embedding.graph import H16, H64, Array, Graph, rotate, token_table
from memory_core.index.embedding.runtime import WIDTH

LAYERS, HEADS, EPSILON = 12, 12, 1e-5
GLOBAL_EVERY, GLOBAL_THETA, LOCAL_THETA = 3, 150_000.0, 160_000.0


def convert(tokenizer: Path, checkpoint: Path, folder: Path, max_tokens: int) -> None:
    (folder / files.VOCABULARY).write_bytes(msgspec.msgpack.encode(_vocabulary(tokenizer)))
    weights = {name.removesuffix(".weight"): array for name, array in load_file(checkpoint).items()}
    np.save(folder / files.TABLE, _table(weights["embeddings.tok_embeddings"], weights["embeddings.norm"]))
    onnx.save(ModernBert(weights, max_tokens).model(), folder / files.GRAPH)


def _vocabulary(path: Path) -> tuple[str, dict[bytes, int]]:
    """The word pattern and each token's id. Byte-level BPE spells unprintable bytes as characters from U+0100 up."""
    tokenizer = json.loads(path.read_bytes())
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    unprintable = dict(enumerate((byte for byte in range(256) if byte not in printable), 256))
    ranks = {token.translate(unprintable).encode("latin-1"): i for token, i in tokenizer["model"]["vocab"].items()}
    return tokenizer["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"], ranks


def _table(embeddings: Array, gain: Array) -> Array:
    """Each token's input to the first layer, already normalised and rotated."""
    parts = []
    for start in range(0, len(embeddings), 4096):
        rows = embeddings[start : start + 4096].astype(float)
        rows = (rows - rows.mean(1, keepdims=True)) / np.sqrt(rows.var(1, keepdims=True) + EPSILON)
        parts.append(token_table(rotate(rows * gain.astype(float), H64)))
    return np.concatenate(parts)


class ModernBert(Graph):
    def __init__(self, weights: dict[str, Array], max_tokens: int) -> None:
        super().__init__(weights)
        self.max_tokens = max_tokens

    def model(self) -> onnx.ModelProto:
        x = "tokens"
        for layer in range(LAYERS):
            x = self.mlp(self.attention(x, layer), layer)
        unrotate = rotate(np.eye(WIDTH), H64) * self.weight("final_norm")
        vector = self.op("MatMul", self.norm(x), unrotate.astype(np.float32))
        return self.finish(vector, window=[1, 1, "length", "length"])

    def attention(self, x: str, layer: int) -> str:
        name, local = f"layers.{layer}.attn", layer % GLOBAL_EVERY != 0
        gain = self.weight(f"{name}_norm") if layer else 1  # The token table holds the first layer's norm.
        wq, wk, wv = np.split(rotate(self.weight(f"{name}.Wqkv") * gain, H64), 3)
        q, k, v = self.linear(self.norm(x) if layer else x, wq, wk, rotate(wv.T, H16).T)
        q, k = (self.rotary(part, LOCAL_THETA if local else GLOBAL_THETA) for part in (q, k))
        window = "window" if local else ""
        if layer == LAYERS - 1:  # Only the first token is pooled, so the rest need no output.
            x, q, window = self.first(x, axis=1), self.first(q, axis=1), self.first(window, axis=2)
        heads = self.op("MultiHeadAttention", q, k, v, "", "", window, num_heads=HEADS)
        return self.residual(x, heads, rotate(self.weight(f"{name}.Wo"), H16))

    def mlp(self, x: str, layer: int) -> str:
        name = f"layers.{layer}.mlp"
        weights = rotate(self.weight(f"{name}.Wi") * self.weight(f"{name}_norm"), H64)
        value, gate = self.linear(self.norm(x), *np.split(weights, 2))
        hidden = self.op("Mul", self.op("QuickGelu", value, alpha=1.0), gate)  # With alpha 1, this is SiLU.
        return self.residual(x, self.rotated(hidden, len(weights) // 2), rotate(self.weight(f"{name}.Wo"), H64))

    def residual(self, x: str, hidden: str, weight: Array) -> str:
        return self.op("Add", x, *self.linear(hidden, rotate(weight.T, H64).T))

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
