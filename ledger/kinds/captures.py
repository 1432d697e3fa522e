"""The events that record what agents did, and how that was captured."""

import msgspec

from ledger.kinds.body import Body, Handling, Number


class Capture(Body, frozen=True, kw_only=True):
    """One record of an agent's transcript, redacted."""

    HANDLING = Handling("session", "device", text=("text", "speaker"), paths=("cwd",))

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
    HANDLING = Handling("session", "device", text=("text", "speaker", "about"), paths=("cwd",))

    via: str = ""
    """Empty at the prompt. Otherwise `queued`, `slash`, `rejection` or `answer`."""
    about: str = ""
    """The agent's question, or the tool call that was refused. These are not the person's words."""


class Reply(Capture, frozen=True, kw_only=True):
    KIND = "capture.reply"


class Notice(Capture, frozen=True, kw_only=True):
    """What the harness wrote in the user's place: a subagent's task, a compaction's summary."""

    KIND = "capture.notice"


class ToolUse(Capture, frozen=True, kw_only=True):
    """A tool call together with its result, which is `text`."""

    KIND = "capture.tool"
    HANDLING = Handling(
        "session", "device", text=("text", "command", "arguments"), paths=("cwd", "changed")
    )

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
    HANDLING = Handling("session", "device", paths=("cwd", "path"))

    agent: str
    session: str
    project: str
    cwd: str
    path: str


class Withheld(Body, frozen=True, kw_only=True):
    """Takes the source key of a record that must never be captured."""

    KIND = "capture.withheld"
    HANDLING = Handling("store", "device", erase="never", restore="carried")


class Delivered(Body, frozen=True, kw_only=True):
    """Records that some events of A2A or AG-UI streams have been dealt with."""

    KIND = "capture.delivered"
    HANDLING = Handling("store", "device", erase="never")

    keys: bytes
    """Eight bytes for each, from its ID or its place."""


class Unfinished(Body, frozen=True, kw_only=True):
    """Pieces of messages that are still being streamed, under a key that lasts until they end."""

    KIND = "capture.unfinished"
    HANDLING = Handling("store", "device")

    conversation: str
    """A hash that identifies the conversation."""
    sealed: bytes


class Imported(Body, frozen=True, kw_only=True):
    """Lists what an import added, in the same commit, so that the import can be undone."""

    KIND = "import.added"
    HANDLING = Handling("store", "device", erase="never")

    run: str
    source: str
    keys: tuple[bytes, ...]
    """The source keys of its events."""


class ImportUndone(Body, frozen=True, kw_only=True):
    """Lists the records that were erased only to undo an import, and so may be imported again."""

    KIND = "import.undone"
    HANDLING = Handling("store", "device", erase="never", restore="carried")

    run: str
    keys: tuple[bytes, ...]


class Paused(Body, frozen=True, kw_only=True):
    KIND = "capture.paused"
    HANDLING = Handling("rule", "device", erase="never", restore="carried")

    project: str = ""
    """Empty for everywhere."""


class Resumed(Body, frozen=True, kw_only=True):
    KIND = "capture.resumed"
    HANDLING = Handling("rule", "device", erase="never", restore="carried")

    project: str = ""


class AgentPaused(Body, frozen=True, kw_only=True):
    KIND = "capture.agent_paused"
    HANDLING = Handling("rule", "device", erase="never", restore="carried")

    agent: str
    session: str = ""
    """Empty for all of the agent's."""


class AgentResumed(Body, frozen=True, kw_only=True):
    KIND = "capture.agent_resumed"
    HANDLING = Handling("rule", "device", erase="never", restore="carried")

    agent: str
    session: str = ""


class Remnant(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What is kept of a capture without its body."""

    position: Number
    at: Number
    kind: str
    speaker: str = ""
    subagent: str = ""
    turn: str = ""


class Pruned(Body, frozen=True, kw_only=True):
    """Lists the captures of a session whose text retention erased in the same commit.

    It is apart from `Erased`, which is kept for ever, because it names a session and is erased with
    it.
    """

    KIND = "capture.pruned"
    HANDLING = Handling("store", "device", erase="never")

    agent: str
    session: str
    project: str
    cwd: str
    """The working directory of the first of the captures."""
    remnants: tuple[Remnant, ...]
    confided: bool = False
    """Whether one of the prompts asked for privacy."""

    def stand_in(self, remnant: Remnant) -> Capture:
        """Rebuild a capture from its remnant, without anything that was said or done."""
        place = {"agent": self.agent, "session": self.session, "project": self.project}
        author = {"speaker": remnant.speaker, "subagent": remnant.subagent, "turn": remnant.turn}
        fields = {**place, **author, "record": "", "cwd": self.cwd}
        return msgspec.convert(fields | {"tool": ""}, CAPTURES.get(remnant.kind, Notice))


CAPTURES = {kind.KIND: kind for kind in (Prompt, Reply, Notice, ToolUse)}
