"""Chooses the variables that a service needs to call the agents as the user does.

A service reads every session, so it does not take a destination from the one shell or agent
that started it. It is told the names of such variables, and then calls nothing until the
settings give them.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ledger.errors import LorelogError
from lorelog.agents.homes import HOMES
from lorelog.agents.setup import receipts
from lorelog.config.loading import load
from lorelog.config.paths import Paths
from lorelog.config.providers import Provider
from lorelog.config.settings import Settings
from lorelog.llm import claude_settings, codex_config, variable_names
from lorelog.llm.provider import WITHHELD_VARIABLE, ModelFailure

_CALLED_AGENTS = ("claude", "codex", "gemini", "qwen", "copilot")
_DESTINATIONS = sorted(
    {name for names in variable_names.DESTINATIONS.values() for name in names}
    - {*claude_settings.DESTINATIONS}
)


def needed(paths: Paths, environment: Mapping[str, str]) -> dict[str, str]:
    """Those of its starter's variables that a service needs, by its settings and the agents'."""
    try:
        settings = load(paths.config_file, {})
    except (LorelogError, OSError):
        settings = Settings()
    keys = [server.api_key_env for server in settings.recall_search.embeddings.values()]
    named = (*keys, settings.provider.openai.api_key_env)
    variables = {name: value for name, value in environment.items() if name in named}
    variables |= public(paths.data, environment)
    return variables | credentials({**environment, **variables}, settings.provider)


def public(data: Path, environment: Mapping[str, str]) -> dict[str, str]:
    """The non-secret variables for a service: the agents' folders, and the names withheld."""
    variables, withheld = {}, claude_settings.destinations_in(environment)
    withheld += filter(environment.get, _DESTINATIONS)
    installs = [each for each in receipts.load(data).installs if os.path.exists(each.files[0])]
    for agent in _CALLED_AGENTS:
        usual, name, below = HOMES[agent]
        # None is the usual folder. Naming that one would change where Claude Code's login is.
        folders = [install.options.agent_home for install in installs if install.agent == agent]
        folders += [Path(environment[name], below).absolute()] if environment.get(name) else []
        if len({(folder or Path.home() / usual).resolve() for folder in folders}) > 1:
            withheld.append(name)
        elif folders and folders[-1]:
            variables[name] = str(folders[-1].parent if below else folders[-1])
    return variables | ({WITHHELD_VARIABLE: " ".join(withheld)} if withheld else {})


def credentials(environment: Mapping[str, str], provider: Provider) -> dict[str, str]:
    """The secret variables needed by the providers that the agents' own settings choose."""
    prefixes: tuple[str, ...] = ()
    with suppress(ModelFailure):  # The provider reports it.
        codex = provider.codexcli
        prefixes += codex_config.read({**environment, **codex.env}, codex.config).inherited
    with suppress(ModelFailure):
        variables = claude_settings.read({**environment, **provider.claudecli.env}).variables
        destinations = claude_settings.destinations_in(variables)
        is_the_same = all(
            environment[name] == variables.get(name)
            for name in claude_settings.destinations_in(environment)
        )
        prefixes += claude_settings.CREDENTIALS if destinations and is_the_same else ()
    return {name: value for name, value in environment.items() if name.startswith(prefixes)}
