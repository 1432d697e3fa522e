"""Reads Claude Code's transcripts, from version 1.0 on."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from ledger.kinds import Capture, Notice, Prompt, Reply
from lorelog import times
from lorelog.agents.storage import Storage
from lorelog.agents.toolbox import Toolbox
from lorelog.agents.transcript import Call, Format, Parser, Record
from lorelog.jsonl import Unreadable, parse

_BOOKKEEPING = (
    "agent-", "ai-title", "api-request", "atis-", "attachment", "call-", "cost-", "custom-title",
    "file-history", "last-prompt", "mode", "permission-", "pr-link", "progress",
    "queue-operation", "summary", "system", "tag", "tools-used", "worktree-",
)  # fmt: skip
_TOOLS = Toolbox(shells=("Bash",), editors=("Edit", "MultiEdit", "Write", "NotebookEdit"))

_WRAPPED = re.compile(
    r"<(system-reminder|ide_opened_file|ide_selection|ide_diagnostics)>.*?(?:</\1>|\Z)", re.DOTALL
)
_ECHOES = (
    "<command-", "<local-command-", "<bash-", "<user-memory-input>", "<user-prompt-submit-hook",
    "[Request interrupted by user", "Caveat: The messages below were generated",
)  # fmt: skip
_SUMMARY = "This session is being continued from a previous conversation"
_NOTICES = (
    "<task-notification", "<teammate-message", "<agent-message", "Stop hook feedback:", _SUMMARY,
)  # fmt: skip
_NEVER_RAN = (
    "The user doesn't want to", "Permission to use", "Permission for this", "<tool_use_error>",
    "[Request interrupted", "This command requires approval",
)  # fmt: skip


class Text(msgspec.Struct, gc=False):
    text: str = ""


class Block(msgspec.Struct, gc=False):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: msgspec.Raw = msgspec.Raw(b"{}")
    tool_use_id: str = ""
    content: str | list[Text] | Text | None = None
    is_error: bool | None = None


class Message(msgspec.Struct, gc=False):
    content: str | list[Block] | None = None
    model: str | None = None


class Origin(msgspec.Struct, gc=False):
    kind: str = "human"


class Attachment(msgspec.Struct, rename="camel", gc=False):
    type: str = ""
    prompt: str | list[Block] | None = None
    command_mode: str = ""
    origin: Origin | None = None
    is_meta: bool | None = None


class Typed(msgspec.Struct, gc=False):
    type: str = ""


class Line(msgspec.Struct, rename="camel", gc=False):
    type: str = ""
    uuid: str = ""
    timestamp: str | None = None
    session_id: str | None = None
    cwd: str | None = None
    git_branch: str | None = None
    prompt_id: str | None = None
    prompt_source: str | None = None
    origin: Origin | None = None
    agent_id: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    message: Message | None = None
    attachment: Attachment | None = None


_LINE = msgspec.json.Decoder(Line)
_TYPED = msgspec.json.Decoder(Typed)


class ClaudeParser(Parser):
    def feed(self, line: bytes | None) -> Sequence[Record]:
        try:
            entry = parse(_LINE, line)
        except Unreadable:
            if parse(_TYPED, line).type.startswith(_BOOKKEEPING):
                return ()
            raise
        if entry.type == "attachment":
            return self._queued_prompt(entry)
        if entry.type not in ("user", "assistant"):
            if entry.type.startswith(_BOOKKEEPING):
                return ()
            raise Unreadable("a kind of record that this version does not know")
        if entry.message is None or not entry.uuid:
            raise Unreadable("a message without its content or uuid")
        self._follow(entry)
        if entry.type == "user":
            return self._from_user(entry, _blocks(entry.message.content))
        if entry.is_api_error_message or entry.message.model == "<synthetic>":
            return ()
        return self._from_assistant(entry, _blocks(entry.message.content))

    def _follow(self, entry: Line) -> None:
        was = self.context
        session, cwd = entry.session_id or was.session, entry.cwd or was.cwd
        branch = was.branch if entry.git_branch is None else entry.git_branch
        turn = entry.prompt_id or was.turn
        subagent = (entry.agent_id or "sidechain") if entry.is_sidechain else ""
        now = (session, cwd, branch, turn, subagent)
        if now != (was.session, was.cwd, was.branch, was.turn, was.subagent) or not was.start:
            self.note(session=session, cwd=cwd, branch=branch, turn=turn, subagent=subagent)
            self.note(start=was.start or cwd)

    def _from_assistant(self, entry: Line, blocks: list[Block]) -> list[Record]:
        records = self._said(Reply, entry, _text(blocks))
        for number, block in enumerate(blocks):
            if block.type == "tool_use":
                # A fork copies a line with its uuid, so keys leave the session out.
                key, call = f"{entry.uuid}/{number}", _TOOLS.call(block.name, bytes(block.input))
                records += self.open_call(block.id, key, _at(entry), call)
        return records

    def _from_user(self, entry: Line, blocks: list[Block]) -> list[Record]:
        results = [block for block in blocks if block.type == "tool_result"]
        if results:
            return [record for block in results for record in self._result(entry, block)]
        text = _unwrapped(_text(blocks))
        if not text or entry.is_meta or text.startswith(_ECHOES):
            return []
        by_harness = (
            entry.is_sidechain
            or entry.is_compact_summary
            or entry.prompt_source == "system"
            or (entry.origin and entry.origin.kind != "human")
            or text.startswith(_NOTICES)
        )
        if by_harness:
            return self._said(Notice, entry, text)
        return self.abandon_calls() + self._said(Prompt, entry, text)

    def _result(self, entry: Line, block: Block) -> list[Record]:
        content = block.content or ""
        parts = content if isinstance(content, list) else [content]
        output = _unwrapped("\n".join(p if isinstance(p, str) else p.text for p in parts))
        failed = None if block.is_error and output.startswith(_NEVER_RAN) else bool(block.is_error)
        id = block.tool_use_id
        if id not in self.open_calls:  # The call's own line was lost.
            self.open_call(id, f"{entry.uuid}/{id}", _at(entry), Call("unknown"))
        return self.close_call(id, output, failed)

    def _queued_prompt(self, entry: Line) -> list[Record]:
        """What a person types while the agent is working arrives as an attachment."""
        queued = entry.attachment
        if not queued or queued.type != "queued_command" or queued.command_mode != "prompt":
            return []
        if (
            queued.is_meta
            or entry.is_sidechain
            or (queued.origin and queued.origin.kind != "human")
        ):
            return []
        self._follow(entry)
        return self._said(Prompt, entry, typed_part(_text(_blocks(queued.prompt))))

    def _said(self, kind: type[Capture], entry: Line, text: str) -> list[Record]:
        return self.said(kind, entry.uuid, entry.uuid, _at(entry), text) if text else []


def _at(entry: Line) -> int | None:
    return times.parse(entry.timestamp) if entry.timestamp else None


def _blocks(content: str | list[Block] | None) -> list[Block]:
    return [Block("text", content)] if isinstance(content, str) else content or []


def _text(blocks: list[Block]) -> str:
    return "\n".join([block.text for block in blocks if block.type == "text"]).strip()


def _unwrapped(text: str) -> str:
    return _WRAPPED.sub("", text).strip() if "<" in text else text


def typed_part(prompt: str) -> str:
    text = _unwrapped(prompt.strip())
    return "" if text.startswith(_ECHOES + _NOTICES) else text


def claude_home(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def _history(environment: Mapping[str, str]) -> list[Path]:
    return [claude_home(environment) / "projects"]


class Projects(Storage):
    def subagents(self, path: Path) -> list[Path]:
        return sorted((path.with_suffix("") / "subagents").glob("**/agent-*.jsonl"))


FORMAT = Format(
    parser=ClaudeParser,
    storage=Projects(),
    history=_history,
    typed_part=typed_part,
    is_summary=lambda notice: notice.startswith(_SUMMARY),
    resume=("claude", "--resume"),
    session_variable="CLAUDE_CODE_SESSION_ID",
)
