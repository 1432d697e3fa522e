"""Agents' settings in a scratch home, and installs into them."""

import json
import tomllib
from pathlib import Path

import pytest

from ledger.errors import LorelogError
from lorelog.agents.registry import installer_of
from lorelog.agents.setup.mcp_servers import TOOLS
from lorelog.agents.setup.options import InstallOptions

SHARED_EVENTS = {"SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"}
SHARED_EVENTS |= {"SubagentStart", "SubagentStop", "PreCompact", "SessionEnd"}
EVENTS = {"claude": SHARED_EVENTS | {"PostToolUseFailure"}, "codex": SHARED_EVENTS}
HOOKS = {"claude": ".claude/settings.json", "codex": ".codex/hooks.json"}
SERVERS = {"claude": ".claude.json", "codex": ".codex/config.toml"}
SKILL = {"claude": ".claude/skills/lorelog/SKILL.md", "codex": ".agents/skills/lorelog/SKILL.md"}
WITH_HOOK_FILES = tuple(HOOKS)
"""The agents whose settings are tested in detail. `test_contract_installs.py` covers all."""
SCOPES = [(agent, scope) for agent in WITH_HOOK_FILES for scope in installer_of(agent).scopes]
RULES = [f"mcp__lorelog__{tool}" for tool in TOOLS]
SECRET = "value-that-must-stay-in-its-file"
OWN_GROUP = {"matcher": "Bash", "hooks": [{"type": "command", "command": "notify café"}]}
CODEX_CONFIG = f"""\
# Café settings
model = 'gpt-5.5'   # quick

[mcp_servers.docs]
command = "docs"
env = {{ KEY = "{SECRET}" }}

# Projects that I trust
[projects."/srv/shop"]
trust_level = "trusted"
"""
each_agent = pytest.mark.parametrize("agent", WITH_HOOK_FILES)


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str):
        content = json.dumps(content, indent=2, ensure_ascii=False) + "\n"
    path.write_bytes(content.encode())
    return path


def read(name):
    content = Path(name).read_bytes()
    return tomllib.loads(content.decode()) if str(name).endswith("toml") else json.loads(content)


def servers(agent):
    return read(SERVERS[agent])["mcpServers" if agent == "claude" else "mcp_servers"]


def snapshot():
    """Every name below the home, with its mode and its content or the target of its link."""

    def content(path):
        return path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()

    return {path: (path.lstat().st_mode, content(path)) for path in Path.home().rglob("*")}


def install(agent, paths, **options):
    plan = installer_of(agent).plan_install(paths, InstallOptions(**options))
    plan.apply()
    return plan


def uninstall(agent, paths, **options):
    plan = installer_of(agent).plan_uninstall(paths, InstallOptions(**options))
    plan.apply()
    return plan


def layout_of(agent, paths):
    return installer_of(agent).layout(paths, InstallOptions())


def states(agent, paths):
    return {check.part: check.state for check in installer_of(agent).inspect(paths)}


def refusal(agent, paths, act=install, **options):
    before = snapshot()
    with pytest.raises(LorelogError) as caught:
        act(agent, paths, **options)
    assert snapshot() == before
    assert caught.value.hint
    return caught.value
