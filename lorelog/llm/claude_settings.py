"""Reads from Claude Code's own settings where it sends requests, and with which credentials."""

import sys
from collections.abc import Mapping
from pathlib import Path

import msgspec

from lorelog.agents import model_vendors
from lorelog.agents.homes import home_of
from lorelog.llm.agent_settings import read_file

DESTINATIONS = (
    "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_MANTLE", "CLAUDE_CODE_USE_ANTHROPIC_AWS", "CLAUDE_CODE_USE_GATEWAY",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD", "ANTHROPIC_BASE_URL", "ANTHROPIC_AWS_BASE_URL",
    "ANTHROPIC_BEDROCK_BASE_URL", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL", "ANTHROPIC_VERTEX_BASE_URL",
    "ANTHROPIC_FOUNDRY_BASE_URL", "ANTHROPIC_FOUNDRY_RESOURCE", "ANTHROPIC_GOOGLE_CLOUD_BASE_URL",
    "ANTHROPIC_UNIX_SOCKET",
)  # fmt: skip
"""The variables that send requests elsewhere than to Anthropic's own address."""
CREDENTIALS = (
    "ANTHROPIC_", "AWS_", "AZURE_", "CLOUDSDK_", "CLOUD_ML_REGION", "VERTEX_REGION_",
    "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_PROJECT", "CLAUDE_CODE_SKIP_",
)  # fmt: skip
"""Prefixes of the variables that such a destination may need."""

_USUAL = ("", "0", "false", "no", "off", "https://api.anthropic.com")
_PARTIES: dict[tuple[str, ...], str] = {
    (): model_vendors.ANTHROPIC,
    ("CLAUDE_CODE_USE_BEDROCK",): model_vendors.BEDROCK,
    ("CLAUDE_CODE_USE_VERTEX",): model_vendors.VERTEX,
}
_ALIASES = ("", "default", "best", "opus", "opusplan", "sonnet", "haiku")
_MANAGED = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)


class _File(msgspec.Struct, rename="camel"):
    env: dict[str, str | int | float | bool] = {}
    model: str | None = None
    api_key_helper: str | None = None


class ClaudeSettings(msgspec.Struct, frozen=True):
    variables: dict[str, str]
    """The variables in `env` that choose a destination, credentials or a model."""
    model: str
    has_key_helper: bool


def read(environment: Mapping[str, str]) -> ClaudeSettings:
    """Read the user's settings, with an administrator's over them. Raises `ModelFailure`."""
    paths = [home_of("claude", environment) / "settings.json", _MANAGED / "managed-settings.json"]
    files = [*map(_read_file, [*paths, *sorted(_MANAGED.glob("managed-settings.d/*.json"))])]
    variables = {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for file in files
        for name, value in file.env.items()
        if name.startswith((*DESTINATIONS, *CREDENTIALS))
    }
    model = next((file.model for file in reversed(files) if file.model), "")
    return ClaudeSettings(variables, model, any(file.api_key_helper for file in files))


def destinations_in(variables: Mapping[str, str]) -> list[str]:
    """The names of the variables that send requests elsewhere."""
    return [n for n in DESTINATIONS if variables.get(n, "").lower().rstrip("/") not in _USUAL]


def parties_reached(variables: Mapping[str, str], model: str) -> set[str]:
    """Name the vendors that these variables send requests to, as transcripts name them.

    A gateway is known only by the models that the user names for it. Replies that it passes on
    from Anthropic look like those of a session that the gateway never saw.
    """
    if party := _PARTIES.get(tuple(destinations_in(variables))):
        return {party}
    named = (v for n, v in variables.items() if n.startswith("ANTHROPIC_") and n.endswith("_MODEL"))
    return {*map(model_vendors.server_of, [model, *named])} - {
        *map(model_vendors.server_of, _ALIASES)
    }


def _read_file(path: Path) -> _File:
    """Read one settings file, and raise `ModelFailure` if it is unreadable.

    `claude -p` would skip such a file, and then send the request to Anthropic.
    """
    decode = msgspec.json.Decoder(_File).decode
    failure = f"Claude Code's {path.name} cannot be read or is not valid. Mend that file."
    return read_file(path, lambda text: decode(text.strip() or "{}"), failure)
