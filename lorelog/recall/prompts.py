"""What a prompt asks, apart from what was pasted into it."""

from lorelog.extract.rules.errors import shows_failure, telling_line
from lorelog.recall.gate import Cue
from lorelog.recall.terms import ends_of, terms_of
from lorelog.recall.words import FUNCTION_WORDS

_MOST_TYPED_LINES = 4
_LONGEST_QUESTION = 200


def cue_of(prompt: str, method: str = "fts") -> Cue:
    """Only the ends of a long prompt are read, so it costs what a short one does."""
    text = ends_of(prompt)
    lines = [line for line in map(str.strip, text.splitlines()) if line]
    if len(lines) <= _MOST_TYPED_LINES:
        return Cue(terms_of(text), text, method)
    # A person types before a paste or after it, and the paste is there for its error.
    typed = [lines[0][:_LONGEST_QUESTION], lines[-1][-_LONGEST_QUESTION:]]
    error = [telling_line(text)] if shows_failure(text) else []
    gist = "\n".join(dict.fromkeys([*filter(_is_prose, typed), *error]))
    if not _is_prose(typed[0]) and not _is_prose(typed[1]):
        return Cue(terms_of(text), text, method)
    return Cue(terms_of(f"{gist}\n{text}"), gist, method)


def _is_prose(line: str) -> bool:
    words = line.lower().split()
    return line.endswith("?") or 4 * sum(word in FUNCTION_WORDS for word in words) >= len(words)
