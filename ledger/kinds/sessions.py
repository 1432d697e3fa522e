"""The events that record what was made of a session, or said about it."""

from ledger.kinds.body import Body, Handling, Number, Revision
from ledger.kinds.projects import ProjectCard


class Distilled(Body, frozen=True, kw_only=True):
    """A session's captures up to a ledger position have been distilled."""

    KIND = "extract.distilled"
    HANDLING = Handling("session", "device")

    agent: str
    session: str
    project: str
    provider: str
    through: Number
    summarised: bool = False
    summary: str = ""
    """The ID of the session's summary, if this pass wrote one."""
    requests: Number = 0
    sent_bytes: Number = 0
    memories: Number = 0
    left_out: tuple[tuple[str, Number], ...] = ()
    """What the event filter kept back, by rule. These four are noted only for a model."""
    after: int | None = None
    """Where it began, if not where earlier passes ended. What it passed over still waits."""


class SessionImported(Body, frozen=True, kw_only=True):
    """Marks a session's earlier captures as history, which no model gets without agreement."""

    KIND = "capture.imported"
    HANDLING = Handling("session", "device")

    agent: str
    session: str
    project: str


class SessionServed(Body, frozen=True, kw_only=True):
    """Names a party whose model answered in the session. A session may have several."""

    KIND = "capture.served"
    HANDLING = Handling("session", "device")

    agent: str
    session: str
    project: str
    party: str = ""
    """Codex's name for its provider, or what `lorelog.agents.model_vendors` gives."""


class ExtractionAgreed(Body, frozen=True, kw_only=True):
    """The user agreed that a session's captures, up to a ledger position, go to a provider."""

    KIND = "extract.agreed"
    HANDLING = Handling("session", "device")

    agent: str
    session: str
    project: str
    through: Number
    destination: str
    again: bool = False
    """From the session's start, whatever was distilled before."""


class RecallJudged(Body, frozen=True, kw_only=True):
    """Which memories, by their IDs, a model thought worth giving with a recorded prompt."""

    KIND = "recall.judged"
    HANDLING = Handling("session", "device")

    agent: str
    session: str
    project: str
    record: str
    judge: str
    helpful: tuple[str, ...] = ()
    unhelpful: tuple[str, ...] = ()


class SessionAnnotated(Body, frozen=True, kw_only=True):
    """Sets or removes a hint, or a tag if `name` is `tag`. The last in the ledger holds."""

    KIND = "session.annotated"
    HANDLING = Handling("session", "device", text=("value",))

    agent: str
    session: str
    project: str
    name: str
    value: str = ""
    removed: bool = False


class SessionHanded(Body, frozen=True, kw_only=True):
    """An account of one session, for another to get with its next prompt."""

    KIND = "session.handed"
    HANDLING = Handling("session", "device", text=("text",))

    agent: str
    session: str
    projects: tuple[str, ...]
    """Those that it worked in."""
    text: str
    to_project: str
    to_session: str = ""
    """Empty for the next session that begins in `to_project`."""


class SessionCard(Body, frozen=True, kw_only=True):
    """A session as it may leave the device: without turns or paths. The highest revision holds."""

    KIND = "session.card"
    HANDLING = Handling(
        "session", "personal", text=("title", "labels", "derived"), paths=("project",)
    )

    agent: str
    session: str
    project: ProjectCard
    device: str
    revision: Revision
    started: Number
    ended: Number
    prompts: Number = 0
    captures: Number = 0
    title: str = ""
    labels: tuple[tuple[str, str], ...] = ()
    """Hints and tags, each a name and a value."""
    derived: tuple[tuple[str, str], ...] = ()


class SessionCarded(Body, frozen=True, kw_only=True):
    """Records that a session's card was made, so none is made again if another device erases it."""

    KIND = "session.carded"
    HANDLING = Handling("session", "device")

    agent: str
    session: str
    project: str
