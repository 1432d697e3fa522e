"""Matches the patterns of rules against paths and remotes."""

import glob
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import chain, islice

from projections.projects import ProjectRule

_MOST_MATCHES = 1_000


def covers(rule: ProjectRule, name: str) -> bool:
    """Whether a rule's pattern names this path or remote, or a folder above it.

    A restriction ignores case, as many disks do. A permission does not.
    """
    pattern = _trimmed(rule.pattern)
    if rule.mode != "normal":
        pattern, name = folded(pattern), folded(name)
    return is_within(name, pattern) or any(fnmatchcase(name, p) for p in (pattern, f"{pattern}/*"))


def deciding(rules: Sequence[ProjectRule], names: Iterable[str]) -> Iterator[ProjectRule]:
    """Yield the rule that decides for each name that has one, which is the longest."""
    for name in names:
        if matching := [rule for rule in rules if covers(rule, name)]:
            yield max(matching, key=lambda rule: (len(rule.pattern), rule.mode != "normal"))


def folders_named(pattern: str) -> list[str]:
    """The existing folders that a path pattern names, in any letter case."""
    any_case = re.sub(r"\[[^]]*\]|[A-Za-z]", _either_case, pattern := _trimmed(pattern))
    found = {pattern, *islice(glob.iglob(any_case), _MOST_MATCHES)}
    return sorted(filter(os.path.isdir, found))


def through_links(rules: Sequence[ProjectRule], path: str) -> Iterator[str]:
    """Yield the names that a real path has through links, down to two levels in a rule's folder."""
    for rule in rules:
        if rule.subject == "path" and rule.mode != "normal":
            pattern = _trimmed(rule.pattern)
            first = pattern if glob.has_magic(pattern) else f"{pattern}/*"
            entries = chain(glob.iglob(first), glob.iglob(f"{first}/*"))
            for link in filter(os.path.islink, islice(entries, _MOST_MATCHES)):
                if is_within(path, target := os.path.realpath(link)):
                    yield link + path.removeprefix(target)


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _trimmed(pattern: str) -> str:
    return pattern.removesuffix("/**").rstrip("/")


def _either_case(letter: re.Match[str]) -> str:
    return f"[{letter[0].lower()}{letter[0].upper()}]" if len(letter[0]) == 1 else letter[0]
