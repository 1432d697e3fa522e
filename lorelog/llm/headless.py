"""Runs an agent's headless mode as a provider, in a home folder that lasts for one call.

That folder has the user's login and endpoint, and nothing else of theirs. So no hook, MCP server,
instruction file or memory is found, and the session that the program saves is deleted with it.
"""

from contextlib import suppress
from pathlib import Path

import msgspec

from lorelog.config.providers import HeadlessCli
from lorelog.llm.agent_process import Program, empty_folder
from lorelog.llm.completions import json_in
from lorelog.llm.headless_agent import HeadlessAgent, user_home
from lorelog.llm.provider import LanguageModel, ModelCall, ModelFailure, ModelRequest


class Headless(LanguageModel):
    most_bytes = 1 << 20

    def __init__(self, kind: str, agent: type[HeadlessAgent], settings: HeadlessCli) -> None:
        self._agent, self._settings = agent, settings
        self._program = Program(agent.name, settings.binary, settings.env, settings.timeout_seconds)
        self.kind, self.label, self.account = kind, kind, f"{agent.name}'s login"
        with suppress(ModelFailure):  # `ask` reports it, so that it is stored for `doctor`.
            self._read_agent()

    def _read_agent(self) -> HeadlessAgent:
        """Read where the user's sessions go, and set the label and the account to match."""
        program = self._program
        program.require_one_home(self._agent.home_variable, self.kind)
        agent = self._agent(program.environment, self._settings.model)
        for name in program.lacks(*agent.destinations):
            if name not in agent.variables:
                raise ModelFailure(
                    "destination_unknown",
                    f"{name} is set only in a shell's environment, and the service does not "
                    f"inherit it. Put it in `provider.{self.kind}.env`.",
                )
        self.label = f"{self.kind}/{agent.model or 'default'}"
        self.account = f"{agent.name}'s login with {agent.server}"
        return agent

    def parties(self) -> set[str]:
        return self._read_agent().parties

    def is_redirected_in(self, project: Path) -> bool:
        home = user_home(self._program.environment).resolve()
        try:
            agent = self._read_agent()
        except ModelFailure:
            return False  # Nothing is sent until that is mended.
        try:
            around = (project, *project.parents)
            return any(agent.is_redirected_by(folder) for folder in around if folder != home)
        except ModelFailure:
            return True

    def size_of(self, request: ModelRequest) -> int:
        return len(_instructions(request).encode()) + len(_text(request).encode())

    def ask(self, request: ModelRequest, call: ModelCall) -> bytes:
        agent = self._read_agent()
        with empty_folder() as folder:
            home, work = folder / "home", folder / "work"
            command = agent.command(home, _instructions(request), request.schema)
            work.mkdir()
            (work / ".env").touch()  # Or the program would take one from a folder above.
            for name, content in command.files.items():
                _write(home / name, content)
            ended = self._program.run(
                command.arguments,
                work,
                call,
                command.preface + _text(request),
                # An error report in the temporary folder would hold the request.
                variables=agent.variables | command.variables | {"TMPDIR": str(folder)},
                until=agent.has_failed,
            )
        reply = json_in(agent.reply_in(ended)).encode()
        if len(reply) > self._settings.max_output_bytes:
            raise ModelFailure("output_too_large", f"The reply has {len(reply):,} bytes.")
        return reply


def _instructions(request: ModelRequest) -> str:
    schema = msgspec.json.encode(request.schema).decode()
    return f"{request.instructions}\n\nReply with JSON alone. The reply's JSON schema: {schema}"


def _text(request: ModelRequest) -> str:
    """The same JSON document without `@`, after which an agent would attach the file named."""
    return request.text.replace("@", "\\u0040")


def _write(path: Path, content: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Path):
        path.symlink_to(content.absolute())
    else:
        is_text = isinstance(content, str)
        path.write_bytes(str(content).encode() if is_text else msgspec.json.encode(content))
