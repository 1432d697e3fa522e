import gc
import os
import shutil
import tempfile
from contextlib import contextmanager, nullcontext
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
    *("embedding/", "release/", "policy/test_every_sink.py"),
)
# These index folders, which is refused below /dev, or depend on what a real file system records.
ON_DISK = (
    *("knowledge/", "manual/", "policy/", "uninstall/", "inputs/test_limits.py", "app/"),
    *("cli/test_daily_verbs.py", "erasure/test_erasing.py", "ledger/test_crashes.py"),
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


@contextmanager
def in_memory_or(folder):
    is_usable = os.access(IN_MEMORY, os.W_OK) and not os.statvfs(IN_MEMORY).f_flag & os.ST_NOEXEC
    if not is_usable or shutil.disk_usage(IN_MEMORY).free < 2 << 30:
        yield folder
        return
    with tempfile.TemporaryDirectory("", "lorelog-", IN_MEMORY, ignore_cleanup_errors=True) as made:
        yield Path(made)


@pytest.fixture
def tmp_path(request, tmp_path):
    """In memory if there is room, which saves a third of the time."""
    needs_disk = request.node.nodeid.removeprefix("tests/").startswith(NETWORKED + ON_DISK)
    with nullcontext(tmp_path) if needs_disk else in_memory_or(tmp_path) as folder:
        yield folder


@pytest.fixture
def quick_folder(tmp_path):
    """For networked tests of the protocol, whose subject is not the disk."""
    with in_memory_or(tmp_path) as folder:
        yield folder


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
