"""Writes rules into a project's AGENTS.md or CLAUDE.md, which every agent and teammate gets."""

import difflib
import re
from collections.abc import Iterable
from pathlib import Path

from ledger.errors import LorelogError
from lorelog.fileedit import commit
from lorelog.fileedit.drafts import FileDraft
from lorelog.recall.formatting import flat
from lorelog.text.markdown import blocks

HEADING = "Standing rules"

_NAMES = ("AGENTS.md", "CLAUDE.md")
# Outside code, Claude Code would take a word that starts with @ for a file to include.
_CODE_OR_MENTION = re.compile(r"`[^`]*`|(?<!\S)(@\S*[\w/])")


class RulesFile:
    """A checkout's file of instructions for agents, with the rules that are to be added to it."""

    def __init__(self, root: str) -> None:
        files = [Path(root, name) for name in _NAMES]
        self.path = next(filter(Path.exists, files), files[0])
        if not self.path.resolve().is_relative_to(Path(root).resolve()):
            message = f"{self.path} is a link that leads out of the project."
            raise LorelogError("not_allowed", message, "Add the rule to it by hand.")
        self._draft = FileDraft(self.path.resolve(), new_mode=0o644)

    @property
    def text(self) -> str:
        return self._draft.text

    def diff_for(self, rule: str) -> str:
        before, after = self.text.splitlines(), self._with(rule).splitlines()
        name = self.path.name
        return "\n".join(difflib.unified_diff(before, after, name, name, n=2, lineterm=""))

    def write(self, rules: Iterable[str]) -> None:
        """Add the rules. All else stays byte for byte, and no change made meanwhile is lost."""
        for rule in rules:
            self._draft.text = self._with(rule)
        commit.store_one(self._draft)

    def _with(self, rule: str) -> str:
        text, end = self.text, self._draft.line_end
        words = flat(rule).strip("“”")
        item = "- " + _CODE_OR_MENTION.sub(lambda m: f"`{m[1]}`" if m[1] else m[0], words) + end
        text += end if text and not text.endswith(("\n", "\r")) else ""
        lines, is_in_section, place = text.split("\n"), False, 0
        for block in blocks(text):
            is_in_section = block.text == HEADING if block.kind == "heading" else is_in_section
            place = block.end if is_in_section else place
        if not place:
            return f"{text}{end * bool(text)}## {HEADING}{end}{end}{item}"
        while not lines[place - 1].strip():
            place -= 1
        return "\n".join(lines[:place]) + "\n" + item + "\n".join(lines[place:])
