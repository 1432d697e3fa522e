"""Runs the multilingual model from its publisher's weights, in 8 bits.

`modernbert.onnx` holds the model's operations but no weights. `make model-graph` writes it.
"""

import json
import math
import os
import weakref
from pathlib import Path
from typing import Any

import numpy as np

from lorelog.embedding.baselines import SENTENCES
from lorelog.embedding.files import ModelFiles
from lorelog.embedding.local import QUERY_TOKENS, LocalEmbedder, Vectors
from lorelog.system.files import read_at

GRAPH = Path(__file__).with_name("modernbert.onnx")

_TOKEN_TABLE = "embeddings.tok_embeddings.weight"
_METHOD = 1  # A change to how a text becomes a vector needs a new number, which rebuilds them.


class MultilingualEmbedder(LocalEmbedder):
    """Embeds text with the multilingual model, less the large component that all texts share."""

    HURRIED_TOKENS = 48  # A word of most other languages takes twice the tokens of an English one.

    def __init__(self, files: ModelFiles) -> None:
        self._tensors = _Safetensors(files.weights)
        super().__init__(files)
        self.name = f"modernbert {_METHOD} {' '.join(files.digests)}"
        shared = np.sum([self.unadjusted(text) for text in SENTENCES], axis=0)
        self._shared: Vectors = shared / np.linalg.norm(shared)

    def unadjusted(self, text: str) -> Vectors:
        """The vector that the publisher's own code gives, but for rounding."""
        return self._first_state(self._tokens(text, QUERY_TOKENS), None)

    def _open(self, onnxruntime: Any, options: Any) -> Any:
        arrays: dict[str, np.ndarray[Any, Any]] = {}
        for name in self._tensors.names - {_TOKEN_TABLE}:
            arrays[name] = tensor = self._tensors.whole(name)
            if tensor.ndim == 2:
                arrays[f"{name}.scales"] = scales = np.abs(tensor).max(axis=1) / np.float32(127)
                arrays[name] = np.rint(tensor.T / scales).astype(np.int8, order="C")
        values = [*map(onnxruntime.OrtValue.ortvalue_from_numpy, arrays.values())]
        options.add_external_initializers([*arrays], values)
        return onnxruntime.InferenceSession(str(GRAPH), options, ["CPUExecutionProvider"])

    def _embed(self, ids: list[int], options: object = None) -> Vectors:
        state = self._first_state(ids, options)
        rest: Vectors = state - (state @ self._shared) * self._shared
        return rest

    def _first_state(self, ids: list[int], options: object) -> Vectors:
        positions = np.arange(len(ids), dtype=np.float32)[:, None]
        feed = {"embeddings": self._tensors.rows(_TOKEN_TABLE, ids), "positions": positions}
        return self._run(feed, options)

    def _compute_token_weight(self, id: int) -> float:
        """A token's weight. Tokens are spelt as bytes, so any non-ASCII one counts as a word."""
        is_ascii = (self._tokenizer.id_to_token(id) or "").lstrip("ĠĊ").isascii()
        return super()._compute_token_weight(id) if is_ascii else 1.0


class _Safetensors:
    """Reads bfloat16 tensors from a file on demand. The `safetensors` library cannot, for numpy."""

    def __init__(self, path: Path) -> None:
        self._file = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._file)
        length = int.from_bytes(read_at(self._file, 8, 0), "little")
        self._header, self._data = json.loads(read_at(self._file, length, 8)), 8 + length
        self.names: set[str] = self._header.keys() - {"__metadata__"}

    def whole(self, name: str) -> Vectors:
        shape = self._header[name]["shape"]
        return _to_float32(self._read(name, 0, math.prod(shape))).reshape(shape)

    def rows(self, name: str, numbers: list[int]) -> Vectors:
        width = self._header[name]["shape"][1]
        rows = b"".join(self._read(name, number * width, width) for number in numbers)
        return _to_float32(rows).reshape(-1, width)

    def _read(self, name: str, first: int, count: int) -> bytes:
        start = self._data + self._header[name]["data_offsets"][0]
        return read_at(self._file, 2 * count, start + 2 * first)


def _to_float32(bfloats: bytes) -> Vectors:
    return (np.frombuffer(bfloats, "<u2").astype(np.uint32) << 16).view(np.float32)
