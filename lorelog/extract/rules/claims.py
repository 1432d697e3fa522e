"""Turns a sentence into a finding that can be read alone."""

from collections.abc import Sequence

import msgspec

from ledger.kinds import MemoryKind, Prompt
from lorelog.extract.findings import Finding, Step
from lorelog.shell.local_paths import without_local_paths
from lorelog.text.prose import unquoted
from lorelog.text.sentences import as_sentence, clipped

LONGEST_TITLE = 200
LONGEST_BODY = 1200


class RuleClaim(msgspec.Struct, frozen=True):
    """What a rule read in a sentence, before it is given its sources."""

    kind: MemoryKind
    text: str
    detail: str = ""
    """Further text, which goes in the memory's body and not in its title."""
    everywhere: bool = False


def title_of(text: str) -> str:
    """Make a title of a text: all of it, or else whole sentences, or else the words that fit."""
    if len(text) > LONGEST_TITLE + 1:
        end = unquoted(text[: LONGEST_TITLE + 2]).rfind(". ")
        if end >= LONGEST_TITLE // 2 and not text[:end].endswith(("e.g", "i.e", " vs")):
            text = text[:end]
    return clipped(text if text.endswith((" .", "..")) else text.removesuffix("."), LONGEST_TITLE)


def finding_of(claim: RuleClaim, sources: Sequence[Step], *, inferred: bool = True) -> Finding:
    capture = sources[-1].capture
    typed = isinstance(capture, Prompt)
    text = without_local_paths(as_sentence(claim.text), capture, typed=typed)
    detail = without_local_paths(claim.detail, capture, typed=typed)
    return Finding(
        kind=claim.kind,
        title=title_of(text),
        body=clipped(f"{text} {detail}", LONGEST_BODY),
        sources=tuple(sources),
        from_person=typed,
        inferred=inferred,
        everywhere=claim.everywhere,
    )
