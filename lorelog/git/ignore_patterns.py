"""Matches paths against `.gitignore` patterns with RE2, so that no pattern can take long.

As in Git, a pattern is asked about one file or folder, and says nothing of what a folder holds.
`pathspec` is not used: it disagrees with Git on `**/`, on negations and on bracket expressions.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from ledger.errors import LorelogError

_LONGEST = 500
_MOST_MEMORY = 64 << 20

_MEMBER = r"(\[:[a-z]+:\])|\\?(.)(?:-(\\.|[^\]]))?"
_PART = re.compile(
    r"(?P<folders>(?<![^/])\*\*+/)|(?P<everything>(?<![^/])\*\*+$)|(?P<stars>\*+)|(?P<one>\?)"
    r"|\[(?P<negated>[!^]?+)(?P<members>\]?+(?:\[:[a-z]+:\]|\\.|[^\]\\])*+)\]"
    r"|(?P<broken>\[|\\$)|\\?(?P<literal>.)"
)
_WILDCARDS = {"folders": "(?:.*/)?", "everything": ".+", "stars": "[^/]*", "one": "[^/]"}


class Patterns:
    """The compiled lines of one ignore file. A line that is no pattern matches nothing."""

    def __init__(self, lines: Sequence[str]) -> None:
        import re2

        options = re2.Options()
        options.encoding = re2.Options.Encoding.LATIN1  # Git matches bytes.
        options.dot_nl, options.log_errors, options.max_mem = True, False, _MOST_MEMORY
        self._expressions, self.verdicts = re2.Set.FullMatchSet(options), list[bool]()
        for line in lines:
            with suppress(ValueError, re2.error):
                self._expressions.Add(_expression_of(line.removeprefix("!")))
                self.verdicts.append(not line.startswith("!"))
        try:
            self._expressions.Compile()
        except re2.error:
            message = f"{len(lines):,} patterns in one ignore file are too many."
            raise LorelogError("too_large", message, "Shorten that file.") from None

    def verdict(self, path: str, is_folder: bool) -> bool | None:
        """Whether the last pattern to match a path selects it (`!` does not); None if none does."""
        subject = ("d" if is_folder else "f") + path
        matches = self._expressions.Match(subject.encode(errors="surrogateescape"))
        return self.verdicts[max(matches)] if matches else None

    def covers(self, file: str) -> bool:
        """Whether the patterns select a file, or else the nearest matching folder around it."""
        verdict, folder = self.verdict(file, False), file
        while verdict is None and (folder := folder.rpartition("/")[0]):
            verdict = self.verdict(folder, True)
        return bool(verdict)


@lru_cache(maxsize=1_024)
def patterns_of(lines: tuple[str, ...]) -> Patterns:
    return Patterns(lines)


def require_patterns(lines: Sequence[str]) -> None:
    for line in lines:
        if not (line.isprintable() and len(line) < _LONGEST and Patterns([line]).verdicts):
            hint = "Write it as in .gitignore, such as *.md."
            raise LorelogError("invalid_pattern", f"`{line[:80]}` is not a pattern.", hint)


def _expression_of(line: str) -> bytes:
    """A pattern's regular expression, for a path prefixed with `d` (folder) or `f` (file).

    Raises `ValueError` if the line is no pattern.
    """
    glob = line.rstrip(" ")
    if glob != line and (len(glob) - len(glob.rstrip("\\"))) % 2:
        glob += " "
    kind, glob = "d" if glob.endswith("/") else ".", glob.removesuffix("/")
    if not glob:
        raise ValueError(line)
    depth = "" if "/" in glob else _WILDCARDS["folders"]
    parts = _PART.finditer(glob.removeprefix("/").encode().decode("latin-1"))
    return (kind + depth + "".join(map(_translated, parts))).encode()


def _translated(part: re.Match[str]) -> str:
    if part["broken"]:
        raise ValueError(part.string)
    if part["literal"]:
        return _escaped(part["literal"])
    if part["members"]:
        members = (
            named or f"{_escaped(first)}-{_escaped(max(first, last[-1:]))}"
            for named, first, last in re.findall(_MEMBER, part["members"])
        )
        return f"[{'^/' if part['negated'] else ''}{''.join(members)}]"
    return _WILDCARDS[part.lastgroup or ""]


def _escaped(character: str) -> str:
    return f"\\x{ord(character):02x}"
