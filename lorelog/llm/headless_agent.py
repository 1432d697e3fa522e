"""Defines what lorelog must know of an agent to run its headless mode as a provider."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, NamedTuple
from urllib.parse import urlsplit

from lorelog.embedding.errors import NO_SUCH_MODEL
from lorelog.llm import agent_settings
from lorelog.llm.agent_process import ProgramResult
from lorelog.llm.provider import ModelFailure, failure_for_status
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


def user_home(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("HOME") or Path.home())


def server_at(address: str) -> str:
    """Name a server by its host alone, since the rest of an address may be secret."""
    try:
        return f"the server at {urlsplit(address).hostname or 'the address in its settings'}"
    except ValueError:
        raise ModelFailure("destination_unknown", "The agent's address is not valid.") from None
