"""lorelog in a scratch home, reached only through its commands and its installed hooks."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support import models

_COMMAND = Path(sys.executable).with_name("lorelog")
_PASSED_ON = ("SSL_CERT_", "REQUESTS_CA_BUNDLE")
_HOOKS = {"claude": ".claude/settings.json", "codex": ".codex/hooks.json"}


class Installation:
    def __init__(self, home, name, agent, settings):
        self.home, self.project, data = home, home / name, home / "data"
        for folder in (self.project, home / "run", data, data / "config", data / "models"):
            folder.mkdir(mode=0o700)
        (data / "config/config.json").write_text(json.dumps(settings))
        (data / "models" / models.FOLDER.name).symlink_to(models.FOLDER)
        self._environment = {
            **{name: text for name, text in os.environ.items() if name.startswith(_PASSED_ON)},
            "HOME": str(home),
            "PATH": f"{_COMMAND.parent}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "XDG_RUNTIME_DIR": str(home / "run"),
            "LORELOG_HOME": str(data),
            "LORELOG_LOCAL_LISTEN": "127.0.0.1:0",
        }
        self._run(["git", "init", "-q"]).check_returncode()
        self.command(agent, "install", "--yes")
        self._hooks = json.loads((home / _HOOKS[agent]).read_text())["hooks"]
        folder = ".codex/sessions" if agent == "codex" else f".claude/projects/{name}"
        self.transcripts = home / folder
        self.transcripts.mkdir(parents=True)

    def command(self, *arguments):
        done = self._run([_COMMAND, *arguments, "--json"])
        if done.returncode:
            raise SystemExit(f"`lorelog {arguments[0]}` failed: {done.stdout}{done.stderr}")
        return json.loads(done.stdout)

    def hook(self, event, payload):
        """What the installed handlers put before the model."""
        payload = payload | {"hook_event_name": event, "cwd": str(self.project)}
        said = []
        for group in self._hooks.get(event, []):
            matcher, tool = group.get("matcher") or "*", payload.get("tool_name")
            if tool is None or matcher == "*" or re.fullmatch(matcher, tool):
                said += (self._handle(handler, payload) for handler in group["hooks"])
        return "\n".join(filter(None, said))

    def _handle(self, handler, payload):
        if "args" in handler:
            words = [handler["command"], *handler["args"]]
        else:
            words = ["/bin/sh", "-c", handler["command"]]
        text = self._run(words, json.dumps(payload)).stdout
        if not text.startswith("{"):
            return text
        output = json.loads(text).get("hookSpecificOutput", {})
        return output.get("additionalContext") or output.get("permissionDecisionReason") or ""

    def _run(self, words, text=""):
        place = {"env": self._environment, "cwd": self.project}
        return subprocess.run(
            words, input=text, capture_output=True, encoding="utf-8", check=False, **place
        )
