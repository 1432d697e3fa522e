"""Reads the sessions in Hermes's `state.db`. Its migrations add columns, so some may be absent."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import apsw
import msgspec

from ledger.kinds import Notice, Reply
from lorelog.agents.decoding import TextPart, try_parse
from lorelog.agents.hermes.copies import copies_in
from lorelog.agents.hermes.harness_text import COMPACTION, unwrap
from lorelog.agents.sqlite_storage import (
    MessageRow,
    SessionHeader,
    SqliteStorage,
    columns_of,
    nanoseconds,
)
from lorelog.agents.tool_calls import ToolKinds
from lorelog.agents.transcript import (
    Format,
    Parser,
    ToolFeedback,
    TranscriptContext,
    TranscriptRecord,
)
from lorelog.text import times
from lorelog.text.jsonl import parse

_TOOLS = ToolKinds(shells=("terminal",), editors=("patch", "write_file"))
_INTERACTIVE_SOURCES = frozenset({"acp", "cli", "desktop", "local", "tui"})
"""The sources whose prompts are the user's. A chat gateway's or a schedule's may be anyone's."""
_STRUCTURED = "\0json:"
_NO_ANSWER = ("The user did not provide", "The user cancelled", "[")


class HermesFunction(msgspec.Struct, gc=False):
    name: str = ""
    arguments: str = "{}"


class HermesToolCall(msgspec.Struct, gc=False):
    id: str = ""
    function: HermesFunction = msgspec.field(default_factory=HermesFunction)


class HermesResult(msgspec.Struct, gc=False):
    output: str | None = None
    exit_code: int | None = None
    error: object = None


class Clarified(msgspec.Struct, gc=False):
    question: str
    user_response: str


class HermesLine(msgspec.Struct, gc=False):
    header: SessionHeader | None = None
    id: int | str = ""
    role: str = ""
    content: str = ""
    calls: str = ""
    call_id: str = ""
    at: float | None = None


_LINE = msgspec.json.Decoder(HermesLine)
_CALLS = msgspec.json.Decoder(list[HermesToolCall])
_PARTS = msgspec.json.Decoder(list[TextPart | str] | TextPart)


class HermesTables(SqliteStorage):
    owner = "Hermes"

    def headers(self, file: apsw.Connection, session: str | None) -> list[SessionHeader]:
        """Return session headers. A session without a directory gets Hermes's own folder."""
        rows = file.execute(
            f"""{_sessions(file)}
                SELECT id, coalesce(cwd, (SELECT cwd FROM known WHERE id = this.parent), ''),
                       coalesce(branch, ''), source, coalesce(created_source, source),
                       iif(is_delegated, parent, ''),
                       (SELECT max(timestamp) FROM messages WHERE session_id = this.id)
                FROM known AS this WHERE {"id = ?" if session else "? IS NULL"}""",
            (session or None,),
        )
        home, ours = os.path.dirname(file.filename), _INTERACTIVE_SOURCES.issuperset
        return [
            SessionHeader(id, cwd or home, nanoseconds(at), 0, parent or "", branch, ours(sources))
            for id, cwd, branch, *sources, parent, at in rows
        ]

    def children(self, file: apsw.Connection, session: str) -> list[str]:
        query = f"{_sessions(file)} SELECT id FROM known WHERE parent = ? AND is_delegated"
        return [id for (id,) in file.execute(query, (session,))]

    def outline(self, file: apsw.Connection, session: str) -> list[MessageRow]:
        """List a session's messages, with the compacted ones, but no undone ones and no copies."""
        kept = " OR ".join({"active", "compacted"} & columns_of(file, "messages")) or "1"
        rows = file.execute(
            f"""SELECT id, ifnull(octet_length(content), 0) + ifnull(octet_length(tool_calls), 0)
                FROM messages WHERE session_id = ? AND ({kept}) ORDER BY id""",
            (session,),
        )
        copies = copies_in(file, session)
        return [MessageRow("messages", id, size) for id, size in rows if id not in copies]

    def message(self, file: apsw.Connection, entry: MessageRow) -> bytes:
        at, *texts = file.execute(
            """SELECT timestamp + 0.0, CAST(role AS BLOB), CAST(content AS BLOB),
                      CAST(tool_calls AS BLOB), CAST(tool_call_id AS BLOB)
               FROM messages WHERE id = ?""",
            (entry.id,),
        ).get
        role, content, calls, call_id = ((text or b"").decode(errors="replace") for text in texts)
        return msgspec.json.encode(HermesLine(None, entry.id, role, content, calls, call_id, at))


def _sessions(file: apsw.Connection) -> str:
    """Return a WITH clause for `known`: the sessions, alike in every version of the table.

    An editor's session has its directory in `model_config`, which marks branches and subagents.
    """
    present = columns_of(file, "sessions")
    cwd, branch, created, config = (
        name if name in present else "NULL"
        for name in ("cwd", "git_branch", "created_source", "model_config")
    )
    config = f"iif(json_valid({config}), {config}, NULL)"
    return f"""WITH known AS NOT MATERIALIZED (
        SELECT id, source, {created} AS created_source, parent_session_id AS parent,
               coalesce({cwd}, CAST({config} ->> 'cwd' AS TEXT)) AS cwd, {branch} AS branch,
               {config} ->> '_delegate_from' IS NOT NULL
               OR {config} ->> '_branched_from' IS NULL AND EXISTS (
                   SELECT 1 FROM sessions AS parent WHERE parent.id = sessions.parent_session_id
                   AND parent.end_reason IS NOT 'compression'
                   AND (parent.ended_at IS NULL OR parent.ended_at > sessions.started_at)
               ) AS is_delegated
        FROM sessions)"""


class HermesParser(Parser):
    def __init__(self, context: TranscriptContext, memo: bytes) -> None:
        super().__init__(context, memo)
        self._attended = not memo

    @property
    def memo(self) -> bytes:
        return b"" if self._attended else b"unattended"

    def feed(self, line: bytes | None) -> Sequence[TranscriptRecord]:
        entry = parse(_LINE, line)
        if header := entry.header:
            self.context = header.context
            self._attended = header.attended and not header.parent
            return ()
        id = str(entry.id)
        at = times.parse(entry.at) if entry.at else None
        text = _text(entry)
        key = f"{self.context.session}/{id}"
        if entry.role == "user" and self._attended:
            return self.abandon_calls() + self.user_records(unwrap(text), id, key, at)
        if entry.role == "user":
            return self.abandon_calls() + self.message_records(Notice, id, key, at, text)
        if entry.role == "tool":
            uses = self.close_call(entry.call_id, *_outcome(text))
            if self._attended and uses and uses[0].call and uses[0].call.tool == "clarify":
                return uses + self.feedback_records(uses[0], _answers(text), at)
            return uses
        if entry.role != "assistant":
            return ()
        kind = Notice if text.startswith(COMPACTION) else Reply
        records = self.message_records(kind, id, key, at, text)
        for number, used in enumerate(parse(_CALLS, entry.calls.encode() or b"[]")):
            call = _TOOLS.call(used.function.name, used.function.arguments.encode())
            records += self.open_call(used.id, f"{key}/{number}", at, call)
        return records


def _text(entry: HermesLine) -> str:
    if not entry.content.startswith(_STRUCTURED):
        return entry.content.strip()
    content = parse(_PARTS, entry.content.removeprefix(_STRUCTURED).encode())
    parts = content if isinstance(content, list) else [content]
    return "\n".join([part if isinstance(part, str) else part.text for part in parts]).strip()


def _answers(output: str) -> list[ToolFeedback]:
    """Return the user's answer to `clarify`, unless it is Hermes's text for no answer."""
    told = try_parse(Clarified, output.encode())
    if told is None or told.user_response.startswith(_NO_ANSWER):
        return []
    return [ToolFeedback(told.user_response, "answer", told.question)]


def _outcome(text: str) -> tuple[str, bool | None]:
    if (result := try_parse(HermesResult, text.encode())) is None:
        return text, None
    return result.output or text, bool(result.exit_code or result.error)


def _history(environment: Mapping[str, str]) -> list[Path]:
    home = Path(environment.get("HERMES_HOME") or Path.home() / ".hermes")
    return [home / "state.db", *sorted(home.glob("profiles/*/state.db"))]


FORMAT = Format(
    parser=HermesParser,
    storage=HermesTables(),
    unwrap=lambda message, cwd: unwrap(message),
    is_summary=lambda notice: notice.startswith(COMPACTION),
    history=_history,
    resume=("hermes", "--resume"),
)
