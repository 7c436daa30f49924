"""Turns the English model's published files into an int8 ONNX graph and a token table. The model is a BERT."""

import shutil
from pathlib import Path

import numpy as np
import onnx
from safetensors.numpy import load_file

from memory_core.index.embedding import files
from memory_core.index.embedding.graph import H64, Graph, rotate, token_table
from memory_core.index.embedding.minilm import MAX_TOKENS

LAYERS, HEADS, EPSILON = 12, 12, 1e-12


def convert(tokenizer: Path, checkpoint: Path, folder: Path) -> None:
    folder.mkdir()
    shutil.copyfile(tokenizer, folder / files.TOKENIZER)
    bert = Bert(load_file(checkpoint))
    np.save(folder / files.TABLE, token_table(bert.weight("embeddings.word_embeddings.weight")))
    onnx.save(bert.model(), folder / files.GRAPH)


class Bert(Graph):
    def model(self) -> onnx.ModelProto:
        places = self.weight("embeddings.position_embeddings.weight")[:MAX_TOKENS]
        places += self.weight("embeddings.token_type_embeddings.weight")[0]
        length = self.op("Shape", "tokens", start=1, end=2)
        x = self.add_and_norm(
            "tokens", self.op("Slice", places.astype(np.float32), np.array([0]), length), "embeddings"
        )
        for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
            parts = self.dense(x, *(f"{layer}.attention.self.{part}" for part in ("query", "key", "value")))
            x = self.output(x, self.op("MultiHeadAttention", *parts, num_heads=HEADS), f"{layer}.attention.output")
            x = self.output(x, self.op("Gelu", *self.dense(x, f"{layer}.intermediate.dense")), f"{layer}.output")
        return self.finish(self.op("ReduceMean", x, axes=[1]))

    def output(self, x: str, hidden: str, name: str) -> str:
        return self.add_and_norm(x, self.dense(hidden, f"{name}.dense")[0], name)

    def dense(self, x: str, *names: str) -> list[str]:
        weights = [rotate(self.weight(f"{name}.weight"), H64) for name in names]
        products = self.linear(self.rotated(x, weights[0].shape[1]), *weights)
        return [self.op("Add", y, self.weights[f"{name}.bias"]) for y, name in zip(products, names, strict=True)]

    def add_and_norm(self, x: str, y: str, name: str) -> str:
        gain, bias = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return self.op("LayerNormalization", self.op("Add", x, y), gain, bias, epsilon=EPSILON)
