"""Reads Claude Code's transcripts, from version 1.0 on."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from ledger.kinds import Reply
from lorelog.agents.claude import dialogs
from lorelog.agents.claude.harness_text import SUMMARY, plan_in, unwrap, without_context
from lorelog.agents.claude.queued_prompts import ClaudeQueue
from lorelog.agents.decoding import UNKNOWN_RECORD, TextPart
from lorelog.agents.harness_text import Words
from lorelog.agents.homes import home_of
from lorelog.agents.model_vendors import party_of
from lorelog.agents.storage import Storage
from lorelog.agents.tool_calls import ToolKinds
from lorelog.agents.transcript import Format, Parser, ToolCall, TranscriptRecord
from lorelog.text import times
from lorelog.text.jsonl import UnreadableRecord, parse

_BOOKKEEPING = (
    "agent-", "ai-title", "api-request", "atis-", "attachment", "call-", "cost-", "custom-title",
    "declined-call", "file-history", "last-prompt", "mode", "permission-", "pr-link", "progress",
    "queue-operation", "summary", "system", "tag", "tools-used", "worktree-",
)  # fmt: skip
_TOOLS = ToolKinds(shells=("Bash",), editors=("Edit", "MultiEdit", "Write", "NotebookEdit"))

_NEVER_RAN = (
    "The user doesn't want to", "Permission to use", "Permission for this", "<tool_use_error>",
    "[Request interrupted", "This command requires approval",
)  # fmt: skip


class ClaudeBlock(msgspec.Struct, gc=False):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: msgspec.Raw = msgspec.Raw(b"{}")
    tool_use_id: str = ""
    content: str | list[TextPart] | TextPart | None = None
    is_error: bool | None = None


class ClaudeMessage(msgspec.Struct, gc=False):
    content: str | list[ClaudeBlock] | None = None
    model: str | None = None
    id: str | None = None


class MessageOrigin(msgspec.Struct, gc=False):
    kind: str = "human"


class Attachment(msgspec.Struct, rename="camel", gc=False):
    type: str = ""
    prompt: str | list[ClaudeBlock] | None = None
    command_mode: str = ""
    origin: MessageOrigin | None = None
    is_meta: bool | None = None


class Typed(msgspec.Struct, gc=False):
    type: str = ""


class ClaudeLine(msgspec.Struct, rename="camel", gc=False):
    type: str = ""
    uuid: str = ""
    timestamp: str | None = None
    session_id: str | None = None
    cwd: str | None = None
    git_branch: str | None = None
    prompt_id: str | None = None
    prompt_source: str | None = None
    origin: MessageOrigin | None = None
    agent_id: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    message: ClaudeMessage | None = None
    attachment: Attachment | None = None
    plan_content: str | None = None
    user_feedback: str | None = None
    tool_use_result: msgspec.Raw = msgspec.Raw(b"{}")


class QueueOperation(msgspec.Struct, gc=False):
    operation: str = ""
    timestamp: str = ""
    content: str | list[ClaudeBlock] | None = None
    reason: str | None = None


_LINE = msgspec.json.Decoder(ClaudeLine)
_OPERATION = msgspec.json.Decoder(QueueOperation)
_TYPED = msgspec.json.Decoder(Typed)


class ClaudeParser(Parser):
    def start(self, memo: bytes) -> None:
        self._queue = ClaudeQueue()

    @property
    def is_waiting(self) -> bool:
        return bool(self.open_calls or self._queue)

    def feed(self, line: bytes | None) -> Sequence[TranscriptRecord]:
        try:
            entry = parse(_LINE, line)
        except UnreadableRecord:
            if parse(_TYPED, line).type.startswith(_BOOKKEEPING):
                return ()
            raise
        if entry.type == "attachment":
            return self._queued_prompt(entry)
        if entry.type == "queue-operation":
            self._apply_to_queue(parse(_OPERATION, line))
        if entry.type not in ("user", "assistant"):
            if entry.type.startswith(_BOOKKEEPING):
                return ()
            raise UnreadableRecord(UNKNOWN_RECORD)
        if entry.message is None or not entry.uuid:
            raise UnreadableRecord("a message without its content or uuid")
        self._track_context(entry)
        if entry.type == "user":
            return self._from_user(entry, _blocks(entry.message.content))
        if entry.is_api_error_message or entry.message.model == "<synthetic>":
            return ()
        party = party_of(entry.message.id or "", entry.message.model or "")
        if party != self.context.party:
            self.set_context(party=party)
        return self._from_assistant(entry, _blocks(entry.message.content))

    def _track_context(self, entry: ClaudeLine) -> None:
        was = self.context
        session, cwd = entry.session_id or was.session, entry.cwd or was.cwd
        branch = was.branch if entry.git_branch is None else entry.git_branch
        turn = entry.prompt_id or was.turn
        subagent = (entry.agent_id or "sidechain") if entry.is_sidechain else ""
        now = (session, cwd, branch, turn, subagent)
        if now != (was.session, was.cwd, was.branch, was.turn, was.subagent) or not was.start:
            self.set_context(session=session, cwd=cwd, branch=branch, turn=turn, subagent=subagent)
            self.set_context(start=was.start or cwd)

    def _from_assistant(
        self, entry: ClaudeLine, blocks: list[ClaudeBlock]
    ) -> list[TranscriptRecord]:
        records = []
        if self._queue and not entry.is_sidechain:
            records += self._with_context(self._queue.replied(_at(entry)))
        if text := _text(blocks):
            records += self.message_records(Reply, entry.uuid, entry.uuid, _at(entry), text)
        for number, block in enumerate(blocks):
            if block.type == "tool_use":
                # A fork copies a line with its uuid, so keys leave the session out.
                key, call = f"{entry.uuid}/{number}", _TOOLS.call(block.name, bytes(block.input))
                records += self.open_call(block.id, key, _at(entry), call)
        return records

    def _from_user(self, entry: ClaudeLine, blocks: list[ClaudeBlock]) -> list[TranscriptRecord]:
        results = [block for block in blocks if block.type == "tool_result"]
        if results:
            return [record for block in results for record in self._result(entry, block)]
        if entry.is_meta and not self._queue:
            return []
        text = _text(blocks)
        words = plan_in(text) if entry.plan_content else unwrap(text)
        by_harness = (
            entry.is_compact_summary
            or entry.prompt_source == "system"
            or (entry.origin and entry.origin.kind != "human")
        )
        if entry.is_meta or by_harness:  # The harness puts its own messages in the queue too.
            self._queue.attached(words.typed)
        if entry.is_meta:
            return []
        if words.typed and by_harness and not words.notice:
            words = Words(notice=words.typed)
        records = self.user_records(words, entry.uuid, entry.uuid, _at(entry))
        if not words.typed or entry.is_sidechain:
            return records
        due, was_given = self._queue.prompted(words.typed)
        return self.abandon_calls() + self._with_context(due) + ([] if was_given else records)

    def _result(self, entry: ClaudeLine, block: ClaudeBlock) -> list[TranscriptRecord]:
        content = block.content or ""
        parts = content if isinstance(content, list) else [content]
        output = without_context("\n".join(p if isinstance(p, str) else p.text for p in parts))
        failed = None if block.is_error and output.startswith(_NEVER_RAN) else bool(block.is_error)
        id = block.tool_use_id
        if id not in self.open_calls:  # The call's own line was lost.
            self.open_call(id, f"{entry.uuid}/{id}", _at(entry), ToolCall("unknown"))
        (use,) = self.close_call(id, output, failed)
        if use.call and block.is_error:
            feedback = dialogs.reason_for_refusing(use.call, output, entry.user_feedback)
        elif use.call and use.call.tool == "AskUserQuestion":
            feedback = dialogs.answers(use.call, output, bytes(entry.tool_use_result))
        else:
            return [use]
        prompts = self.feedback_records(use, feedback, _at(entry))
        for prompt in prompts if entry.user_feedback else ():  # Even a subagent asks the person.
            prompt.context = msgspec.structs.replace(prompt.context, subagent="")
        return [use, *prompts]

    def _apply_to_queue(self, change: QueueOperation) -> None:
        words = unwrap(_text(_blocks(change.content)))
        text, at = words.typed if change.content else None, times.parse(change.timestamp)
        if change.operation == "enqueue" and at and words.typed and not words.notice:
            self._queue.enqueue(words, at, self.context)
        elif change.operation == "dequeue":
            self._queue.dequeue()
        elif change.operation == "remove" and (change.reason or "absorbed").startswith("absorbed"):
            self._queue.remove(text, at or 0)
        elif change.operation == "remove" or change.operation.startswith("pop"):
            self._queue.withdraw(text)

    def _with_context(self, queued: list[TranscriptRecord]) -> list[TranscriptRecord]:
        """Give queued prompts the current context, since a queue line names no directory."""
        for record in queued:
            if record.context.subagent or not record.context.start:
                record.context = self.context
        return [record for record in queued if not record.context.subagent]

    def _queued_prompt(self, entry: ClaudeLine) -> list[TranscriptRecord]:
        """Return the prompt in an attachment that holds what was typed during a turn."""
        queued = entry.attachment
        if not queued or queued.type != "queued_command":
            return []
        words = unwrap(_text(_blocks(queued.prompt)))
        was_given = self._queue.attached(words.typed)
        by_harness = queued.is_meta or (queued.origin and queued.origin.kind != "human")
        if was_given or by_harness or entry.is_sidechain or queued.command_mode != "prompt":
            return []
        self._track_context(entry)
        typed = Words(words.typed, words.via or "queued")
        return self.user_records(typed, entry.uuid, entry.uuid, _at(entry))


def _at(entry: ClaudeLine) -> int | None:
    return times.parse(entry.timestamp) if entry.timestamp else None


def _blocks(content: str | list[ClaudeBlock] | None) -> list[ClaudeBlock]:
    return [ClaudeBlock("text", content)] if isinstance(content, str) else content or []


def _text(blocks: list[ClaudeBlock]) -> str:
    return "\n".join([block.text for block in blocks if block.type == "text"]).strip()


class ClaudeProjects(Storage):
    def subagents(self, path: Path) -> list[Path]:
        return sorted((path.with_suffix("") / "subagents").glob("**/agent-*.jsonl"))


FORMAT = Format(
    parser=ClaudeParser,
    storage=ClaudeProjects(),
    history=lambda environment: [home_of("claude", environment) / "projects"],
    unwrap=lambda message, cwd: unwrap(message),
    is_summary=lambda notice: notice.startswith(SUMMARY),
    resume=("claude", "--resume"),
    session_variable="CLAUDE_CODE_SESSION_ID",
)
