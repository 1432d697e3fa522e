"""What Git ignores, read from its own files. No Git process is started."""

import os
import re
from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lorelog.git.checkout import common_dir, git_dir_of
from lorelog.git.ignore_patterns import Patterns, patterns_of
from lorelog.text import textfile

LARGEST_FILE = 1 << 20
_SETTING = re.compile(r'^[ \t]*excludesfile[ \t]*=[ \t]*"?([^"\n#;]*)', re.I | re.M)
_ANY_NAME = "\x01"


class IgnoreFile(NamedTuple):
    """A path from the base's root becomes one from this file's folder: `before + path[cut:]`."""

    before: str
    cut: int
    patterns: Patterns


Rules = tuple[IgnoreFile, ...]
"""The nearest first."""


def is_ignored(rules: Rules, path: str, is_folder: bool) -> bool:
    for before, cut, patterns in rules:
        if (verdict := patterns.verdict(before + path[cut:], is_folder)) is not None:
            return verdict
    return False


def rules_within(place: str, cut: int, names: Container[str], inherited: Rules) -> Rules:
    """Those for a folder with these entries. A repository owes nothing to one around it."""
    if ".git" in names:
        inherited = _rules(_files_of_repository(place), cut)
    if ".gitignore" in names:
        inherited = _rules(_file_in(place), cut) + inherited
    return inherited


def rules_above(root: str) -> Rules:
    """Those of the repository around the root. If they ignore it, it was chosen anyway."""
    folders = [Path(root), *Path(root).parents]
    top = next((n for n, folder in enumerate(folders) if os.path.exists(f"{folder}/.git")), 0)
    if not top:
        return ()
    outermost, path = str(folders[top]), ""
    rules = _rules(_files_of_repository(outermost), 0)
    for folder in reversed(folders[:top]):
        rules = _rules(_file_in(f"{outermost}/{path}"), len(path)) + rules
        if is_ignored(rules, path + folder.name, True):
            return ()
        path += f"{folder.name}/"
    rules = tuple(IgnoreFile(path[cut:], 0, patterns) for _, cut, patterns in rules)
    return () if _leave_nothing(rules, root) else rules


def _leave_nothing(rules: Rules, root: str) -> bool:
    """As `vendor/*` does of the folder `vendor`."""
    return is_ignored(rules, _ANY_NAME, False) and all(
        is_ignored(rules, name, os.path.isdir(f"{root}/{name}")) for name in os.listdir(root)
    )


def _file_in(folder: str) -> list[str]:
    return [] if os.path.islink(file := f"{folder}/.gitignore") else [file]


def _files_of_repository(top: str) -> list[str]:
    """Its own, and the user's for every repository."""
    common = common_dir(git_dir_of(top) or f"{top}/.git")
    config = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    settings = (f"{config}/git/config", os.path.expanduser("~/.gitconfig"), f"{common}/config")
    named = [f"{config}/git/ignore", *_SETTING.findall("\n".join(map(_text_of, settings)))]
    return [f"{common}/info/exclude", os.path.join(top, os.path.expanduser(named[-1].strip()))]


def _rules(files: list[str], cut: int) -> Rules:
    rules = []
    for file in files:
        lines = _text_of(file).split("\n")
        if patterns := tuple(line for line in lines if line and not line.startswith("#")):
            rules.append(IgnoreFile("", cut, patterns_of(patterns)))
    return tuple(rules)


def _text_of(file: str) -> str:
    """One that is too large is refused: to pass it over would index what Git ignores."""
    with suppress(OSError):
        if os.path.isfile(file):
            return textfile.read_text(Path(file), LARGEST_FILE)
    return ""
