"""Builds the query for a prompt from what the person typed, apart from what they pasted."""

from lorelog.recall.relevance_gate import PromptQuery
from lorelog.recall.search_terms import ends_of, terms_of
from lorelog.shell.error_lines import main_error_line
from lorelog.text.pasted import GAP, own_lines
from lorelog.text.words import FUNCTION_WORDS

_MOST_TYPED_LINES = 4
_LONGEST_QUESTION = 200


def query_of(prompt: str, method: str = "fts") -> PromptQuery:
    """Build a prompt's query. Only the ends of a long prompt are read, which bounds the cost."""
    text = ends_of(prompt)
    lines = [line for line in text.splitlines() if line.strip()]
    if len(lines) <= _MOST_TYPED_LINES:
        return PromptQuery(terms_of(text), text, method)
    # A person types before a paste or after it, and the paste is there for its error.
    own = [*filter(_is_own, lines)]
    ends = [line for line in (lines[0], lines[-1]) if line in own]
    is_mostly_pasted = 2 * len(own) < len(lines)
    typed = [*filter(_is_prose, ends)] or (ends if is_mostly_pasted else [])
    if not typed:
        return PromptQuery(terms_of(text), text, method)
    parts = [*(line[:_LONGEST_QUESTION] for line in typed), main_error_line(text)]
    gist = "\n".join(dict.fromkeys(filter(None, parts)))
    read = lines if text == prompt else own  # A short paste was chosen; a long one is mostly noise.
    return PromptQuery(terms_of("\n".join([gist, *read])), gist, method)


def _is_prose(line: str) -> bool:
    words = line.lower().split()
    return words[-1][-1] == "?" or 4 * sum(word in FUNCTION_WORDS for word in words) >= len(words)


def _is_own(line: str) -> bool:
    """Whether a line looks typed by the person, and not pasted from a log, a trace or a diff."""
    return not line.startswith(("    ", "\t")) and own_lines(line, typed=False) != [GAP]
