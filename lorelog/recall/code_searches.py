"""Parses what a tool call will search the code for. Nothing is run, and nothing read from disk."""

import posixpath
import re
import shlex
from collections.abc import Iterator

import msgspec

from lorelog.text.patterns import vocabulary

LONGEST_COMMAND = 2_000

_PROGRAMS = frozenset(("rg", "grep", "egrep", "fgrep"))
_OPERATORS = "|&;()<>\n"
_LETTERS_WITH_VALUES = {"rg": "ABCEMTdefgjmrt", "grep": "ABCDdefm"}
_OPTIONS_WITH_VALUES = vocabulary("""
    after-context before-context binary-files context context-separator devices directories
    encoding engine exclude exclude-dir exclude-from file glob iglob ignore-file include label
    max-columns max-count max-depth max-filesize pre pre-glob regexp replace sort sortr threads
    type type-add type-not
""")
_NO_PATTERN_GIVEN = frozenset(("f", "file", "files", "type-list", "help", "version"))
_INVERTED = frozenset(("v", "invert-match"))
_REDIRECT = re.compile(r"(?<=\s)\d?>&\d|(?<=\s)[\d&]?>>?\s*/dev/null")
_EXPANSION = re.compile(r"\$[\w{(]|`")
_SINGLE_QUOTED = re.compile(r"""("(?:[^"\\]|\\.)*")|'[^']*'""")
_REGEX_SYNTAX = re.compile(
    r"\\[pP]\{\w+\}|\\[A-Za-z]|\[(?:\[:\w+:\]|[^\]]){0,40}\]|\{\d*+,?\d*\}|\(\?[a-z:=!<]{1,4}|\.[*+?]"
)


class CodeSearch(msgspec.Struct, frozen=True):
    text: str
    """The literal parts of the search patterns."""
    paths: tuple[str, ...] = ()
    """The files and folders to search, as the agent wrote them."""


def search_by_tool(tool: str, pattern: str, path: str) -> CodeSearch | None:
    if tool not in ("Grep", "Glob") or not pattern:
        return None
    # A glob's folders say where to look, and its ending what kind of file.
    text = _literals(pattern) if tool == "Grep" else _names(posixpath.basename(pattern))
    return CodeSearch(text, (path,) if path else ())


def search_in(command: str) -> CodeSearch | None:
    """Combine a shell line's `rg`, `grep` and `git grep` calls that read files into one search."""
    if len(command) > LONGEST_COMMAND or not ("rg" in command or "grep" in command):
        return None
    if "<<" in command or _EXPANSION.search(_SINGLE_QUOTED.sub(r"\1", command)):
        return None  # What it would search for is not known until it runs.
    folder, patterns, paths = "", list[str](), list[str]()
    for words in _first_stages(command):
        if words[0] == "cd" and len(words) == 2:
            folder = posixpath.join(folder, words[1])
        elif found := _operands(words[1:] if words[:2] == ["git", "grep"] else words):
            patterns += found[0]
            paths += [posixpath.join(folder, path) for path in found[1] or [""]]
    text = " ".join(map(_literals, patterns))
    return CodeSearch(text, tuple(filter(None, paths))) if patterns else None


def _first_stages(command: str) -> Iterator[list[str]]:
    """Yield the words of each pipeline's first command. A later `grep` only filters output."""
    line = _REDIRECT.sub("", command.replace("\\\n", " "))
    lexer = shlex.shlex(line, posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = [*lexer, ";"]
    except ValueError:
        return
    words, is_first = list[str](), True
    for token in tokens:
        if not token or token.strip(_OPERATORS):
            words.append(token)
            continue
        if words and is_first:
            yield words
        words, is_first = [], token.strip() not in ("|", "|&", ">", ">>", "<")


def _operands(words: list[str]) -> tuple[list[str], list[str]] | None:
    """Return the patterns and paths of a search command, or None for any other command."""
    if (program := posixpath.basename(words[0])) not in _PROGRAMS:
        return None
    letters = _LETTERS_WITH_VALUES["rg" if program == "rg" else "grep"]
    patterns, operands, rest = list[str](), list[str](), iter(words[1:])
    for word in rest:
        if word == "--":
            operands += rest
        elif word.startswith("-") and len(word) > 1:
            options = dict(_options(word, letters, rest))
            if not options.keys().isdisjoint(_NO_PATTERN_GIVEN | _INVERTED):
                return None
            patterns += [options[name] for name in ("e", "regexp") if name in options]
        else:
            operands.append(word)
    return (patterns, operands) if patterns else (operands[:1], operands[1:])


def _options(word: str, letters: str, rest: Iterator[str]) -> Iterator[tuple[str, str]]:
    if word.startswith("--"):
        name, equals, value = word[2:].partition("=")
        yield name, next(rest, "") if name in _OPTIONS_WITH_VALUES and not equals else value
        return
    for end, letter in enumerate(word[1:], start=2):
        if letter in letters:
            yield letter, word[end:] or next(rest, "")
            return
        yield letter, ""


def _literals(pattern: str) -> str:
    pattern = _REGEX_SYNTAX.sub(" ", pattern)
    return re.sub(r"\\([./-])|[\\|()^$*+?]", lambda found: found[1] or " ", pattern)


def _names(glob: str) -> str:
    return re.sub(r"[*?]\.[\w{},]+$|[*?{},]|\[.{0,40}?\]", " ", glob)
