"""Defines the input and the output of extraction: a session's steps, and findings."""

from collections.abc import Iterable

import msgspec

from ledger.kinds import Capture, MemoryKind, Prompt
from ledger.store import Ledger


class Step(msgspec.Struct, frozen=True, gc=False):
    """One capture of a session."""

    id: bytes
    at: int
    capture: Capture

    @property
    def is_typed(self) -> bool:
        """Whether this is a person's prompt. A subagent's prompt is written by another agent."""
        return isinstance(self.capture, Prompt) and not self.capture.subagent

    @property
    def is_own_words(self) -> bool:
        """Whether a person worded this prompt. In a dialog's answer, the agent worded it."""
        capture = self.capture
        return isinstance(capture, Prompt) and not capture.subagent and capture.via != "answer"


def steps_at(ledger: Ledger, positions: Iterable[int]) -> dict[int, Step]:
    """The captures at these positions, by position. Erased ones are left out."""
    return {
        event.position: Step(event.id, event.header.at, event.body)
        for event in ledger.at([*positions])
        if isinstance(event.body, Capture)
    }


def load_steps(ledger: Ledger, positions: Iterable[int]) -> list[Step]:
    """The captures at these positions, for a caller that has no further use for the positions."""
    return list(steps_at(ledger, positions).values())


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    """A memory that a distiller proposes. Its text holds no local path, because it may sync."""

    kind: MemoryKind
    title: str
    body: str
    sources: tuple[Step, ...]
    """The steps behind the finding, in order. The last one gives it its time and place."""
    from_person: bool = False
    """A person's own words make the claim."""
    inferred: bool = True
    """False if the person asked for it to be remembered."""
    everywhere: bool = False
    """The person said that it holds in every project."""
    private: bool = False
    """The finding corrects a memory that may never go to a team."""
    stated: bool | None = None
    tentative: bool = False
    general: bool = False
    """`stated`, `tentative` and `general` mean what they do in `MemorySaved`."""
    inherited: tuple[bytes, ...] = ()
    """The sources of the memories whose words it may repeat."""
    files: tuple[str, ...] = ()
    """The files that the finding is about, relative to the project's root."""
