"""A model's files: the pinned ones that lorelog downloads, or those in a folder of the user's."""

import hashlib
import logging
import os
import shutil
from pathlib import Path

import msgspec

from ledger.files import FileLock, make_private_directory
from lorelog.embedding.errors import NoVectors

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
PINNED = {
    "onnx/model_quantized.onnx": "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    "tokenizer.json": "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
}
FOLDER_NAME = "all-MiniLM-L6-v2"

_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_FETCH = "The service or `lorelog sweep` downloads it. Offline, set `recall_search.model_dir`."


class ModelFiles(msgspec.Struct, frozen=True):
    weights: Path
    tokenizer: Path
    digests: tuple[str, ...]

    @property
    def are_pinned(self) -> bool:
        return self.digests == tuple(PINNED.values())


def in_folder(folder: Path) -> ModelFiles:
    weights = next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)
    tokenizer = folder / "tokenizer.json"
    if weights is None or not tokenizer.is_file():
        lacking = "tokenizer.json" if weights else "model.onnx"
        hint = "Put it there, or change `recall_search.model_dir`."
        raise NoVectors("model_missing", f"The model's folder {folder} has no {lacking}.", hint)
    return ModelFiles(weights, tokenizer, (_digest(weights), _digest(tokenizer)))


def pinned(folder: Path) -> ModelFiles:
    """Checked on every load, so that a damaged file is never run."""
    for name, digest in PINNED.items():
        if not (folder / name).is_file():
            raise NoVectors("model_not_downloaded", "The model is not downloaded yet.", _FETCH)
        if _digest(folder / name) != digest:
            raise NoVectors("model_damaged", f"{folder / name} is damaged.", _FETCH)
    weights, tokenizer = (folder / name for name in PINNED)
    return ModelFiles(weights, tokenizer, tuple(PINNED.values()))


def download(folder: Path) -> None:
    """Fetch the pinned files that are missing or damaged. Each appears whole or not at all."""
    make_private_directory(folder.parent)
    with FileLock(folder.with_name("download.lock"), patience=600):
        for name, digest in PINNED.items():
            if not (folder / name).is_file() or _digest(folder / name) != digest:
                _fetch(name, digest, folder)


def _fetch(name: str, digest: str, folder: Path) -> None:
    for switch in ("TELEMETRY", "PROGRESS_BARS", "XET"):
        os.environ.setdefault(f"HF_HUB_DISABLE_{switch}", "1")
    from huggingface_hub import hf_hub_download

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    staging, target = folder.with_name("downloading"), folder / name
    try:
        try:
            hf_hub_download(REPOSITORY, name, revision=REVISION, local_dir=staging, token=False)
        except Exception as error:  # The hub's client passes on those of its HTTP library too.
            raise not_downloaded(type(error).__name__) from error
        if _digest(staging / name) != digest:
            raise not_downloaded(f"{name} does not have the pinned SHA-256")
        make_private_directory(folder)
        make_private_directory(target.parent)
        (staging / name).chmod(0o600)
        (staging / name).replace(target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def not_downloaded(reason: str) -> NoVectors:
    return NoVectors(
        "model_download_failed",
        f"The embedding model {REPOSITORY} could not be downloaded ({reason}).",
        "Check the network and run `lorelog sweep`. Offline, set `recall_search.model_dir`.",
    )


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
