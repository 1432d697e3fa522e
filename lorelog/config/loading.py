"""Loads the settings: the defaults, then `config.json`, then `LORELOG_*` variables, key by key."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from ledger.errors import UNDECODABLE, LorelogError
from lorelog.config.default_paths import PATH_VARIABLES
from lorelog.config.key_aliases import INSTEAD, Key, with_usual_keys
from lorelog.config.section import Section
from lorelog.config.settings import Settings
from lorelog.text.json_errors import cause_of
from lorelog.text.patterns import users_pattern
from lorelog.text.textfile import read_text

MOST_BYTES = 1 << 20
POOL_TOKEN_VARIABLE = "LORELOG_POOL_TOKEN"

_SHORT_NAMES: dict[str, Key] = {
    "LORELOG_PROMPT_CONTEXT": ("prompt_context", "enabled"),
    "LORELOG_EVENT_FILTER": ("event_filter", "mode"),
    "LORELOG_SEARCH_CONTEXT": ("search_context", "enabled"),
    "LORELOG_FIX_CONTEXT": ("fix_context", "enabled"),
    "LORELOG_AGENT_FEEDBACK": ("agent_feedback", "enabled"),
    "LORELOG_RECALL_COMPARISON": ("recall_comparison", "enabled"),
    "LORELOG_EXTRACT_PROVIDER": ("provider", "kind"),
    "LORELOG_RECALL_BACKEND": ("recall_search", "backend"),
}
_PLANNERS = ("rules", "auto", "claude", "codex", "provider")
_CASE_MATTERS = ("model", "binary", "base_url", "endpoint", "api_key_env", "policy")
_TRUE, _FALSE = ("1", "true", "on", "yes"), ("0", "false", "off", "no")


def load(file: Path, environment: Mapping[str, str]) -> Settings:
    """The settings from a file and the environment. A missing or empty file sets nothing."""
    return overridden(convert(read_json(file), str(file)), environment)


def overridden_where_valid(settings: Settings, environment: Mapping[str, str]) -> Settings:
    """The settings with the valid variables applied, for a process that must not fail."""
    for name in variables():
        if name in environment:
            with suppress(LorelogError):
                settings = overridden(settings, {name: environment[name]})
    return settings


def overridden(settings: Settings, environment: Mapping[str, str]) -> Settings:
    for name, key in variables().items():
        if text := environment.get(name, "").strip():
            values = msgspec.to_builtins(settings)
            section = values
            for part in key[:-1]:
                section = section[part]
            section[key[-1]] = parse_text(text, key[-1], like=section[key[-1]])
            section |= _implied(name, text)
            settings = convert(values, name)
    return settings


def set_by(environment: Mapping[str, str]) -> dict[Key, str]:
    """The keys that variables set, each with the variable that has the last word."""
    found: dict[Key, str] = {}
    for name, key in variables().items():
        if text := environment.get(name, "").strip():
            found[key] = name
            found |= {(*key[:-1], other): name for other in _implied(name, text)}
    return found


def keys(section: Section, above: Key = ()) -> Iterator[tuple[Key, Any]]:
    """Every setting and its value."""
    for name in section.__struct_fields__:
        value = getattr(section, name)
        if isinstance(value, Section):
            yield from keys(value, (*above, name))
        else:
            yield (*above, name), value


def key_named(name: str) -> Key:
    """The key of the setting with this dotted name. An unknown name gets a suggestion."""
    known = dict(keys(Settings()))
    if (key := tuple(name.strip().lower().split("."))) in known:
        return key
    below = [".".join(each) for each in known if each[: len(key)] == key]
    complaint = _explain(f"Object contains unknown field `{name[:100]}`")
    message = f"`{name}` holds several settings: {', '.join(below)}." if below else complaint
    raise LorelogError(
        "not_found", message[0].upper() + message[1:], "`lorelog config` lists them."
    )


@cache
def variables() -> dict[str, Key]:
    full_names = {"_".join(("lorelog", *key)).upper(): key for key, _ in keys(Settings())}
    return _SHORT_NAMES | {n: key for n, key in full_names.items() if n not in PATH_VARIABLES}


def unknown_variables(environment: Mapping[str, str]) -> list[str]:
    known = {*variables(), *PATH_VARIABLES, POOL_TOKEN_VARIABLE, "LORELOG_DEBUG"}
    return sorted(name for name in environment if name.startswith("LORELOG_") and name not in known)


def data_dir_in(file: Path) -> str:
    """The `data_dir` of a settings file, even if other keys are wrong, or else an empty string.

    A file that is not JSON raises an error only if it names a `data_dir`.
    """
    try:
        text = read_text(file, MOST_BYTES)
    except (LorelogError, OSError):
        return ""  # Loading the settings names the cause.
    values = parse_json(text, str(file)) if '"data_dir"' in text else None
    if not (isinstance(values, dict) and "data_dir" in values):
        return ""
    return convert({"data_dir": values["data_dir"]}, str(file)).data_dir


def read_json(file: Path) -> object:
    """The value in a JSON file. A missing or empty file is an empty object."""
    try:
        return parse_json(read_text(file, MOST_BYTES), str(file))
    except FileNotFoundError:
        return {}


def parse_json(text: str, source: str) -> object:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats) if text.strip() else {}
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise _invalid(f"{source} is not valid JSON at {where}: {cause_of(error)}.") from error
    except RecursionError as error:
        raise _invalid(f"{source} is nested too deeply.") from error
    except ValueError as error:
        raise _invalid(f"{source} cannot be read: {error}.") from error


def _implied(variable: str, text: str) -> dict[str, object]:
    """The further keys of its section that a short variable sets when it has this value."""
    word = text.lower()
    if variable == "LORELOG_PROMPT_CONTEXT" and word in _PLANNERS:
        return {"enabled": True, "planner": word}
    if variable == "LORELOG_RECALL_COMPARISON" and word in (*_TRUE, "no-embeddings"):
        return {"enabled": True, "embeddings": word in _TRUE}
    return {}


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """Build a JSON object, and refuse a repeated key, which could hide redaction patterns."""
    values: dict[str, object] = {}
    for name, value in pairs:
        if name in values:
            raise ValueError(f"the key `{name}` stands twice")
        values[name] = value
    return values


def parse_text(text: str, name: str, like: object) -> object:
    """Typed text as the type of `like`. Text that does not fit is left for `convert`."""
    if isinstance(like, bool):
        return True if text.lower() in _TRUE else False if text.lower() in _FALSE else text
    if isinstance(like, str) and name.endswith(("_file", "_path", "_dir")):
        return os.path.abspath(os.path.expanduser(text))
    if isinstance(like, str):
        return text if name in _CASE_MATTERS else text.lower()
    try:
        return json.loads(text)
    except UNDECODABLE:
        return text


def convert(values: object, source: str) -> Settings:
    try:
        settings = msgspec.convert(with_usual_keys(values), Settings)
        msgspec.json.encode(settings)  # Half of an emoji, as an escape, would fail later.
    except UNDECODABLE as error:
        raise _invalid(f"{source}: {_explain(str(error))}") from error
    for pattern in settings.redaction.patterns:
        try:
            users_pattern(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            problem = f"`{pattern}` is not a regular expression ({error})"
            raise _invalid(f"{source}: in `redaction.patterns`, {problem}.") from error
    return settings


def _explain(complaint: str) -> str:
    problem, _, place = complaint.partition(" - at `$")
    key = place.strip("`.")
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        from difflib import get_close_matches

        name = f"{key}.{unknown[1]}".lstrip(".")
        if name in INSTEAD:
            return f"there is no setting `{name}`. {INSTEAD[name]}"
        known = {".".join(key[:end]) for key, _ in keys(Settings()) for end in (1, 2, 3)}
        close = get_close_matches(name.lower(), sorted(known), n=1)
        return f"there is no setting `{name}`." + (f" Did you mean `{close[0]}`?" if close else "")
    if key.startswith("prompt_context.shared_pools["):
        return f"`{key}` must be a pool's ID, or 12 digits or more of it. See `lorelog pool list`."
    if key == "data_dir":
        return "`data_dir` must be a path that starts with / or ~/."
    if key == "local_listen":
        return "`local_listen` must be `off`, or a loopback address such as 127.0.0.1:7791."
    problem = problem.replace("Invalid enum value", "It cannot be")
    return f"`{key}` is wrong. {problem}." if key else f"{problem}."


def _invalid(message: str) -> LorelogError:
    return LorelogError(
        "invalid_config", message, "Mend it, and check it with `lorelog config validate`."
    )
