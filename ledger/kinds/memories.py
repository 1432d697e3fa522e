"""The events that save memories and change them."""

from typing import Literal, get_args

import msgspec

from ledger.kinds.body import Body, Handling, Revision
from ledger.kinds.projects import ProjectCard

MemoryKind = Literal["summary", "decision", "lesson", "attempt", "todo", "preference"]
MEMORY_KINDS: tuple[MemoryKind, ...] = get_args(MemoryKind)
Flag = Literal["pinned", "done", "archived", "promoted"]
Verb = Literal["fold", "close", "archive", "merge", "promote", "discard"]
Verdict = Literal["useful", "irrelevant", "wrong"]


class FileSketch(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True, gc=False):
    """A file's fingerprint, as big-endian CRC-32s of token triples. If empty, the file existed."""

    path: str
    parts: tuple[bytes, ...] = ()
    """A sample of the file, and of each passage that the memory names. Most of each must remain."""
    lines: bytes = b""
    """The first lines of those passages. All of this must remain."""


class MemorySaved(Body, frozen=True, kw_only=True):
    KIND = "memory.saved"
    HANDLING = Handling("memory", "team", text=("title", "body"))

    id: str
    kind: str
    title: str
    body: str = ""
    project: ProjectCard | None = None
    """None for a global memory."""
    supersedes: tuple[str, ...] = ()
    origin: str = "person"
    """`person`, `agent`, `import`, or the provider that distilled it."""
    inferred: bool = False
    """Nobody asked for it to be remembered."""
    private: bool = False
    """Its owner asked that it never go to a team."""
    sources: tuple[bytes, ...] = ()
    """The IDs of the events that it cites."""
    source_id: str = ""
    agent: str = ""
    session: str = ""
    subdirectory: str = ""
    branch: str = ""
    commit: str = ""
    files: tuple[str, ...] = ()
    written_for: tuple[bytes, ...] = ()
    """The pools that got a copy as it was saved. If an admin erases that copy, this goes too."""
    sketches: tuple[FileSketch, ...] = ()
    stated: bool | None = None
    """Whether the person gave it as a rule. None means yes if `origin` is `person` or `rules`."""
    tentative: bool = False
    """It rests on one weak sign, until a `MemorySeen` of another session confirms it."""
    general: bool = False
    """It bears on most work in the project, and not on one part of the code."""


class MemorySeen(Body, frozen=True, kw_only=True):
    """Records that a session showed a memory again or, with no session, its owner confirmed it."""

    KIND = "memory.seen"
    HANDLING = Handling("memory", "personal")

    memory: str
    agent: str = ""
    session: str = ""
    sources: tuple[bytes, ...] = ()
    """The IDs of the events that it cites."""


class MemoryRetracted(Body, frozen=True, kw_only=True):
    KIND = "memory.retracted"
    HANDLING = Handling("memory", "team", restore="carried", text=("reason",))

    memory: str
    reason: str = ""
    cleanup: str = ""
    """The ID of the `rules cleanup` that wrote it, by which that is undone."""
    sources: tuple[bytes, ...] = ()
    """The IDs of the events that it cites, if extraction wrote it."""


class MemoryRestored(Body, frozen=True, kw_only=True):
    KIND = "memory.restored"
    HANDLING = Handling("memory", "team", restore="carried")

    memory: str
    retractions: tuple[bytes, ...]
    """The events that it cancels. A retraction that it does not name still stands."""


class MemoryMarked(Body, frozen=True, kw_only=True):
    KIND = "memory.marked"
    HANDLING = Handling("memory", "team", restore="carried")

    memory: str
    flag: Flag
    value: bool
    revision: Revision


class Tidying(msgspec.Struct, frozen=True, array_like=True, gc=False):
    verb: Verb
    memories: tuple[str, ...]
    result: str = ""
    """The memory that a fold kept, or that a merge made."""


class Consolidated(Body, frozen=True, kw_only=True):
    """Lists the changes that a consolidation run made in the same commit, so they can be undone."""

    KIND = "memory.consolidated"
    HANDLING = Handling("store", "device")

    run: str
    by: str
    changes: tuple[Tidying, ...] = ()
    reviewed: tuple[str, ...] = ()
    """Memories that a model or an agent has seen, and need not see again."""


class ConsolidationUndone(Body, frozen=True, kw_only=True):
    KIND = "memory.consolidation_undone"
    HANDLING = Handling("store", "device")

    run: str


class MemoryRated(Body, frozen=True, kw_only=True):
    """A rating of a memory. Only the ratings of the memory's highest revision count."""

    KIND = "memory.rated"
    HANDLING = Handling("memory", "personal", restore="carried")

    memory: str
    verdict: Verdict | None
    """None opens a revision, which clears the ratings before it."""
    revision: Revision


class MemoryFiled(Body, frozen=True, kw_only=True):
    """Files a memory, and its later corrections, under a topic of the wiki."""

    KIND = "memory.filed"
    HANDLING = Handling("memory", "personal", text=("topic",))

    memory: str
    topic: str
    """Empty for the inbox."""
    revision: Revision


class MemoryOffered(Body, frozen=True, kw_only=True):
    """A memory waits for its owner's approval before it goes to a pool."""

    KIND = "memory.offered"
    HANDLING = Handling("pool", "personal", restore="carried")

    memory: str
    pool: bytes
    decided: bool = False
    """Ends the wait, whichever way."""


AboutAMemory = (
    MemoryRetracted | MemoryRestored | MemoryMarked | MemoryRated | MemoryFiled | MemorySeen
)
"""The events that follow a memory: they stay where it stays, and are erased with it."""
