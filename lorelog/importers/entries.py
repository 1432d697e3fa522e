"""Defines the entries that importers produce, before they are given a project or redacted."""

import re
from collections.abc import Callable, Iterable

import msgspec

LONGEST_TITLE = 200

SENTENCE_END = re.compile(r"(?<=[^\d\s][.!?])(?<!\.\w\.)\s+(?=[^a-z])|(?<=[。！？])")


class ImportPlace(msgspec.Struct, frozen=True, kw_only=True):
    """What a source says about a record's project. The first field that is set decides."""

    everywhere: bool = False
    project: str = ""
    """The ID of a lorelog project."""
    directory: str = ""
    remote: str = ""
    branch: str = ""
    keys: tuple[str, ...] = ()
    """The source's names for the project, for `--map` and `--project`. The first is shown."""
    alike: frozenset["ImportPlace"] = frozenset()
    """Other records' places. Failing all else it goes with them, if they are in one project."""


class ImportEntry(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    """A stable name for the record, made from its ID or position and never from its text."""
    file: str
    line: int = 0
    place: ImportPlace
    kind: str = "lesson"
    """A kind of memory, `prompt`, or `notice` for a prompt that no person typed."""
    in_transcript: bool = False
    """True if the agent's transcript also holds the prompt, which would then be stored twice."""
    title: str = ""
    body: str = ""
    at: int
    agent: str = ""
    session: str = ""
    writes: Callable[[], Iterable[tuple[str, int]]] = tuple
    """Lists the session and the time of each earlier write to it. That can be slow."""
    files: tuple[str, ...] = ()
    private: bool = False
    inferred: bool = True
    known_by_text: bool = False
    """True if the entry has no lasting ID, so changed text is a new memory and no conflict."""
    id: str = ""
    """The ID to give the memory, if lorelog gave it one before."""
    topic: str = ""
    flags: tuple[str, ...] = ()
    is_void: bool = False
    """True for a todo that says there is nothing to do. It is never stored."""
    replaces: tuple["ImportEntry", ...] = ()
    """What version 0.1.0 made of the same record, which this supersedes if it is stored."""

    @property
    def is_capture(self) -> bool:
        return self.kind in ("prompt", "notice")


def headline(text: str) -> str:
    """Make a title for a text from its first sentence, shortened if need be."""
    first = next((line for line in text.splitlines() if any(map(str.isalnum, line))), "")
    first = " ".join(first[: 4 * LONGEST_TITLE].strip().lstrip("#>").split()).removeprefix("- ")
    sentence = SENTENCE_END.split(first, maxsplit=1)[0]
    if len(sentence) <= LONGEST_TITLE:
        return sentence
    return (sentence[:LONGEST_TITLE].rpartition(" ")[0] or sentence[: LONGEST_TITLE - 1]) + "…"
