"""The kinds of event and their bodies. This is a stored format.

A reader ignores fields that it does not know, so a field with a default may be added. A changed
meaning needs a new kind.
"""

from typing import Annotated, ClassVar, Literal, get_args

import msgspec

MemoryKind = Literal["summary", "decision", "lesson", "attempt", "todo", "preference"]
MEMORY_KINDS: tuple[MemoryKind, ...] = get_args(MemoryKind)

Mode = Literal["off", "local", "normal"]
Subject = Literal["project", "path", "remote"]
Revision = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
Flag = Literal["pinned", "done", "archived", "promoted"]
Verb = Literal["fold", "close", "archive", "merge", "promote", "discard"]
Verdict = Literal["useful", "irrelevant", "wrong"]


class Body(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True, gc=False):
    KIND: ClassVar[str]
    DEVICE_ONLY: ClassVar[bool] = False
    """The body may hold raw captures or local paths, so it cannot be signed for a pool."""
    FOR_TEAMS: ClassVar[bool] = False
    """It may be signed for a team's pool. A teammate's event of any other kind is not read."""


class Capture(Body, frozen=True, kw_only=True):
    """One record of an agent's transcript, redacted."""

    DEVICE_ONLY = True

    agent: str
    session: str
    record: str
    """The transcript's own ID for it, or its place there."""
    project: str
    cwd: str
    subdirectory: str = ""
    """`cwd` within the project's root."""
    branch: str = ""
    commit: str = ""
    turn: str = ""
    subagent: str = ""
    speaker: str = ""
    text: str = ""


class Prompt(Capture, frozen=True, kw_only=True):
    """What a person typed. No other capture can instruct."""

    KIND = "capture.prompt"


class Reply(Capture, frozen=True, kw_only=True):
    KIND = "capture.reply"


class Notice(Capture, frozen=True, kw_only=True):
    """What the harness wrote in the user's place: a subagent's task, a compaction's summary."""

    KIND = "capture.notice"


class ToolUse(Capture, frozen=True, kw_only=True):
    """A tool call together with its result, which is `text`."""

    KIND = "capture.tool"

    tool: str
    command: str = ""
    """The command line, if the tool is a shell."""
    arguments: str = ""
    """The input of any other tool, as JSON."""
    changed: tuple[str, ...] = ()
    """The files that it wrote."""
    failed: bool | None = None
    """None if the transcript does not tell, or the call was refused or interrupted."""


class Followed(Body, frozen=True, kw_only=True):
    """Where a session's transcript is, so that it is found again without the read cursors."""

    KIND = "capture.followed"
    DEVICE_ONLY = True

    agent: str
    session: str
    project: str
    cwd: str
    path: str


class Withheld(Body, frozen=True, kw_only=True):
    """Takes the source key of a record that must never be captured."""

    KIND = "capture.withheld"
    DEVICE_ONLY = True


class Delivered(Body, frozen=True, kw_only=True):
    """These events of A2A or AG-UI streams have been dealt with."""

    KIND = "capture.delivered"
    DEVICE_ONLY = True

    keys: bytes
    """Eight bytes for each, from its ID or its place."""


class Unfinished(Body, frozen=True, kw_only=True):
    """Pieces of messages that are still being streamed, under a key that lasts until they end."""

    KIND = "capture.unfinished"
    DEVICE_ONLY = True

    conversation: str
    """A hash."""
    sealed: bytes


class Imported(Body, frozen=True, kw_only=True):
    """Committed with what an import added, so that it can be undone."""

    KIND = "import.added"
    DEVICE_ONLY = True

    run: str
    source: str
    keys: tuple[bytes, ...]
    """The source keys of its events."""


class ImportUndone(Body, frozen=True, kw_only=True):
    """The records of these source keys were erased only to undo an import, and may come again."""

    KIND = "import.undone"
    DEVICE_ONLY = True

    run: str
    keys: tuple[bytes, ...]


class Paused(Body, frozen=True, kw_only=True):
    KIND = "capture.paused"
    DEVICE_ONLY = True

    project: str = ""
    """Empty for everywhere."""


class Resumed(Body, frozen=True, kw_only=True):
    KIND = "capture.resumed"
    DEVICE_ONLY = True

    project: str = ""


class AgentPaused(Body, frozen=True, kw_only=True):
    KIND = "capture.agent_paused"
    DEVICE_ONLY = True

    agent: str
    session: str = ""
    """Empty for all of the agent's."""


class AgentResumed(Body, frozen=True, kw_only=True):
    KIND = "capture.agent_resumed"
    DEVICE_ONLY = True

    agent: str
    session: str = ""


class Distilled(Body, frozen=True, kw_only=True):
    """A session's captures up to a ledger position have been distilled."""

    KIND = "extract.distilled"
    DEVICE_ONLY = True

    agent: str
    session: str
    project: str
    provider: str
    through: int
    summarised: bool = False
    summary: str = ""
    """The ID of the session's summary, if this pass wrote one."""
    requests: int = 0
    sent_bytes: int = 0
    memories: int = 0
    left_out: tuple[tuple[str, int], ...] = ()
    """What the event filter kept back, by rule. These four are noted only for a model."""


class SessionImported(Body, frozen=True, kw_only=True):
    """The session's captures before this are history, which no model gets without agreement."""

    KIND = "capture.imported"
    DEVICE_ONLY = True

    agent: str
    session: str
    project: str


class ExtractionAgreed(Body, frozen=True, kw_only=True):
    """The user agreed that a session's captures, up to a ledger position, go to a provider."""

    KIND = "extract.agreed"
    DEVICE_ONLY = True

    agent: str
    session: str
    project: str
    through: int
    destination: str
    again: bool = False
    """From the session's start, whatever was distilled before."""


class RecallJudged(Body, frozen=True, kw_only=True):
    """Which memories, by their IDs, a model thought worth giving with a recorded prompt."""

    KIND = "recall.judged"
    DEVICE_ONLY = True

    agent: str
    session: str
    project: str
    record: str
    judge: str
    helpful: tuple[str, ...] = ()
    unhelpful: tuple[str, ...] = ()


class ProvidersForbidden(Body, frozen=True, kw_only=True):
    """All the kinds of provider that get nothing of a project. The highest revision holds."""

    KIND = "project.forbade"

    project: str
    kinds: tuple[str, ...] = ()
    revision: Revision


class ProjectCard(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A project as it may leave the device: without a path."""

    id: str
    name: str
    remote: str = ""


class ProjectLocated(Body, frozen=True, kw_only=True):
    KIND = "project.located"
    DEVICE_ONLY = True

    project: ProjectCard
    path: str
    fingerprint: str = ""
    """Recognises the folder after a rename."""
    linked: bool = False
    """The user chose this, so it outranks the folder's remote."""


class ProjectAliased(Body, frozen=True, kw_only=True):
    """The card's remote also names this project."""

    KIND = "project.aliased"

    project: ProjectCard


class ProjectNamed(Body, frozen=True, kw_only=True):
    """An import met a project whose folder it could not tell."""

    KIND = "project.named"
    DEVICE_ONLY = True

    project: ProjectCard


class ProjectMerged(Body, frozen=True, kw_only=True):
    """A project is part of another, or no longer is."""

    KIND = "project.merged"

    project: str
    into: str
    merged: bool
    revision: Revision


class ProjectRuled(Body, frozen=True, kw_only=True):
    KIND = "project.ruled"

    subject: Subject
    pattern: str
    mode: Mode | None
    """None removes the rule."""
    revision: Revision
    """One more than the highest that its writer had seen for this rule. No clock is trusted."""


class ProjectRelated(Body, frozen=True, kw_only=True):
    """Two projects recall from each other, or no longer do."""

    KIND = "project.related"

    project: str
    other: str
    related: bool
    revision: Revision


class FileSketch(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True, gc=False):
    """What a file held, as big-endian CRC-32s of runs of three tokens. Alone, that it was there."""

    path: str
    parts: tuple[bytes, ...] = ()
    """A sample of the file, and of each passage that the memory names. Most of each must remain."""
    lines: bytes = b""
    """The first lines of those passages. All of this must remain."""


class MemorySaved(Body, frozen=True, kw_only=True):
    KIND = "memory.saved"
    FOR_TEAMS = True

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


class MemoryRetracted(Body, frozen=True, kw_only=True):
    KIND = "memory.retracted"
    FOR_TEAMS = True

    memory: str
    reason: str = ""
    cleanup: str = ""
    """The ID of the `rules cleanup` that wrote it, by which that is undone."""


class MemoryRestored(Body, frozen=True, kw_only=True):
    KIND = "memory.restored"
    FOR_TEAMS = True

    memory: str
    retractions: tuple[bytes, ...]
    """The events that it cancels. A retraction that it does not name still stands."""


class MemoryMarked(Body, frozen=True, kw_only=True):
    KIND = "memory.marked"
    FOR_TEAMS = True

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
    """Committed with some of a run's changes, so that they can be undone."""

    KIND = "memory.consolidated"
    DEVICE_ONLY = True

    run: str
    by: str
    changes: tuple[Tidying, ...] = ()
    reviewed: tuple[str, ...] = ()
    """Memories that a model or an agent has seen, and need not see again."""


class ConsolidationUndone(Body, frozen=True, kw_only=True):
    KIND = "memory.consolidation_undone"
    DEVICE_ONLY = True

    run: str


class MemoryRated(Body, frozen=True, kw_only=True):
    """Only the ratings of a memory's highest revision count."""

    KIND = "memory.rated"

    memory: str
    verdict: Verdict | None
    """None opens a revision, which clears the ratings before it."""
    revision: Revision


class MemoryFiled(Body, frozen=True, kw_only=True):
    """The wiki's page for a memory and for its corrections."""

    KIND = "memory.filed"

    memory: str
    topic: str
    """Empty for the inbox."""
    revision: Revision


class MemoryOffered(Body, frozen=True, kw_only=True):
    """A memory waits for its owner's approval before it goes to a pool."""

    KIND = "memory.offered"

    memory: str
    pool: bytes
    decided: bool = False
    """Ends the wait, whichever way."""


class DeviceNamed(Body, frozen=True, kw_only=True):
    KIND = "device.named"

    device: bytes
    name: str


class PoolMoved(Body, frozen=True, kw_only=True):
    """Sends a pool's other devices to its new relay. The last in the chain counts."""

    KIND = "pool.moved"
    FOR_TEAMS = True

    relay: str
    pin: bytes | None = None
    device: bytes = b""
    """The one that chose it."""


class PoolJoined(Body, frozen=True, kw_only=True):
    """Tells a person's other devices, and their recovery, of a team. The highest revision holds."""

    KIND = "pool.joined"

    pool: bytes
    relay: str
    pin: bytes | None = None
    since: int = 0
    """The chain's seq when `relay` was chosen. Only later word of a move is followed."""
    member_name: str = ""
    left: bool = False
    revision: Revision


class PoolBound(Body, frozen=True, kw_only=True):
    """A project's future memories of these kinds go to a pool. Without kinds, none do."""

    KIND = "pool.bound"

    project: str
    pool: bytes
    kinds: tuple[str, ...] = ()
    review: bool = False
    revision: Revision


class PoolNamed(Body, frozen=True, kw_only=True):
    KIND = "pool.named"
    FOR_TEAMS = True

    name: str


class MemberNamed(Body, frozen=True, kw_only=True):
    """The name of whoever carries it or, from an admin, of whoever uses an invite."""

    KIND = "member.named"
    FOR_TEAMS = True

    name: str
    invite: bytes = b""


class Carriage(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Where an event stands in a team's chain, and who put it there."""

    event: bytes
    seq: int
    member: bytes
    seat: bytes
    device: bytes
    admin: bool
    """Whether the member was an admin at that seq."""


class Carried(Body, frozen=True, kw_only=True):
    """Committed with a stretch of a team's chain, so that projections need only events."""

    KIND = "pool.carried"
    DEVICE_ONLY = True

    events: tuple[Carriage, ...]


class ErasureNoticed(Body, frozen=True, kw_only=True):
    """Something was erased elsewhere, and these devices may have recorded it too."""

    KIND = "erasure.noticed"

    devices: tuple[bytes, ...]
    sender: bytes = b""
    """The device that erased a text."""
    memories: tuple[str, ...] = ()
    """Or, the memories of ours that an admin erased from a pool, as far as they are known."""
    check: bytes = b""
    """A salt and one byte of the text's hash: enough to tell it from most others, and no more."""


class NoticesHeeded(Body, frozen=True, kw_only=True):
    KIND = "erasure.heeded"
    DEVICE_ONLY = True

    notices: tuple[bytes, ...]


class ValueBanned(Body, frozen=True, kw_only=True):
    """Recognises an erased text, for redaction, without holding it."""

    KIND = "redaction.banned"

    salt: bytes
    word: bytes
    """A hash of its longest word."""
    word_length: int
    word_start: int
    whole: bytes
    length: int


class KnowledgeDefined(Body, frozen=True, kw_only=True):
    """A knowledge base. The latest with one ID holds."""

    KIND = "knowledge.defined"
    DEVICE_ONLY = True

    id: str
    project: str
    """Empty for every project."""
    name: str
    root: str
    description: str = ""
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    max_file_bytes: int


class KnowledgeRemoved(Body, frozen=True, kw_only=True):
    KIND = "knowledge.removed"
    DEVICE_ONLY = True

    id: str


class LinesWithheld(Body, frozen=True, kw_only=True):
    """Lines of users' files that held an erased text, each by its length and a short hash."""

    KIND = "knowledge.withheld"
    DEVICE_ONLY = True

    salt: bytes
    lines: tuple[tuple[int, bytes], ...]


class Erased(Body, frozen=True, kw_only=True):
    """Committed together with the clearing of these events' bodies."""

    KIND = "ledger.erased"
    DEVICE_ONLY = True

    ids: tuple[bytes, ...]


BODIES: dict[str, type[Body]] = {
    body.KIND: body
    for body in (
        *(Prompt, Reply, Notice, ToolUse, Followed, Withheld, Paused, Resumed, Distilled),
        *(AgentPaused, AgentResumed),
        *(SessionImported, ExtractionAgreed, ProvidersForbidden, RecallJudged),
        *(Consolidated, ConsolidationUndone, KnowledgeDefined, KnowledgeRemoved, LinesWithheld),
        *(ProjectLocated, ProjectAliased, ProjectRuled, ProjectRelated),
        *(MemorySaved, MemoryRetracted, MemoryRestored, MemoryMarked, MemoryRated, MemoryOffered),
        *(Delivered, Unfinished, Imported, ImportUndone, ProjectNamed, ProjectMerged, MemoryFiled),
        *(DeviceNamed, MemberNamed, PoolNamed, PoolJoined, PoolBound, PoolMoved, Carried),
        *(Erased, ErasureNoticed, NoticesHeeded, ValueBanned),
    )
}
