"""Loads the event filter's rules: those of `event-filter-rules.json`, then the built-in ones.

A user's pattern runs on RE2, which never backtracks, and meets only the start of a text. With the
limit on the patterns' size, that bounds what any file can cost a hook.
"""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from ledger.errors import LorelogError, explained
from lorelog.config.loading import read_json
from lorelog.extract.filter import builtin
from lorelog.extract.filter.matching import INCOMING, Action, FilterRule, Role
from lorelog.store.failure_log import log
from lorelog.text.jsonl import well_formed
from lorelog.text.textfile import require_regular_file

CHARACTERS_READ = 8_192
MOST_RULES = 200
MOST_INSTRUCTIONS = 5_000


class UserRule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: Annotated[str, Meta(min_length=1, max_length=60)]
    pattern: str
    action: Action = "drop"
    on: Annotated[tuple[Role, ...], Meta(min_length=1)] = INCOMING
    closing: str = ""
    about: str = ""


class RulesFile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    disable: tuple[str, ...] = ()
    rules: Annotated[tuple[UserRule, ...], Meta(max_length=MOST_RULES)] = ()


class Rulebook(msgspec.Struct, frozen=True):
    rules: tuple[FilterRule, ...] = builtin.RULES
    disabled: tuple[str, ...] = ()


def load(file: Path) -> Rulebook:
    """Load and compile a rules file, and raise if it is broken. It may be missing or empty."""
    if not file.exists():
        return Rulebook()
    require_regular_file(file)
    try:
        return _compiled(msgspec.convert(read_json(file), RulesFile))
    except LorelogError as error:
        raise _invalid(error.message) from error
    except (ValueError, msgspec.ValidationError) as error:
        raise _invalid(f"{file}: {error}.") from error


def in_force(file: Path) -> tuple[FilterRule, ...]:
    """The filter rules that apply now. While the file is broken, those are the built-in ones."""
    try:
        status = file.stat()
    except OSError:
        return builtin.RULES
    return _as_of(file, (status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache(maxsize=1)
def _as_of(file: Path, stamp: object) -> tuple[FilterRule, ...]:
    try:
        return load(file).rules
    except (LorelogError, OSError) as error:
        log.warning("the event filter's rules do not load: %s", explained(error).code)
        return builtin.RULES


def _compiled(written: RulesFile) -> Rulebook:
    names = [rule.name for rule in builtin.RULES]
    own, instructions = [], 0
    for rule in written.rules:
        if rule.name in names:
            raise ValueError(f"there is already a rule `{rule.name}`")
        names.append(rule.name)
        read, size = _reader(rule)
        if (instructions := instructions + size) > MOST_INSTRUCTIONS:
            raise ValueError(
                f"with `{rule.name}` the patterns are too large to run on every prompt."
                " Put `*` or `+` in place of long counts such as `{0,500}`"
            )
        own.append(
            FilterRule(well_formed(rule.name), rule.action, rule.on, read, well_formed(rule.about))
        )
    for name in written.disable:
        if name not in names:
            raise ValueError(f"`disable` names `{name}`, but the rules are {', '.join(names)}")
    rules = (rule for rule in (*own, *builtin.RULES) if rule.name not in written.disable)
    return Rulebook(tuple(rules), written.disable)


def _reader(rule: UserRule) -> tuple[Callable[[str], str | None], int]:
    """Compile a user's rule into a `read` function, and give its size in RE2 instructions."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        pattern = re2.compile(rule.pattern, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise ValueError(f"the pattern of `{rule.name}` is not valid for RE2 ({cause})") from error
    if pattern.match(""):
        raise ValueError(f"the pattern of `{rule.name}` matches an empty text, so it fits any")

    def read(text: str) -> str | None:
        text = well_formed(text)
        opening = pattern.match(text[:CHARACTERS_READ])
        if opening is None or not text.endswith(rule.closing.strip()):
            return None
        return text[opening.end() :].removesuffix(rule.closing.strip())

    return read, pattern.programsize


def _invalid(message: str) -> LorelogError:
    hint = "Mend it, and check it with `lorelog rules check`. Until then the built-in rules apply."
    return LorelogError("invalid_rules", message, hint)
