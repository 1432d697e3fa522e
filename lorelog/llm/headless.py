"""Runs an agent's headless mode as a provider, in a home folder that lasts for one call.

That folder has the user's login and endpoint, and nothing else of theirs. So no hook, MCP server,
instruction file or memory is found, and the session that the program saves is deleted with it.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import ClassVar, NamedTuple
from urllib.parse import urlsplit

import msgspec

from lorelog.agents.homes import user_home
from lorelog.config.providers import HeadlessCli
from lorelog.embedding.errors import NO_SUCH_MODEL
from lorelog.llm import agent_settings
from lorelog.llm.agent_process import Program, ProgramResult, empty_folder
from lorelog.llm.completions import json_in
from lorelog.llm.provider import (
    LanguageModel,
    ModelCall,
    ModelFailure,
    ModelRequest,
    failure_for_status,
)
from lorelog.llm.server_errors import BAD_KEY, FILTERED, TOO_LONG

_NO_LOGIN = re.compile(
    r"no authentication|no auth type|missing (api key|credentials)|api key not found"
    r"|token found but could not be validated",
    re.IGNORECASE,
)
_UNREACHABLE = re.compile(r"fetch failed|connection error|could not connect", re.IGNORECASE)
_UNKNOWN_OPTION = re.compile(r"unknown (argument|option)|unexpected argument", re.IGNORECASE)


class Command(NamedTuple):
    arguments: list[str]
    variables: dict[str, str]
    files: dict[str, object]
    """What to put in the call's home folder: a link to a path, a text, or else JSON."""
    preface: str = ""
    """What goes before the request on standard input."""


class HeadlessAgent(ABC):
    """An agent as its user has set it up. Building one reads its settings, and runs nothing."""

    name: ClassVar[str]
    home_variable: ClassVar[str]
    destinations: tuple[str, ...]
    """The variables that decide where requests go. An instance may narrow them."""

    model: str
    """The model to ask for, or nothing for the program's own choice."""
    server: str
    """Who gets the requests, in words."""
    parties: set[str]
    """The same, as transcripts name them."""
    variables: dict[str, str]
    """The environment, with what the agent's own files add to it."""

    @abstractmethod
    def __init__(self, environment: Mapping[str, str], model: str) -> None:
        """Read the agent's settings. `model` is the user's choice for lorelog, if any."""

    @abstractmethod
    def command(self, home: Path, instructions: str, schema: object) -> Command:
        """Say how to run with no tools, and with `home` in place of the agent's own folder."""

    @abstractmethod
    def reply_in(self, ended: ProgramResult) -> str:
        """Return the model's text, or raise `ModelFailure`."""

    def has_failed(self, output: bytes) -> bool:
        """Whether the output so far shows a failure that the program should not retry."""
        return False

    def is_redirected_by(self, folder: Path) -> bool:
        """Whether a project's folder has settings that send its sessions elsewhere."""
        return False

    def failure(self, ended: ProgramResult, said: str, status: int | None) -> ModelFailure:
        """Classify a failed run. What the program `said` may quote the request, and is not kept."""
        said = said or ended.errors
        if status in (None, 400):
            if BAD_KEY.search(said) or _NO_LOGIN.search(said):
                return ModelFailure("logged_out", f"{self.name} has no login or key that works.")
            if FILTERED.search(said):
                return ModelFailure("refused", "A content filter blocked the request.")
            if TOO_LONG.search(said):
                return ModelFailure("input_too_large", "The request is too long for the model.")
        is_unknown = NO_SUCH_MODEL.search(said) or "--model flag is not available" in said
        if status in (None, 400, 404) and is_unknown:
            return ModelFailure("model_not_found", f"{self.name} does not have the model.")
        if status:
            return failure_for_status(status, self.name)
        if _UNREACHABLE.search(said):
            return ModelFailure("provider_unreachable", f"{self.name} could not reach its model.")
        if _UNKNOWN_OPTION.search(said):
            return ModelFailure("unsupported", f"This {self.name} lacks an option that is needed.")
        message = f"{self.name} ended with status {ended.status}, and no reply."
        return ModelFailure("provider_error", message)

    def _has_destination(self, *files: Path) -> bool:
        found = map(agent_settings.read_variables, files)
        return any(variables.get(name) for variables in found for name in self.destinations)


class Headless(LanguageModel):
    most_bytes = 1 << 20

    def __init__(self, kind: str, agent: type[HeadlessAgent], settings: HeadlessCli) -> None:
        self._agent, self._settings = agent, settings
        self._program = Program(agent.name, settings)
        self.kind, self.label, self.account = kind, kind, f"{agent.name}'s login"
        with suppress(ModelFailure):  # `ask` reports it, so that it is stored for `doctor`.
            self._read_agent()

    def _read_agent(self) -> HeadlessAgent:
        """Read where the user's sessions go, and set the label and the account to match."""
        program = self._program
        program.require_one_home(self._agent.home_variable, self.kind)
        agent = self._agent(program.environment, self._settings.model)
        place = f"`provider.{self.kind}.env`"
        program.require_destinations(agent.destinations, agent.variables, place)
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
        return self._program.within_limit(json_in(agent.reply_in(ended)).encode())


def server_at(address: str) -> str:
    """Name a server by its host alone, since the rest of an address may be secret."""
    try:
        return f"the server at {urlsplit(address).hostname or 'the address in its settings'}"
    except ValueError:
        raise ModelFailure("destination_unknown", "The agent's address is not valid.") from None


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
