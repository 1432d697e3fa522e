"""Runs an ONNX sentence model in this process."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from tokenizers import Tokenizer, Truncation

from lorelog.embedding.errors import NoVectors
from lorelog.embedding.files import ModelFiles
from lorelog.recall.words import EVERYDAY_STEMS, FUNCTION_WORDS, stem
from projections.neighbours import Vectors

DOCUMENT_TOKENS = 128
QUERY_TOKENS = 32
"""Time grows with each token, and beside full-text search more of them find no more."""

_METHOD = 1  # A change to how a text becomes a vector needs a new number, which rebuilds them.


class LocalEmbedder:
    """Any number of threads may call it."""

    def __init__(self, files: ModelFiles) -> None:
        self.name = f"onnx {_METHOD} {' '.join(files.digests)}"
        self.english_only = files.are_pinned
        self._weights = files.weights
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self._tokenizer = Tokenizer.from_file(str(files.tokenizer)).compile()
            self._session = onnxruntime.InferenceSession(
                str(files.weights), options, ["CPUExecutionProvider"]
            )
        except Exception as error:  # Neither library has a root error of its own.
            raise self._unusable(error) from error
        self._inputs = [wanted.name for wanted in self._session.get_inputs()]
        self._worth = lru_cache(maxsize=8192)(self._worth_of)

    def documents(self, texts: Sequence[str]) -> Vectors:
        # One at a time: in a batch, a quantised model's answer depends on the other texts.
        return np.stack([self._embed(text, DOCUMENT_TOKENS) for text in texts])

    def query(self, text: str, patience: float) -> Vectors:
        return self._embed(text, QUERY_TOKENS)[None]

    def _embed(self, text: str, most_tokens: int) -> Vectors:
        ids = self._tokenizer.encode(text, padding=None, truncation=Truncation(most_tokens)).ids
        row = np.array([ids], np.int64)
        inputs = {"input_ids": row, "attention_mask": np.ones_like(row)}
        feed = {name: inputs.get(name, np.zeros_like(row)) for name in self._inputs}
        try:
            states: Vectors = self._session.run(None, feed)[0][0]
        except Exception as error:
            raise self._unusable(error) from error
        if states.ndim == 1:  # This model pools its tokens itself.
            return states
        return np.array([self._worth(id) for id in ids], np.float32) @ states

    def _worth_of(self, id: int) -> float:
        """A plain mean of the tokens would tell as much of a text's tone as of its subject."""
        word = (self._tokenizer.id_to_token(id) or "").lstrip("▁Ġ").lower()
        if word in FUNCTION_WORDS or not word.removeprefix("##").isalnum():
            return 0.1
        return 0.5 if word.removeprefix("##").isdigit() or stem(word) in EVERYDAY_STEMS else 1.0

    def _unusable(self, error: Exception) -> NoVectors:
        return NoVectors(
            "model_damaged",
            f"{self._weights} or its tokenizer cannot be run ({type(error).__name__}).",
            "Copy the model again, or change `recall_search.model_dir`.",
        )
