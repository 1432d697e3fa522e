"""Collects the ignore files that apply to a folder, whether or not it is in a repository."""

import os
import re
from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ledger.errors import LorelogError
from lorelog.git.checkout import common_dir, git_dir_of
from lorelog.git.config import read_config, user_config_folder, usual_files
from lorelog.git.ignore_patterns import Patterns, patterns_of
from lorelog.text import textfile

LARGEST_FILE = 1 << 20
_MAY_NAME_A_FILE = re.compile(r"excludesfile|\[include", re.IGNORECASE)
_ANY_NAME = "\x01"


class IgnoreFile(NamedTuple):
    """The patterns of one ignore file, and where the file stands relative to the walk's root.

    A path from the root becomes one from the file's folder as `before + path[cut:]`.
    """

    before: str
    cut: int
    patterns: Patterns


Rules = tuple[IgnoreFile, ...]
"""The ignore files that apply to a folder, the nearest first."""


def is_ignored(rules: Rules, path: str, is_folder: bool) -> bool:
    for before, cut, patterns in rules:
        if (verdict := patterns.verdict(before + path[cut:], is_folder)) is not None:
            return verdict
    return False


def rules_within(place: str, cut: int, names: Container[str], inherited: Rules) -> Rules:
    """The ignore rules for a folder with these entries. A nested repository inherits none."""
    if ".git" in names:
        inherited = _rules(_files_of_repository(place), cut)
    if ".gitignore" in names:
        inherited = _rules(_gitignore_in(place), cut) + inherited
    return inherited


def rules_above(root: str) -> Rules:
    """The ignore rules that a folder inherits from the repository around it.

    There are none if they ignore the whole folder, since the user chose it all the same.
    """
    folders = [Path(root), *Path(root).parents]
    top = next((n for n, folder in enumerate(folders) if os.path.exists(f"{folder}/.git")), 0)
    if not top:
        return ()
    outermost, path = str(folders[top]), ""
    rules = _rules(_files_of_repository(outermost), 0)
    for folder in reversed(folders[:top]):
        rules = _rules(_gitignore_in(f"{outermost}/{path}"), len(path)) + rules
        if is_ignored(rules, path + folder.name, True):
            return ()
        path += f"{folder.name}/"
    rules = tuple(IgnoreFile(path[cut:], 0, patterns) for _, cut, patterns in rules)
    return () if _ignore_everything(rules, root) else rules


def _ignore_everything(rules: Rules, root: str) -> bool:
    """Whether the rules ignore all that a folder holds, as `vendor/*` does for `vendor`."""
    return is_ignored(rules, _ANY_NAME, False) and all(
        is_ignored(rules, name, os.path.isdir(f"{root}/{name}")) for name in os.listdir(root)
    )


def _gitignore_in(folder: str) -> list[str]:
    return [] if os.path.islink(file := f"{folder}/.gitignore") else [file]


def _files_of_repository(top: str) -> list[str]:
    """The paths of a repository's `info/exclude` and of the user's global ignore file."""
    git_dir = git_dir_of(top) or f"{top}/.git"
    common = common_dir(git_dir)
    config = read_config(top, top, git_dir, common)
    texts = map(_text_of, usual_files(git_dir, common))
    if config is None and any(map(_MAY_NAME_A_FILE.search, texts)):
        message = f"Git could not read the config of {top}, so what it ignores is not known."
        hint = "Install Git, or mend what `git config --list` reports there."
        raise LorelogError("git_failed", message, hint)
    named = config.excludes_file if config else None
    excludes = f"{user_config_folder()}/ignore" if named is None else os.path.expanduser(named)
    return [f"{common}/info/exclude", os.path.join(top, excludes)]


def _rules(files: list[str], cut: int) -> Rules:
    rules = []
    for file in files:
        lines = _text_of(file).split("\n")
        if patterns := tuple(line for line in lines if line and not line.startswith("#")):
            rules.append(IgnoreFile("", cut, patterns_of(patterns)))
    return tuple(rules)


def _text_of(file: str) -> str:
    """The text of an ignore file. A large one is refused, as skipping it would index too much."""
    with suppress(OSError):
        if os.path.isfile(file):
            return textfile.read_text(Path(file), LARGEST_FILE, textfile.decode_leniently)
    return ""
