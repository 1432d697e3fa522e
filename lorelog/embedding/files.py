"""Downloads and verifies the built-in models' files, or finds a model in the user's folder."""

import hashlib
import logging
import os
import shutil
from contextlib import suppress
from pathlib import Path

import msgspec

from ledger.files import FileLock, make_private_directory
from lorelog.embedding.errors import NoVectors


class BuiltIn(msgspec.Struct, frozen=True):
    """A model that lorelog downloads."""

    language: str
    repository: str
    revision: str
    digests: dict[str, str]
    """The SHA-256 of its weights and of its tokenizer, by file."""

    @property
    def name(self) -> str:
        """The model's name, which is also the name of its folder."""
        return self.repository.partition("/")[2]

    def is_in(self, models: Path) -> bool:
        return all((models / self.name / file).is_file() for file in self.digests)


ENGLISH = BuiltIn(
    "english",
    "Xenova/all-MiniLM-L6-v2",
    "751bff37182d3f1213fa05d7196b954e230abad9",
    {
        "onnx/model_quantized.onnx": (
            "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"
        ),
        "tokenizer.json": "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    },
)
MULTILINGUAL = BuiltIn(
    "multilingual",
    "ibm-granite/granite-embedding-97m-multilingual-r2",
    "d0638e6c9b1f30388df3fd3187951b547c422883",
    {
        "model.safetensors": "f3ea88b230492811046145513710e76b4cc8c2ad49e8708da0e7247e548903be",
        "tokenizer.json": "4f2842d568e2724370aec203652a42ac783c7937f8347a1a2cc7506d71f1582f",
    },
)

_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_FETCH = "The service or `lorelog sweep` downloads it. Offline, set `recall_search.model_dir`."


class ModelFiles(msgspec.Struct, frozen=True):
    weights: Path
    tokenizer: Path
    digests: tuple[str, ...]

    def are_of(self, model: BuiltIn) -> bool:
        return self.digests == tuple(model.digests.values())

    def check(self) -> None:
        """Raise `NoVectors` unless the files are as they were found."""
        with suppress(OSError):
            if (_digest(self.weights), _digest(self.tokenizer)) == self.digests:
                return
        raise NoVectors("embedding_model_changed", f"The model at {self.weights} has changed.")


def in_folder(folder: Path) -> ModelFiles:
    """Find a model's files in a folder: a copy of the multilingual model, or any ONNX model."""
    with suppress(NoVectors):
        return _verified(MULTILINGUAL, folder)
    weights = next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)
    tokenizer = folder / "tokenizer.json"
    if weights is None or not tokenizer.is_file():
        lacking = "tokenizer.json" if weights else "model.onnx"
        hint = "Put it there, or change `recall_search.model_dir`."
        raise NoVectors("model_missing", f"The model's folder {folder} has no {lacking}.", hint)
    return ModelFiles(weights, tokenizer, (_digest(weights), _digest(tokenizer)))


def pinned(model: BuiltIn, models: Path) -> ModelFiles:
    """Return a built-in model's files after checking their hashes, so a damaged one never runs."""
    return _verified(model, models / model.name)


def _verified(model: BuiltIn, folder: Path) -> ModelFiles:
    for name, digest in model.digests.items():
        if not (folder / name).is_file():
            raise NoVectors("model_not_downloaded", "The model is not downloaded yet.", _FETCH)
        if _digest(folder / name) != digest:
            raise NoVectors("model_damaged", f"{folder / name} is damaged.", _FETCH)
    weights, tokenizer = (folder / name for name in model.digests)
    return ModelFiles(weights, tokenizer, tuple(model.digests.values()))


def download(model: BuiltIn, models: Path) -> None:
    """Fetch the pinned files that are missing or damaged. Each appears whole or not at all."""
    make_private_directory(models)
    folder = models / model.name
    with FileLock(models / "download.lock", patience=600):
        for name, digest in model.digests.items():
            if not (folder / name).is_file() or _digest(folder / name) != digest:
                _fetch(model, name, folder)


def _fetch(model: BuiltIn, name: str, folder: Path) -> None:
    for switch in ("TELEMETRY", "PROGRESS_BARS", "XET"):
        os.environ.setdefault(f"HF_HUB_DISABLE_{switch}", "1")
    from huggingface_hub import hf_hub_download

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    staging, target = folder.with_name("downloading"), folder / name
    try:
        try:
            hf_hub_download(
                model.repository, name, revision=model.revision, local_dir=staging, token=False
            )
        except Exception as error:  # The hub's client also raises its HTTP library's errors.
            raise not_downloaded(model, type(error).__name__) from error
        if _digest(staging / name) != model.digests[name]:
            raise not_downloaded(model, f"{name} does not have the pinned SHA-256")
        make_private_directory(folder)
        make_private_directory(target.parent)
        (staging / name).chmod(0o600)
        (staging / name).replace(target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def not_downloaded(model: BuiltIn, reason: str) -> NoVectors:
    return NoVectors(
        "model_download_failed",
        f"The embedding model {model.repository} could not be downloaded ({reason}).",
        "Check the network and run `lorelog sweep`. Offline, set `recall_search.model_dir`.",
    )


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
