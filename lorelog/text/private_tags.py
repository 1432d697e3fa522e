"""Removes what a person or an agent has put between `<private>` tags."""

import re

PLACEHOLDER = "[private]"

# A tag that stands alone in backticks is being talked about.
_TAG = re.compile(r"(?:<|&lt;)(/?)private\s*(?:>|&gt;)(?!(?<=`<private>)`)", re.IGNORECASE)


def without_private(text: str, *, to_the_end: bool = True) -> str:
    """Replace each private passage with a placeholder, and keep the count of lines.

    A passage that is never closed runs to the end of the text, or stays if not `to_the_end`.
    """
    parts, kept_from, opened_at, depth = [], 0, 0, 0
    for tag in _TAG.finditer(text) if "<" in text or "&lt;" in text else ():
        if not tag[1]:
            opened_at, depth = opened_at if depth else tag.start(), depth + 1
        elif depth and not (depth := depth - 1):
            hidden = text[opened_at : tag.end()]
            parts += [text[kept_from:opened_at], PLACEHOLDER, "\n" * hidden.count("\n")]
            kept_from = tag.end()
    rest = text[kept_from:opened_at] + PLACEHOLDER if depth and to_the_end else text[kept_from:]
    return "".join(parts) + rest
