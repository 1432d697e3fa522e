"""What every importer gives: memories and prompts in one shape, not yet placed or redacted."""

import re

import msgspec

LONGEST_TITLE = 200

_SENTENCE_END = re.compile(r"(?<=[^\d\s][.!?])(?<!\.\w\.)\s+(?=[^a-z])|(?<=[。！？])")


class ImportPlace(msgspec.Struct, frozen=True, kw_only=True):
    """What a source tells of a record's project. The first of these that is set decides."""

    everywhere: bool = False
    project: str = ""
    """The ID of one of ours."""
    directory: str = ""
    remote: str = ""
    keys: tuple[str, ...] = ()
    """The source's own names for it, for `--map` and `--project`. The first is the one shown."""


class ImportEntry(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    """The same whenever this record is read, and made from its ID or place, never its text."""
    file: str
    line: int = 0
    place: ImportPlace
    kind: str = "lesson"
    """A kind of memory, `prompt`, or `notice` for a prompt that no person typed."""
    in_transcript: bool = False
    """The prompt would be stored twice once its agent's own record of it is read."""
    title: str = ""
    body: str = ""
    at: int
    agent: str = ""
    session: str = ""
    files: tuple[str, ...] = ()
    private: bool = False
    inferred: bool = True
    known_by_text: bool = False
    """It has no lasting ID or place, so other text is another memory and no conflict."""
    id: str = ""
    """The ID to give its memory, if it had one of ours."""
    topic: str = ""
    flags: tuple[str, ...] = ()

    @property
    def is_capture(self) -> bool:
        return self.kind in ("prompt", "notice")


def headline(text: str) -> str:
    """A title for text that has none: its first sentence, within a line."""
    first = next((line for line in text.splitlines() if any(map(str.isalnum, line))), "")
    first = " ".join(first[: 4 * LONGEST_TITLE].strip().lstrip("#>").split()).removeprefix("- ")
    sentence = _SENTENCE_END.split(first, maxsplit=1)[0]
    if len(sentence) <= LONGEST_TITLE:
        return sentence
    return (sentence[:LONGEST_TITLE].rpartition(" ")[0] or sentence[: LONGEST_TITLE - 1]) + "…"
