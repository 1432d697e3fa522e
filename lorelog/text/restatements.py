"""Tells whether a document, such as AGENTS.md, already states a note."""

import re
from collections.abc import Iterable
from functools import lru_cache

from lorelog.text.similarity import Relation, Text, keywords, relation

_MOST_MISSING_WORDS = 2
_UNREAD = re.compile(r"(?s)<!--.*?-->")
_MARKUP = re.compile(r"(?m)^[ \t>]*(?:[-*+]|\d+[.)])[ \t]+|\*\*|\]\([^()\s]*\)|\[")
_WRAPPED = re.compile(r"\n[ \t]*(?=[a-z`(])")
_BETWEEN_STATEMENTS = re.compile(r"(?<=[.!。])\s+| [—–-] ")


def is_stated_in(documents: Iterable[str], note: str) -> bool:
    """Whether a line or a sentence says what the note says, in nearly the same words."""
    wanted, claim = keywords(note), Text(note.strip("“”"))
    return any(
        relation(claim, Text(statement)) >= Relation.SAME
        for document in documents
        for words, statement in _statements(document)
        if len(wanted - words) <= min(_MOST_MISSING_WORDS, len(wanted) // 2)
    )


@lru_cache(maxsize=32)
def _statements(document: str) -> list[tuple[frozenset[str], str]]:
    lines = _MARKUP.sub("", _WRAPPED.sub(" ", _UNREAD.sub("", document))).split("\n")
    parts = {part for line in lines for part in (line, *_BETWEEN_STATEMENTS.split(line))}
    return [(words, part) for part in parts if (words := keywords(part))]
