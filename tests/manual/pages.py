import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def prose_of(page):
    return _BLOCK.sub("", page.read_text("utf-8"))


def blocks_of(page, language):
    return [text for kind, text in _BLOCK.findall(page.read_text("utf-8")) if kind == language]
