"""The built-in model: its download, its files, and what it finds."""

import json
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lorelog.embedding import files
from lorelog.embedding.local import LocalEmbedder
from lorelog.embedding.model import EmbeddingModel
from tests.support.machine import LORELOG
from tests.support.models import real_model


def search_check(machine, status):
    return next(c for c in machine("doctor", status=status)["checks"] if c["name"] == "search")


def sweep_with_hub(machine, hub):
    environment = machine.environment | {"HF_ENDPOINT": hub.url, "HF_HUB_OFFLINE": "0"}
    return json.loads(subprocess.check_output([LORELOG, "sweep", "--json"], env=environment))


def serve_file(hub, content):
    hub.instead = (200, {"X-Repo-Commit": files.ENGLISH.revision, "ETag": '"any"'}, content)


def test_without_the_model_words_answer_and_say_why(machine):
    machine.search_with()
    id = machine.save("The lease expires")
    found = machine("recall", "search", "lease")
    assert [hit["id"] for hit in found["hits"]] == [id]
    assert (found["backend"], found["fallback"]["code"]) == ("fts", "model_not_downloaded")
    assert search_check(machine, 0)["status"] == "warn"
    assert not machine.paths.models.exists()


def test_a_download_with_another_digest_is_not_kept(machine, embedder):
    machine.search_with()
    serve_file(embedder, b"not the model")
    assert "SHA-256" in sweep_with_hub(machine, embedder)["fallback"]["message"]
    assert [path.name for path in machine.paths.models.rglob("*")] == ["download.lock"]


def test_a_damaged_download_is_named_and_fetched_again(machine, embedder):
    machine.search_with()
    tokenizer = (
        shutil.copytree(real_model(), machine.paths.models / files.ENGLISH.name) / "tokenizer.json"
    )
    whole = tokenizer.read_bytes()
    tokenizer.write_bytes(whole.replace(b"lease", b"leash"))
    id = machine.save("Tokens expire when the clocks drift")
    assert machine("recall", "search", "clocks")["fallback"]["code"] == "model_damaged"
    assert "tokenizer.json" in search_check(machine, 1)["detail"]
    serve_file(embedder, whole)
    assert sweep_with_hub(machine, embedder)["embedded"] == 1
    assert machine.search("time skew invalidates credentials") == [id]
    # Left to itself, ONNX Runtime keeps an ID and a queue of reports in the home.
    assert not (machine.home / ".cache" / "Microsoft").exists()


@pytest.mark.parametrize(("weights", "code"), [(None, "model_missing"), (b"?", "model_damaged")])
def test_a_folder_without_a_working_model_is_named(machine, weights, code):
    machine.search_with(model_dir="my model")
    folder = machine.paths.config_file.with_name("my model")
    folder.mkdir()
    shutil.copy(Path(real_model(), "tokenizer.json"), folder)
    if weights:
        (folder / "model.onnx").write_bytes(weights)
    id = machine.save("The lease expires")
    assert machine.search("lease") == [id]
    assert machine("sweep")["fallback"]["code"] == code
    assert str(folder) in search_check(machine, 1)["detail"]


def test_a_sweep_loads_the_model_only_if_something_has_changed(machine):
    def loads_the_model():
        output, imports = machine.start("sweep", "--json").communicate()
        assert json.loads(output)["fallback"] is None
        return " numpy" in imports

    folder = shutil.copytree(real_model(), machine.home / "model")
    machine.search_with(model_dir=str(folder))
    machine.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    machine.save("Use WAL")
    assert machine("sweep")["embedded"] == 1
    assert not loads_the_model()
    shutil.rmtree(machine.paths.vectors)
    assert machine("sweep")["embedded"] == 1
    (folder / "tokenizer.json").write_text("{}")
    assert machine("sweep")["fallback"]


def test_documents_that_prompts_interrupt_get_the_same_vectors():
    model = EmbeddingModel(LocalEmbedder(files.in_folder(Path(real_model()))))
    texts = [f"Worker {number} lost its lease. " * 12 for number in range(4)]
    undisturbed = model.documents(texts)
    with ThreadPoolExecutor(1) as background:
        disturbed = background.submit(model.documents, texts)
        while not disturbed.done():
            with model.pausing_documents():
                model.query("Why?", hurried=True)
            time.sleep(0.005)
    assert (disturbed.result() == undisturbed).all()
