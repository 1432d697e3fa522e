"""Builds the regular expressions and the word lists that the rules use.

A rule's pattern only ever meets one sentence or one line, and both are cut to a fixed length first.
That bound is what keeps the time linear in the size of a capture.
"""

import re
import warnings

_POSIX_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r" \t",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r"\s",
    "upper": "A-Z",
    "word": r"\w",
    "xdigit": "0-9a-fA-F",
}


def pattern(source: str) -> re.Pattern[str]:
    """Compile a verbose pattern that ignores case, in which `~` stands for one space."""
    return re.compile(source.replace("~", "[ ]"), re.VERBOSE | re.IGNORECASE)


def users_pattern(source: str) -> re.Pattern[str]:
    """Compile a user's expression, without Python's warning that `[[` may change its meaning.

    Python would read a POSIX class such as `[[:digit:]]` as other characters, and miss the secret.
    """
    for name, characters in _POSIX_CLASSES.items():
        source = source.replace(f"[:{name}:]", characters)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return re.compile(source)


def vocabulary(words: str) -> frozenset[str]:
    return frozenset(words.split())
