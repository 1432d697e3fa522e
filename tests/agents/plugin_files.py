"""`make plugins`: the files that make this repository a plugin marketplace and an extension.

Claude Code, Codex and Copilot CLI read the folder `plugin`. Gemini CLI reads the top folder.
"""

import json
from pathlib import Path

from lorelog import __version__
from lorelog.agents.codex.installer import LONGEST_SESSION_END
from lorelog.agents.gemini.dialect import EVENTS
from lorelog.agents.setup import skill
from lorelog.agents.setup.hooks import MATCHERS, TIMEOUT_SECONDS, TIMEOUTS, timeouts_of
from lorelog.agents.setup.mcp_servers import SERVER

ROOT = Path(__file__).parents[2]
ABOUT = {"name": SERVER, "description": "Memory for coding agents", "version": __version__}
RUN = {"command": "lorelog", "args": ["mcp"]}
SERVERS = {"mcpServers": {SERVER: RUN}}
MISSING = (
    "The lorelog plugin needs the lorelog program, and does nothing without it. Run "
    "`uv tool install git+URL`, with the address that you added the plugin from."
)
SCRIPT = f"""\
# Runs lorelog's hook or, if the program is missing, says once how to install it.
PATH=$PATH:$HOME/.local/bin
command -v lorelog >/dev/null && exec lorelog plugin-hook
grep -q '"SessionStart"' || exit 0
folder=${{CLAUDE_PLUGIN_DATA:-${{XDG_CACHE_HOME:-$HOME/.cache}}}}
mkdir -p "$folder" && mkdir "$folder/lorelog-was-missing" || exit 0
echo '{json.dumps({"systemMessage": MISSING})}'
"""


def hooks(folder, timeouts):
    command = {"type": "command", "command": f'sh "{folder}/hook.sh" 2>/dev/null || true'}
    return {
        "hooks": {
            event: [MATCHERS.get(event, {}) | {"hooks": [command | {"timeout": timeout}]}]
            for event, timeout in timeouts.items()
        }
    }


def files():
    timeouts = TIMEOUTS | {"PostToolUseFailure": TIMEOUT_SECONDS, "SessionEnd": LONGEST_SESSION_END}
    listing = {
        "name": SERVER,
        "owner": {"name": SERVER},
        "plugins": [ABOUT | {"source": "./plugin"}],
    }
    documents = {
        ".claude-plugin/marketplace.json": listing,
        "plugin/.claude-plugin/plugin.json": ABOUT | SERVERS,
        # Copilot CLI would start the server in the plugin's folder, and not in the project.
        "plugin/.github/plugin/plugin.json": ABOUT | {"mcpServers": {SERVER: RUN | {"cwd": "."}}},
        "plugin/hooks/hooks.json": hooks("${CLAUDE_PLUGIN_ROOT}", timeouts),
        "gemini-extension.json": ABOUT | SERVERS,
        "hooks/hooks.json": hooks("${extensionPath}/plugin", timeouts_of(EVENTS, 1000)),
    }
    texts = {name: json.dumps(value, indent=2) + "\n" for name, value in documents.items()}
    advice = (skill.SHIPPED / "lorelog/SKILL.md").read_text("utf-8")
    texts |= {f"{folder}skills/lorelog/SKILL.md": advice for folder in ("", "plugin/")}
    return texts | {"plugin/hook.sh": SCRIPT}


if __name__ == "__main__":
    for name, text in files().items():
        (ROOT / name).parent.mkdir(parents=True, exist_ok=True)
        (ROOT / name).write_text(text, "utf-8")
