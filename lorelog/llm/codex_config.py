"""Reads the provider and the login from Codex's own config, which `exec` is told to ignore."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from lorelog.agents.homes import home_of
from lorelog.llm.agent_settings import merged, read_file
from lorelog.llm.provider import ModelFailure

_FORWARDED_KEYS = (
    "model_provider", "openai_base_url", "chatgpt_base_url", "cli_auth_credentials_store",
    "forced_login_method", "forced_chatgpt_workspace_id",
)  # fmt: skip
_FORWARDED_FEATURES = ("secret_auth_storage", "respect_system_proxy")
_BUILT_IN_PROVIDER_VARIABLES = ("CODEX_OSS_BASE_URL", "CODEX_OSS_PORT")
_CHOSEN = re.compile(r"""\s*model_provider\s*=\s*["']?([\w.-]+)""")
_SECRET_IN_URL = re.compile(r"://[^/]*@|\?(?!api-version=[\w.-]*$)")

Table = dict[str, Any]


class _Provider(msgspec.Struct):
    """The keys of a provider's table that may hold a secret, or name one."""

    base_url: str = ""
    env_key: str = ""
    experimental_bearer_token: str = ""
    http_headers: dict[str, str] = {}
    env_http_headers: dict[str, str] = {}
    query_params: dict[str, str] = {}


class _Config(msgspec.Struct):
    model: str = ""
    model_reasoning_effort: str = ""
    model_provider: str = "openai"
    openai_base_url: str = ""
    model_providers: dict[str, Table] = {}
    features: Table = {}
    profile: str = ""
    profiles: dict[str, Table] = {}

    @property
    def provider(self) -> Table:
        return self.model_providers.get(self.model_provider, {})

    @property
    def destination(self) -> tuple[str, object]:
        is_openai = self.model_provider == "openai"
        url = self.openai_base_url if is_openai else self.provider.get("base_url")
        return self.model_provider, url


class CodexConfig(msgspec.Struct, frozen=True):
    overrides: list[str]
    """Values for `-c`. They hold no secret."""
    secrets: dict[str, str]
    """The variables that those values name in place of secrets."""
    inherited: tuple[str, ...]
    """The names, or their prefixes, of the user's variables that the provider reads."""
    custom_provider: str
    """The provider's name, or empty if requests go to OpenAI's own address."""
    model: str | None
    """The user's model: empty if left to Codex, or None if they never use this provider."""
    effort: str


def read(environment: Mapping[str, str], overrides: Sequence[str] = ()) -> CodexConfig:
    """Read the config of the provider that the user's sessions use, or that `overrides` name.

    Raises `ModelFailure` if the files do not tell which that is.
    """
    chosen = next((found[1] for text in overrides[::-1] if (found := _CHOSEN.match(text))), "")
    try:
        return _forwarded_config(_table_in_use(home_of("codex", environment), chosen), chosen)
    except msgspec.ValidationError as error:
        raise _unknown(f"Codex's config is not valid: {error}.") from None


def _table_in_use(home: Path, chosen: str) -> Table:
    """Read the config with its profile applied. A session may have used any `--profile`."""
    base = _read_file(home / "config.toml")
    config = msgspec.convert(base, _Config)
    files = sorted(home.glob("*.config.toml"))
    profiles = config.profiles | {f.name.removesuffix(".config.toml"): _read_file(f) for f in files}
    if config.profile and config.profile not in profiles:
        raise _unknown("Codex's config.toml chooses a profile that does not exist.")
    usual = merged(base, profiles[config.profile]) if config.profile else base
    tables = [usual, *(merged(base, profile) for profile in profiles.values())]
    destinations = [msgspec.convert(table, _Config).destination for table in tables]
    if chosen:
        pairs = zip(tables, destinations, strict=True)
        return next((table for table, (name, _) in pairs if name == chosen), usual)
    if any(destination != destinations[0] for destination in destinations):
        names = ", ".join(sorted({name for name, _ in destinations}))
        raise _unknown(
            f"Codex's profiles send sessions to different places ({names}). Choose one with "
            '`["model_provider=NAME"]` as `provider.codexcli.config`.'
        )
    return usual


def _forwarded_config(table: Table, chosen: str) -> CodexConfig:
    config = msgspec.convert(table, _Config)
    is_the_users = chosen in ("", config.model_provider)
    config.model_provider = name = chosen or config.model_provider
    provider = msgspec.convert(config.provider, _Provider)
    urls = (provider.base_url, config.openai_base_url)
    if any(map(_SECRET_IN_URL.search, urls)) or set(provider.query_params) - {"api-version"}:
        raise ModelFailure(
            "provider_unusable",
            "The address of Codex's provider has a password or a query, which would show on a "
            "command line. Move it to `http_headers`, or use the `openai` provider.",
        )
    public, secrets = _without_secrets(config.provider, provider)
    values = {key: table[key] for key in _FORWARDED_KEYS if key in table}
    values |= {
        f"features.{k}": config.features[k] for k in _FORWARDED_FEATURES if k in config.features
    }
    values |= {"model_providers": {name: public}} if public else {}
    inherited = [
        provider.env_key,
        *provider.env_http_headers.values(),
        *_BUILT_IN_PROVIDER_VARIABLES,
    ]
    inherited += ["AWS_"] if "bedrock" in name or "aws" in public else []
    return CodexConfig(
        overrides=[f"{key}={toml(value)}" for key, value in values.items()],
        secrets=secrets,
        inherited=tuple(filter(None, inherited)),
        custom_provider="" if config.destination == ("openai", "") else name,
        model=config.model if is_the_users else None,
        effort=config.model_reasoning_effort,
    )


def _without_secrets(table: Table, provider: _Provider) -> tuple[Table, dict[str, str]]:
    """The provider's table with variables in place of its token and headers, and their values."""
    hidden = ("experimental_bearer_token", "http_headers")
    public = {key: value for key, value in table.items() if key not in hidden}
    names = {header: f"PROVIDER_HEADER_{n}" for n, header in enumerate(provider.http_headers)}
    secrets = {names[header]: value for header, value in provider.http_headers.items()}
    if names:
        public["env_http_headers"] = names | provider.env_http_headers
    if provider.experimental_bearer_token and not provider.env_key:
        public["env_key"] = "PROVIDER_BEARER_TOKEN"
        secrets["PROVIDER_BEARER_TOKEN"] = provider.experimental_bearer_token
    return public, secrets


def toml(value: object) -> str:
    """Write a value as inline TOML, in which all but tables look as they do in JSON."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{toml(key)}={toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(toml, value))}]"
    return msgspec.json.encode(value).decode()


def _read_file(path: Path) -> Table:
    failure = f"Codex's {path.name} cannot be read as TOML. Mend that file."
    return read_file(path, tomllib.loads, failure)


def _unknown(message: str) -> ModelFailure:
    return ModelFailure("destination_unknown", message)
