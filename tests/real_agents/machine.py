"""A developer's machine in small: a scratch home, a project, the agents, and only loopback."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.real_agents.agents import HEADLESS, INSTALLED, PORT, PROGRAMS, SETTINGS, URL, VARIABLES
from tests.support.parts import require

SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
UNSHARE = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
UNSHARE += ["--map-root-user"] * (os.geteuid() != 0)


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str
    requests: list

    def sent(self, cue):
        """The requests that the model got for the prompt with this cue, as JSON texts."""
        bodies = [request["body"] for request in self.requests if request["cue"] == cue]
        assert bodies, f"The model never saw {cue!r}.\n{self.stdout}\n{self.stderr}"
        return [json.dumps(body, ensure_ascii=False) for body in bodies]

    def tool_results(self, cue):
        """What the tools returned to the model, in order, as JSON texts."""
        body = json.loads(self.sent(cue)[-1])
        found = [item["output"] for item in body.get("input", []) if "output" in item]
        for message in body.get("messages", []):
            blocks = message["content"] if isinstance(message["content"], list) else []
            found += [block["content"] for block in blocks if block["type"] == "tool_result"]
        return [json.dumps(result, ensure_ascii=False) for result in found]


class Machine:
    def __init__(self, root, inside):
        self._inside = inside
        self.home = root / "Sam Gómez"
        self.project = self.home / "it's my app"
        self.lorelog_home = self.home / "lorelog"
        self.python = sys.executable
        self.environment = {
            "HOME": str(self.home),
            "TMPDIR": str(root / "tmp"),
            "PATH": f"{PROGRAMS}:{Path(node()).parent}:{SYSTEM_PATH}",
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "HF_HUB_OFFLINE": "1",
            **VARIABLES,
        }
        for folder in (self.project, root / "tmp"):
            folder.mkdir(parents=True)
        for name, text in SETTINGS.items():
            (self.home / name).parent.mkdir(parents=True)
            (self.home / name).write_text(text)
        self.codex_config = self.home / ".codex" / "config.toml"
        self.run("git", "init", "--quiet")

    def run(self, *command, script=None, stdin="", until=""):
        """Run a command in the project. It must succeed."""
        job = {"port": PORT, "command": list(map(str, command)), "cwd": str(self.project)}
        job |= {
            "environment": self.environment | {"PWD": str(self.project)},
            "script": script or {},
        }
        job |= {"stdin": stdin, "until": until}
        print(json.dumps(job), file=self._inside.stdin, flush=True)
        result = Run(**json.loads(self._inside.stdout.readline()))
        assert result.status == 0, f"{command}\n{result.stdout}\n{result.stderr}"
        return result

    def lorelog(self, *arguments):
        """Only this command is told where the data is: the agents must find it by themselves."""
        command = ["env", f"LORELOG_HOME={self.lorelog_home}", self.python, "-m", "lorelog"]
        return json.loads(self.run(*command, *arguments, "--json").stdout)

    def ask(self, agent, prompt, script=None, *options):
        """One headless session, in the agent's default permission mode unless `options` differ."""
        return self.run(*HEADLESS[agent], prompt, *options, script=script or {prompt: []})

    def install(self, agent, *options):
        self.lorelog(agent, "install", "--yes", *options)
        if agent == "codex":
            self.trust_codex_hooks()
        if agent == "cline":
            self.point_cline_at_the_model()

    def point_cline_at_the_model(self):
        provider = ("-p", "openai-compatible", "-k", "scripted", "-m", "scripted")
        self.run("cline", "auth", *provider, "-b", f"{URL}/v1")

    def codex_hooks(self):
        """What Codex itself says of the hooks that apply in the project."""
        messages = [
            {
                "id": 1,
                "method": "initialize",
                "params": {"clientInfo": {"name": "t", "version": "1"}},
            },
            {"method": "initialized"},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(self.project)]}},
        ]
        lines = "".join(json.dumps(message) + "\n" for message in messages)
        answer = self.run("codex", "app-server", stdin=lines, until='"id":2').stdout
        return json.loads(answer)["result"]["data"][0]["hooks"]

    def trust_codex_hooks(self):
        """Write what Codex writes when a person trusts the hooks in /hooks."""
        for hook in self.codex_hooks():
            key = json.dumps(hook["key"], ensure_ascii=False)
            own, _, plugins = hook["currentHash"].partition("/")
            of_a_plugin = f'\ntrusted_content_hash = "{plugins}"' if plugins else ""
            if key not in self.codex_config.read_text():
                self.add_to_codex_config(
                    f'[hooks.state.{key}]\ntrusted_hash = "{own}"{of_a_plugin}'
                )

    def trust_project(self):
        """Write what each agent writes when a person trusts the folder at its first start."""
        name = json.dumps(str(self.project), ensure_ascii=False)
        self.add_to_codex_config(f'[projects.{name}]\ntrust_level = "trusted"')
        state = {"projects": {str(self.project): {"hasTrustDialogAccepted": True}}}
        (self.home / ".claude.json").write_text(json.dumps(state))

    def add_to_codex_config(self, table):
        with self.codex_config.open("a", encoding="utf-8") as config:
            config.write(f"\n{table}\n")


def node():
    """The one that `make agents` fetched, if the system's was too old."""
    return shutil.which("node", path=INSTALLED / "node" / "bin") or shutil.which("node")


@contextmanager
def started(root):
    require(sys.platform == "linux", "The agents are kept offline with Linux namespaces.")
    for agent, (program, *_) in HEADLESS.items():
        require(program.exists(), f"{agent} is not installed: run `make agents`.")
    require(node(), "node is not installed.")
    for program in ("unshare", "ip", "git"):
        require(shutil.which(program, path=SYSTEM_PATH), f"{program} is not installed.")
    empty = {"PATH": SYSTEM_PATH, "LANG": "C.UTF-8"}
    trial = subprocess.run([*UNSHARE, "true"], env=empty, capture_output=True, text=True)
    require(trial.returncode == 0, f"Namespaces are not available: {trial.stderr}")
    command = [*UNSHARE, sys.executable, Path(__file__).with_name("inside.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=empty, text=True, **pipes) as inside:
        yield Machine(root, inside)
