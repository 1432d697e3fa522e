"""The service's model, which runs in a child process."""

import gc
import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lorelog.embedding import files, subprocess_embedder
from lorelog.embedding.errors import NoVectors
from lorelog.embedding.local import LocalEmbedder
from lorelog.embedding.subprocess_embedder import SubprocessEmbedder
from tests.support.machine import eventually
from tests.support.mcp import McpClient
from tests.support.models import real_model

TEXTS = [f"Worker {number} lost its lease. " * 12 for number in range(8)]


@pytest.fixture
def found():
    return files.in_folder(Path(real_model()))


def ended(process):
    return eventually(lambda: process.returncode is not None)


def test_it_gives_the_vectors_that_this_process_would_while_queries_overtake(found):
    here, apart = LocalEmbedder(found), SubprocessEmbedder(found)
    assert (apart.name, apart.english_only) == (here.name, True)
    with ThreadPoolExecutor(1) as background:
        documents = background.submit(apart.documents, TEXTS, True)
        while not documents.done():
            assert (apart.query("Why?", hurried=False) == here.query("Why?", hurried=False)).all()
    assert (documents.result() == here.documents(TEXTS, True)).all()


def test_an_unused_child_exits_and_the_next_query_starts_another(found, monkeypatch):
    monkeypatch.setattr(subprocess_embedder, "IDLE_SECONDS", 0.5)
    monkeypatch.setattr(subprocess_embedder, "LOAD_SECONDS", 30)
    embedder = SubprocessEmbedder(found)
    before = embedder.query("Why?", hurried=True)
    ended(embedder._child.process)
    assert (embedder.query("Why?", hurried=True) == before).all()


def test_a_model_that_loads_too_slowly_for_a_prompt_stays(found, monkeypatch):
    monkeypatch.setattr(subprocess_embedder, "IDLE_SECONDS", 0)
    monkeypatch.setattr(subprocess_embedder, "LOAD_SECONDS", 0.001)
    embedder = SubprocessEmbedder(found)
    first = embedder._child
    embedder.documents(TEXTS)
    assert embedder._child is first


def test_a_killed_child_is_replaced_and_a_prompt_waits_only_so_long(found, monkeypatch):
    embedder = SubprocessEmbedder(found)
    monkeypatch.setattr(subprocess_embedder, "LOAD_SECONDS", 0.001)
    os.kill(embedder._child.process.pid, signal.SIGKILL)
    with pytest.raises(NoVectors, match="still loading"):
        embedder.query("Why?", hurried=True)
    assert embedder.documents(TEXTS[:2]).shape == (2, 384)


def test_the_child_ends_when_the_embedder_is_dropped(found):
    embedder = SubprocessEmbedder(found)
    process = embedder._child.process
    del embedder
    gc.collect()
    ended(process)


def test_files_that_changed_meanwhile_are_not_run(tmp_path):
    folder = Path(shutil.copytree(real_model(), tmp_path / "model"))
    embedder = SubprocessEmbedder(files.in_folder(folder))
    (folder / "tokenizer.json").write_text("{}")
    embedder._child.process.kill()
    with pytest.raises(NoVectors, match="has changed"):
        embedder.query("Why?", hurried=False)
    with pytest.raises(NoVectors, match="cannot be run"):
        SubprocessEmbedder(files.in_folder(folder))


def test_an_mcp_server_without_the_service_loads_the_model_once(machine):
    def children():
        listing = subprocess.check_output(["ps", "-axww", "-o", "ppid=,pid=,command="], text=True)
        rows = (line.split() for line in listing.splitlines() if "embedder_main" in line)
        return [row[1] for row in rows if int(row[0]) == client.process.pid]

    machine.search_with(model_dir=real_model())
    id = machine.save("The physician comes on Monday")
    with McpClient(machine) as client:
        assert client.call("memory_search", query="doctor")["hits"][0]["id"] == id
        (first,) = children()
        assert client.call("memory_search", query="a doctor's visit")["hits"][0]["id"] == id
        assert children() == [first]
