"""Puts one table into a TOML file, or takes it out, and leaves every other line as it is.

tomlkit writes the table. It does not edit the whole file, because it counts the comments under
a table as part of it: they would be parted from the next table, or be removed with ours.
"""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import tomlkit
from tomlkit.exceptions import TOMLKitError

from lorelog.fileedit.drafts import FileDraft, has_stray_bytes

Table = dict[str, Any]
T = TypeVar("T")

DEEPEST = 100

# The parser takes quadratic time over such a key.
_ENDLESS_KEY = re.compile(rf"^[ \t[]*+(?:[\w-]++\.){{{DEEPEST + 1}}}", re.MULTILINE)
_TOKEN = re.compile(
    r'"""(?:\\.|[^"\\]|"(?!""))*+"{3,5}|"(?:\\.|[^"\\])*+"'
    r"|'''.*?'{3,5}|'[^']*'|#[^\n]*|[][{}\n]|\Z",
    re.DOTALL,
)


class Statement(NamedTuple):
    text: str
    keys: tuple[str, ...]
    """The full name of a header or an assignment; empty for a comment or a blank line."""

    @property
    def is_header(self) -> bool:
        return self.text.lstrip().startswith("[")


def parse(draft: FileDraft) -> Table:
    try:
        if _ENDLESS_KEY.search(draft.text):
            raise RecursionError
        return _shallow(_loads(draft.text))
    except RecursionError:
        raise draft.refusal(f"is nested more than {DEEPEST} levels deep", None) from None
    except ValueError as error:
        cause, _, position = str(error).partition(" (at ")
        number = re.match(r"line (\d+)", position)
        line = int(number[1]) if number else draft.line_at(len(draft.text.rstrip()))
        if "\xa0" in draft.text.split("\n")[min(line - 1, draft.text.count("\n"))]:
            cause += " (the line has a no-break space)"
        raise draft.refusal(f"is not valid TOML: {cause[0].lower()}{cause[1:]}", line) from None


def get_table(draft: FileDraft, *keys: str) -> Table:
    """The table at these keys, or an empty one if there is none. Another value is refused."""
    table = parse(draft)
    for depth, key in enumerate(keys, 1):
        table = table.get(key, {})
        if not isinstance(table, dict):
            cause = f"has an unexpected shape: {'.'.join(keys[:depth])} should be a table"
            raise draft.refusal(cause, _line_of(draft.text, keys[:depth]))
    return table


def put_table(draft: FileDraft, section: str, name: str, table: Table | None) -> None:
    """Make `[section.name]` hold `table`: where it stands, or at the end. None removes it."""
    expected = parse(draft)
    expected.setdefault(section, {}).pop(name, None)
    expected[section] |= {} if table is None else {name: table}
    unfinished = bool(draft.text) and not draft.text.endswith("\n")
    statements = list(_statements(draft.text + draft.line_end * unfinished))
    inline = any(each.keys == (section,) and not each.is_header for each in statements)
    new = _render(section, name, table, draft, inline=inline)
    if inline:
        text = "".join(_replace_inline(each, section, name, new) for each in statements)
    else:
        text = _replace(statements, (section, name), new, draft.line_end)
    draft.text = re.sub(r"\r?\n\Z", "", text) if unfinished else text
    if {section: {}} | parse(draft) != expected:
        raise draft.refusal(f"lays out {section} in a way that lorelog cannot edit safely", None)


def _loads(text: str) -> Table:
    """Parse TOML. tomllib is faster and has clearer errors; tomlkit also reads Codex's TOML 1.1."""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        with suppress(TOMLKitError):
            return tomlkit.parse(text).unwrap()
        raise


def _shallow(value: T, depth: int = 0) -> T:
    """Return a value unless it is nested too deeply to compare, as dotted keys can make it."""
    if depth > DEEPEST:
        raise RecursionError
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            _shallow(part, depth + 1)
    return value


def _render(section: str, name: str, table: Table | None, draft: FileDraft, *, inline: bool) -> str:
    """A table as TOML text. Escapes keep a file in a legacy encoding unmixed."""
    if table is None:
        return ""
    if inline:
        braces = tomlkit.inline_table()
        braces.update(table)
        text = f"{name} = {braces.as_string()}"
    else:
        text = tomlkit.dumps({section: {name: table}}).replace("\n", draft.line_end)
    if has_stray_bytes(draft.text):
        return re.sub(r"[^\x00-\x7f]", lambda letter: f"\\U{ord(letter[0]):08x}", text)
    return text


def _replace(statements: list[Statement], keys: tuple[str, str], new: str, line_end: str) -> str:
    """The file's text with one table replaced, together with the blank line above its header."""
    kept: list[str] = []
    position = None
    for statement in statements:
        if statement.keys[:2] != keys:
            kept.append(statement.text)
        elif statement.is_header:
            if kept and not kept[-1].strip():
                kept.pop()
            position = len(kept) if position is None else position
    position = len(kept) if position is None else position
    if new:
        kept.insert(position, line_end + new if position else new)
    return "".join(kept)


def _replace_inline(statement: Statement, section: str, name: str, new: str) -> str:
    """A statement with our table put first in `section = { … }`, which no header can extend."""
    if statement.keys != (section,):
        return statement.text
    head, _, rest = statement.text.partition("{")
    document: Any = tomlkit.parse(statement.text)
    if name in document[section]:
        ours = f"{name} = {document[section][name].as_string()}"
        del document[section][name]
        if rest.startswith(ours):
            rest = rest.removeprefix(ours).removeprefix(", ")
        else:
            rest = tomlkit.dumps(document).partition("{")[2]
    comma = ", " if new and document[section] else ""
    return f"{head}{{{new}{comma}{rest}"


def _statements(text: str) -> Iterator[Statement]:
    """Split valid TOML into statements, at each line end outside all quotes and brackets."""
    header: tuple[str, ...] = ()
    start = depth = 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if depth or token[0] not in ("\n", "") or token.end() == start:
            continue
        written, start = text[start : token.end()], token.end()
        first = written.lstrip()[:1]
        if first == "[":
            header = keys = _keys(_loads(written))
        else:
            keys = () if first in ("", "#") else header + _assigned_keys(written)
        yield Statement(written, keys)


def _assigned_keys(assignment: str) -> tuple[str, ...]:
    name = re.match(r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|[^="'])*""", assignment)
    return _keys(_loads(f"{name[0]} = 0")) if name else ()


def _keys(parsed: object) -> tuple[str, ...]:
    if not isinstance(parsed, dict) or not parsed:
        return ()
    [(key, inner)] = parsed.items()
    return (key, *_keys(inner))


def _line_of(text: str, keys: tuple[str, ...]) -> int | None:
    line = 1
    for statement in _statements(text):
        if statement.keys[: len(keys)] == keys:
            return line
        line += statement.text.count("\n")
    return None
