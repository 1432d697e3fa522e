"""Reads what an agent tells its model by itself: files such as AGENTS.md, and its own memory."""

import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lorelog.agents.decoding import try_read_text
from lorelog.agents.homes import home_of
from lorelog.git.checkout import Checkout

_MOST_BYTES = 32 << 10
"""Codex reads no more than this. A longer file may be cut, so none of it is relied on."""
_CLAUDE_MEMORY_LINES = 200
_CODEX_MEMORY_CHARACTERS = 8_000
_IMPORT = re.compile(r"(?m)^@(\S+\.md)[ \t]*$")
_NAMES = {
    "claude": [["CLAUDE.md"], [".claude/CLAUDE.md"], ["CLAUDE.local.md"]],
    "codex": [["AGENTS.override.md", "AGENTS.md"]],
    "pi": [["AGENTS.md", "CLAUDE.md"]],
    "opencode": [["AGENTS.md", "CLAUDE.md"]],
    "gemini": [["GEMINI.md"]],
    "copilot": [["AGENTS.md"], [".github/copilot-instructions.md"]],
    "cursor": [["AGENTS.md"]],
    "qwen": [["QWEN.md"], ["AGENTS.md"]],
    "cline": [["AGENTS.md"]],
}
"""The files that each agent reads in a project. Of those in one list, it reads the first found."""


def texts_given_to(agent: str, checkout: Checkout) -> list[str]:
    """The texts that the agent is sure to give its model when a session starts in a checkout."""
    choices = ([Path(checkout.root, name) for name in names] for names in _NAMES.get(agent, ()))
    files = [file for each in choices for file in [*filter(os.path.isfile, each)][:1]]
    if agent == "claude":
        texts = _for_claude(files, checkout)
    else:
        texts = _for_codex(files) if agent == "codex" else map(_text_of, files)
    return [*filter(None, texts)]


def _for_claude(files: list[Path], checkout: Checkout) -> Iterator[str]:
    home = home_of("claude", os.environ)
    for file in (*files, home / "CLAUDE.md"):
        yield (text := _text_of(file))
        yield from (_text_of(file.parent / name) for name in _IMPORT.findall(text)[:10])
    settings = (home / "settings.json", *Path(checkout.root, ".claude").glob("settings*.json"))
    if not any('"autoMemory' in _text_of(file) for file in settings):  # It may be off, or moved.
        folder = re.sub(r"[^A-Za-z0-9]", "-", checkout.main)
        index = _text_of(home / "projects" / folder / "memory/MEMORY.md")
        yield "\n".join(index.split("\n")[:_CLAUDE_MEMORY_LINES])


def _for_codex(files: list[Path]) -> Iterator[str]:
    home = home_of("codex", os.environ)
    yield from map(_text_of, (*files, home / "AGENTS.md"))
    if summary := _text_of(home / "memories/memory_summary.md"):
        with suppress(tomllib.TOMLDecodeError):
            match tomllib.loads(_text_of(home / "config.toml")):
                case {"features": {"memories": True}}:
                    yield summary[:_CODEX_MEMORY_CHARACTERS]


def _text_of(file: Path) -> str:
    return try_read_text(file, _MOST_BYTES)
