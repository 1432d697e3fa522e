"""What a distiller is given, and what it gives back."""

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
        """By a person. What a subagent is prompted with, another agent wrote."""
        return isinstance(self.capture, Prompt) and not self.capture.subagent

    @property
    def is_own_words(self) -> bool:
        """Typed, but not as an answer in a dialog, whose options the agent worded."""
        capture = self.capture
        return isinstance(capture, Prompt) and not capture.subagent and capture.via != "answer"


def steps_at(ledger: Ledger, positions: Iterable[int]) -> dict[int, Step]:
    """The captures at these positions, by position. Erased ones are left out."""
    return {
        event.position: Step(event.id, event.header.at, event.body)
        for event in ledger.at([*positions])
        if isinstance(event.body, Capture)
    }


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    """A memory that a distiller proposes. Its text holds no local path, because it may sync."""

    kind: MemoryKind
    title: str
    body: str
    sources: tuple[Step, ...]
    """In order. The last one completed the finding, and gives it its time and place."""
    from_person: bool = False
    """A person's own words make the claim."""
    inferred: bool = True
    """False if the person asked for it to be remembered."""
    everywhere: bool = False
    """The person said that it holds in every project."""
    private: bool = False
    """It corrects a memory that may never go to a team."""
    stated: bool | None = None
    tentative: bool = False
    general: bool = False
    """These three are as in `MemorySaved`."""
    inherited: tuple[bytes, ...] = ()
    """The sources of the memories whose words it may repeat."""
    files: tuple[str, ...] = ()
    """Relative to the project's root."""
