"""Builds the regular expressions and the word lists that the rules use.

A rule's pattern only ever meets one sentence or one line, and both are cut to a fixed length first.
That bound is what keeps the time linear in the size of a capture.
"""

import re
import warnings


def pattern(source: str) -> re.Pattern[str]:
    """Compile a verbose pattern that ignores case, in which `~` stands for one space."""
    return re.compile(source.replace("~", "[ ]"), re.VERBOSE | re.IGNORECASE)


def users_pattern(source: str) -> re.Pattern[str]:
    """Compile a user's expression, without Python's warning that `[[` may change its meaning."""
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return re.compile(source)


def vocabulary(words: str) -> frozenset[str]:
    return frozenset(words.split())
