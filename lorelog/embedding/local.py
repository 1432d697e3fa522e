"""Runs an ONNX sentence model in this process."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from lorelog.embedding.errors import NoVectors
from lorelog.embedding.files import ENGLISH, ModelFiles
from lorelog.text.words import EVERYDAY_STEMS, FUNCTION_WORDS, stem

Vectors = NDArray[np.float32]  # As in `projections`, whose import would slow the model's process.

DOCUMENT_TOKENS = 128
QUERY_TOKENS = 64

_UNABRIDGED_TOKENS = 16
_LOW_WEIGHT = 0.1
_MOST_INTERRUPTIONS = 3
_METHOD = 1  # A change to how a text becomes a vector needs a new number, which rebuilds them.


class LocalEmbedder:
    """Embeds text with an ONNX model in this process. Any number of threads may call it."""

    HURRIED_TOKENS = 24
    """The most tokens of a hook's query. More take longer, and add little to full-text search."""

    def __init__(self, files: ModelFiles) -> None:
        self.name = f"onnx {_METHOD} {' '.join(files.digests)}"
        self.english_only = files.are_of(ENGLISH)
        self._weights = files.weights
        onnxruntime = _runtime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        options.enable_cpu_mem_arena = False  # It would keep all that the longest text needed.
        try:
            self._tokenizer = Tokenizer.from_file(str(files.tokenizer)).compile()
            self._session = self._open(onnxruntime, options)
        except Exception as error:  # Neither library has a root error of its own.
            raise self._unusable(error) from error
        self._priority_lock, self._background = threading.Lock(), onnxruntime.RunOptions()
        self._background.log_severity_level = 4
        self._inputs = [wanted.name for wanted in self._session.get_inputs()]
        self._token_weight = lru_cache(maxsize=8192)(self._compute_token_weight)

    def documents(self, texts: Sequence[str], abridged: bool = False) -> Vectors:
        rows = [self._tokens(text, DOCUMENT_TOKENS) for text in texts]
        if abridged:
            most = 2 * self.HURRIED_TOKENS
            rows = [self._abridged(ids, most, most) for ids in rows]
        # One at a time: in a batch, a quantised model's answer depends on the other texts.
        return np.stack([*map(self._embed_interruptibly, rows)])

    def query(self, text: str, hurried: bool) -> Vectors:
        ids = self._tokens(text, QUERY_TOKENS)
        if hurried:
            ids = self._abridged(ids, _UNABRIDGED_TOKENS, self.HURRIED_TOKENS)
        return self._embed(ids)[None]

    @contextmanager
    def pausing_documents(self) -> Iterator[None]:
        with self._priority_lock:
            self._background.terminate = True
            yield

    def _open(self, onnxruntime: Any, options: Any) -> Any:
        return onnxruntime.InferenceSession(str(self._weights), options, ["CPUExecutionProvider"])

    def _embed_interruptibly(self, ids: list[int]) -> Vectors:
        """Embed a document, and start again, a few times at most, if a hook interrupts it."""
        for _ in range(_MOST_INTERRUPTIONS):
            with self._priority_lock:
                self._background.terminate = False
            with suppress(NoVectors):
                return self._embed(ids, self._background)
        return self._embed(ids)

    def _tokens(self, text: str, most: int) -> list[int]:
        return self._tokenizer.encode(text, padding=None, truncation=Truncation(most)).ids

    def _abridged(self, ids: list[int], unabridged: int, most: int) -> list[int]:
        """Shorten a text's tokens: drop small words and punctuation from the end, then cut it."""
        ids = [*ids]
        for place in reversed(range(1, len(ids) - 1)):
            if len(ids) > unabridged and self._token_weight(ids[place]) == _LOW_WEIGHT:
                del ids[place]
        return ids[: min(len(ids), most) - 1] + ids[-1:]

    def _embed(self, ids: list[int], options: object = None) -> Vectors:
        row = np.array([ids], np.int64)
        inputs = {"input_ids": row, "attention_mask": np.ones_like(row)}
        feed = {name: inputs.get(name, np.zeros_like(row)) for name in self._inputs}
        states = self._run(feed, options)
        if states.ndim == 1:  # This model pools its tokens itself.
            return states
        return np.array([self._token_weight(id) for id in ids], np.float32) @ states

    def _run(self, feed: dict[str, Any], options: object) -> Vectors:
        """Run the model, and return the first row of its first output."""
        try:
            first: Vectors = self._session.run(None, feed, options)[0][0]
        except Exception as error:
            raise self._unusable(error) from error
        return first

    def _compute_token_weight(self, id: int) -> float:
        """A token's weight in pooling. A plain mean would reflect tone as much as topic."""
        word = (self._tokenizer.id_to_token(id) or "").lstrip("▁Ġ").lower()
        if word in FUNCTION_WORDS or not word.removeprefix("##").isalnum():
            return _LOW_WEIGHT
        return 0.5 if word.removeprefix("##").isdigit() or stem(word) in EVERYDAY_STEMS else 1.0

    def _unusable(self, error: Exception) -> NoVectors:
        return NoVectors(
            "model_damaged",
            f"{self._weights} or its tokenizer cannot be run ({type(error).__name__}).",
            "Copy the model again, or change `recall_search.model_dir`.",
        )


def _runtime() -> ModuleType:
    """Import ONNX Runtime with its telemetry off, which must be set before the import."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        return import_module("onnxruntime")
    except ImportError as error:
        message = f"ONNX Runtime cannot be loaded: {error}."
        raise NoVectors("model_unreadable", message, "Reinstall lorelog.") from error
