"""The settings that a browser may change, and what may be typed for each.

None of them names a program, a file or a credential, lets an address beyond this machine be set,
or needs a restart.
"""

import math
import re
from collections.abc import Iterable
from functools import cache
from typing import Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import inspect

from ledger.errors import LorelogError
from lorelog.config.providers import LONGEST_PLANNING, OpenAi, is_loopback_url, seconds_in
from lorelog.config.settings import LONGEST_SEARCH, Settings

ENDPOINT = "provider.openai.base_url"
DEADLINE = "prompt_context.deadline"
NAMES = (
    "provider.kind",
    "provider.claudecli.model",
    "provider.codexcli.model",
    ENDPOINT,
    "provider.openai.model",
    "prompt_context.enabled",
    "prompt_context.max_items",
    "prompt_context.max_bytes",
    "prompt_context.min_relevance",
    "prompt_context.planner",
    DEADLINE,
    "search_context.enabled",
    "search_context.max_items",
    "search_context.max_bytes",
    "search_context.max_turn_attempts",
    "search_context.max_turn_bytes",
    "search_context.deadline",
    "agent_feedback.enabled",
    "recall_comparison.enabled",
    "recall_comparison.embeddings",
    "recall_comparison.judge.enabled",
    "recall_comparison.judge.provider",
    "recall_comparison.judge.daily_budget",
)
LONGEST_TEXT = 200

Value = bool | int | float | str

_LONGEST_DEADLINES = {DEADLINE: LONGEST_PLANNING, "search_context.deadline": LONGEST_SEARCH}
_WHOLE = r"\d{1,18}|[1-9]\d{0,2}(,\d{3}){1,5}"


class SettingRule(msgspec.Struct, frozen=True):
    """The values that a setting accepts, taken from its type so that the two cannot differ."""

    kind: Literal["switch", "choice", "whole", "fraction", "text"]
    choices: tuple[str, ...] = ()
    least: float = 0
    most: float = math.inf
    pattern: str = ""


def require_listed(names: Iterable[str]) -> None:
    if not set(names) <= set(NAMES):
        message = "Only the settings on this page can be changed from a browser."
        raise LorelogError("not_editable", message, "Edit the settings file for the others.")


@cache
def rule_of(name: str) -> SettingRule:
    found = inspect.type_info(Settings)
    for part in name.split("."):
        assert isinstance(found, inspect.StructType)
        found = next(field.type for field in found.fields if field.name == part)
    match found:
        case inspect.BoolType():
            return SettingRule("switch", ("on", "off"))
        case inspect.LiteralType(values=values):
            return SettingRule("choice", tuple(map(str, values)))
        case inspect.IntType(ge=least, le=most):
            return SettingRule("whole", least=least or 0, most=most or math.inf)
        case inspect.FloatType(ge=lowest, le=highest):
            return SettingRule("fraction", least=lowest or 0, most=highest or math.inf)
    return SettingRule("text", pattern=getattr(found, "pattern", None) or "")


def parse(name: str, typed: str) -> Value:
    """The value of a setting from typed text. A `ValueError` never repeats the text."""
    rule, text = rule_of(name), typed.strip()
    if len(text) > LONGEST_TEXT or not text.isprintable():
        raise ValueError(f"Enter one line of {LONGEST_TEXT} characters at most.")
    if rule.choices:
        if text not in rule.choices:
            raise ValueError(f"Choose one of {', '.join(rule.choices)}.")
        return text == "on" if rule.kind == "switch" else text
    if rule.kind != "text":
        return _number(rule, text)
    if name == ENDPOINT and text:
        _require_local_endpoint(text)
    if name in _LONGEST_DEADLINES:
        _require_deadline(text, _LONGEST_DEADLINES[name])
    if not re.search(rule.pattern, text):
        raise ValueError("Enter a model's name. It cannot start with a dash.")
    return text


def shown(name: str, value: Value) -> str:
    """A setting's value as text for a form, less a remote endpoint's path, which may be secret."""
    if isinstance(value, bool):
        return "on" if value else "off"
    if name == ENDPOINT and is_remote(str(value)):
        url = urlsplit(str(value))
        return f"{url.scheme}://{url.netloc}" + ("/…" if url.path.strip("/") else "")
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def is_remote(endpoint: str) -> bool:
    return bool(endpoint) and not is_loopback_url(endpoint)


def _number(rule: SettingRule, text: str) -> float:
    number = math.nan
    if rule.kind == "whole" and re.fullmatch(_WHOLE, text):
        number = int(text.replace(",", ""))
    elif rule.kind == "fraction" and re.fullmatch(r"\d*[.,]?\d+(e-\d+)?", text):
        number = float(text.replace(",", "."))
    if not rule.least <= number <= rule.most:
        wanted = "a whole number" if rule.kind == "whole" else "a number"
        most = f" to {rule.most:,}" if rule.most < math.inf else ""
        raise ValueError(f"Enter {wanted} from {rule.least:,}{most}.")
    return number


def _require_local_endpoint(text: str) -> None:
    try:
        OpenAi(base_url=text)
    except ValueError:
        message = "Enter an address such as http://127.0.0.1:11434/v1, with no password or query."
        raise ValueError(message) from None
    if is_remote(text):
        raise ValueError("That is another machine, which only the settings file can name.")


def _require_deadline(text: str, longest: int) -> None:
    try:
        seconds = seconds_in(text)
    except ValueError:
        seconds = math.inf
    if seconds > longest:
        raise ValueError(f"Enter a time of up to {longest} seconds, such as 2s or 500ms.")
