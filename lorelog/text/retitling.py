"""Finds the sentences of a memory's body that a corrected title has made false."""

import re
from typing import NamedTuple

from lorelog.text.similarity import Claim, Relation, Text, keywords, relation, wording

_AFTER_A_SENTENCE = re.compile(
    r"(?<=\n)|(?<=[。！？])|(?<=[.!?] )(?<!^\d\. )(?![a-z])", re.MULTILINE
)
_MOST_REPLACED_WORDS = 2


class Body(NamedTuple):
    text: str
    left_out: tuple[str, ...] = ()


def body_after(old: Claim, title: str, body: str) -> Body:
    """Return a correction's body. If it is unchanged, it loses what only the old title said.

    That is each sentence with a value or a word that the title replaced, or with the whole of a
    claim that the title reversed. A sentence that has the title's new words is up to date.
    """
    change = relation(Text(title), Text(old.title))
    if body.strip() != old.body or change >= Relation.SAME:
        return Body(body)
    before, after = _terms(old.title), _terms(title)
    added = after - before
    replaced = _replaced(old.title, title, change) if added else set()
    is_reversed = bool(before) and (change is Relation.CONTRADICTS or before == after)

    def is_outdated(sentence: str) -> bool:
        terms = _terms(sentence)
        is_up_to_date = bool(added) and added <= terms
        return not is_up_to_date and bool(terms & replaced or (is_reversed and before <= terms))

    kept, left_out = [], []
    for sentence in _AFTER_A_SENTENCE.split(old.body):
        if not is_outdated(sentence):
            kept.append(sentence)
            continue
        left_out.append(sentence.strip())
        if sentence.endswith("\n") and kept and kept[-1].endswith(" "):
            kept[-1] = kept[-1].rstrip() + "\n"
    return Body("".join(kept).strip(), tuple(left_out))


def _replaced(old: str, new: str, change: Relation) -> set[str]:
    """The terms that a title has lost. Plain words count only if the rest is much as it was."""
    lost = _terms(old) - _terms(new)
    if values := {term for term in lost if any(map(str.isdigit, term))}:
        return values
    shared = set(wording(Text(old))) & set(wording(Text(new)))
    is_small_change = len(lost) <= min(len(shared), _MOST_REPLACED_WORDS)
    return lost if is_small_change or change is Relation.CONTRADICTS else set()


def _terms(text: str) -> set[str]:
    """A text's keywords, with a port apart from its address."""
    return {part for keyword in keywords(text) for part in keyword.split(":")}
