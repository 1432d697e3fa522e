import gc
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.support.embedding_server import EmbeddingServer
from tests.support.hooks import Hooks
from tests.support.machine import Machine
from tests.support.providers import ModelServer
from tests.support.secret_service import no_keyring_environment

AGENTS_VARIABLES = (
    "CLAUDE",
    "CODEX_",
    "PI_",
    "OPENCODE_",
    "GEMINI_",
    "HERMES_",
    "COPILOT_",
    "QWEN_",
    "CLINE_",
    "KIRO_",
)
IN_MEMORY = "/dev/shm"
NETWORKED = (
    *("real_agents/", "ui/", "relay/", "sync/", "teams/", "deploy/"),
    *("policy/test_every_sink.py", "release/test_mixed_versions.py"),
)


def pytest_itemcollected(item):
    if item.nodeid.removeprefix("tests/").startswith(NETWORKED):
        item.add_marker("networked")


def pytest_collection_modifyitems(items):
    """The long tests start first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: item.get_closest_marker("long") is None)
    gc.freeze()  # Collections can skip the tests and all that they import.


@pytest.fixture(autouse=True)
def scratch_home(tmp_path, monkeypatch):
    """No test sees this machine's own settings, or another test's."""
    for name in list(os.environ):
        if name.startswith(("LORELOG_", "XDG_", "GIT_", *AGENTS_VARIABLES)):
            monkeypatch.delenv(name)
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("LORELOG_HOME", str(home / "lorelog"))
    for name, value in no_keyring_environment(tmp_path).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(home)
    return home


@pytest.fixture
def quick_folder(tmp_path):
    """In memory if there is room. For tests of the protocol, whose subject is not the disk."""
    if not os.access(IN_MEMORY, os.W_OK) or shutil.disk_usage(IN_MEMORY).free < 2 << 30:
        yield tmp_path
        return
    with tempfile.TemporaryDirectory(prefix="lorelog-", dir=IN_MEMORY) as folder:
        yield Path(folder)


@pytest.fixture
def model(machine):
    """A scripted server, chosen as the machine's provider."""
    server = ModelServer().start()
    server.choose_on(machine)
    yield server
    server.stop()


@pytest.fixture
def machine(scratch_home):
    machine = Machine(scratch_home)
    yield machine
    machine.stop()


@pytest.fixture
def hooks(machine):
    hooks = Hooks(machine)
    yield hooks
    hooks.close()


@pytest.fixture
def embedder():
    server = EmbeddingServer()
    yield server
    server.close()
