"""What a prompt asks, apart from what was pasted into it."""

from lorelog.extract.rules.errors import telling_line
from lorelog.extract.rules.pasted import GAP, own_lines
from lorelog.recall.gate import Cue
from lorelog.recall.terms import ends_of, terms_of
from lorelog.recall.words import FUNCTION_WORDS

_MOST_TYPED_LINES = 4
_LONGEST_QUESTION = 200


def cue_of(prompt: str, method: str = "fts") -> Cue:
    """Only the ends of a long prompt are read, so it costs what a short one does."""
    text = ends_of(prompt)
    lines = [line for line in text.splitlines() if line.strip()]
    ends = [lines[0], lines[-1]] if len(lines) > _MOST_TYPED_LINES else []
    if not (typed := [line[:_LONGEST_QUESTION] for line in ends if _is_typed(line)]):
        return Cue(terms_of(text), text, method)
    # A person types before a paste or after it, and the paste is there for its error.
    gist = "\n".join(dict.fromkeys(filter(None, [*typed, telling_line(text)])))
    rest = filter(_is_own, lines)
    return Cue(terms_of("\n".join([gist, *rest])), gist, method)


def _is_typed(line: str) -> bool:
    words = line.lower().split()
    is_prose = 4 * sum(word in FUNCTION_WORDS for word in words) >= len(words)
    return (is_prose or line.rstrip().endswith("?")) and _is_own(line)


def _is_own(line: str) -> bool:
    """False for what looks like a log's, a trace's or a diff's."""
    return not line.startswith(("    ", "\t")) and own_lines(line, typed=False) != [GAP]
