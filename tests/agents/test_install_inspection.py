"""What `init`, `status` and `doctor` learn about an agent."""

import shutil
from pathlib import Path

from lorelog.agents.table import installer_of
from tests.support.installs import (
    HOOKS,
    SERVERS,
    each_agent,
    install,
    read,
    states,
    write,
)


@each_agent
def test_an_agent_is_detected_by_its_program_or_its_folder(agent, scratch_home):
    installer = installer_of(agent)
    environment = {"HOME": str(scratch_home), "PATH": str(scratch_home / "bin")}
    assert not installer.detected(environment)
    assert installer.detected({**environment, installer.home_variable: str(scratch_home)})
    write(f"bin/{agent}", "").chmod(0o755)
    assert installer.detected(environment)
    Path(f".{agent}").mkdir()
    assert installer.detected({"HOME": str(scratch_home)})


def test_inspection_follows_an_install_through_its_life(paths):
    assert states("claude", paths) == dict.fromkeys(["hooks", "mcp", "skill"], "missing")
    install("claude", paths)
    assert set(states("claude", paths).values()) == {"installed"}
    write(HOOKS["claude"], {**read(HOOKS["claude"]), "disableAllHooks": True})
    assert states("claude", paths)["hooks"] == "disabled"
    paths.hook_script.unlink()
    assert states("claude", paths)["hooks"] == "outdated"
    write(HOOKS["claude"], "{")
    assert states("claude", paths) == {
        "hooks": "unreadable",
        "mcp": "installed",
        "skill": "installed",
    }


def test_inspection_knows_of_other_scopes_and_names_the_command_that_mends_them(paths, project):
    install("claude", paths, scope="project", project_dir=project, skill=False)
    (project / ".mcp.json").unlink()
    hooks, server = installer_of("claude").inspect(paths).checks
    assert (hooks.scope, hooks.state, hooks.fix) == ("project", "installed", "")
    assert server.state == "missing"
    assert (
        server.fix == f"lorelog claude install --scope project --project-dir {project} --no-skill"
    )
    shutil.rmtree(project)
    assert {check.fix for check in installer_of("claude").inspect(paths).checks} == {
        "lorelog claude install"
    }


def test_codex_hooks_start_untrusted_and_we_write_no_trust(paths):
    assert any("/hooks" in note for note in install("codex", paths).notes)
    assert states("codex", paths)["trust"] == "untrusted"
    assert list(read(SERVERS["codex"])) == ["mcp_servers"]
