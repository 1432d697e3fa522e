import pytest

from lorelog.config.paths import Paths
from tests.support.installs import (
    CODEX_CONFIG,
    EVENTS,
    HOOKS,
    OWN_GROUP,
    SECRET,
    SERVERS,
    write,
)


@pytest.fixture
def paths(tmp_path):
    return Paths.under(tmp_path / "lorelog")


@pytest.fixture
def project(scratch_home):
    (scratch_home / "shop").mkdir()
    return scratch_home / "shop"


@pytest.fixture
def lived_in():
    """Both agents have settings, another server, and hooks of the user's on every event."""
    hooks = {event: [OWN_GROUP] for event in sorted(EVENTS["claude"])}
    permissions = {"allow": ["Bash(ls)"], "deny": []}
    write(HOOKS["claude"], {"env": {"KEY": SECRET}, "hooks": hooks, "permissions": permissions})
    write(SERVERS["claude"], {"mcpServers": {"docs": {"env": {"KEY": SECRET}}}, "starts": 4})
    write(HOOKS["codex"], {"description": "Café", "hooks": hooks})
    write(SERVERS["codex"], CODEX_CONFIG)
