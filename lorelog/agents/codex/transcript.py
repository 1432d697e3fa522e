"""Reads Codex's rollouts, from version 0.39 on.

New rollouts tell each thing once as a completed item. Old ones have message events, and tool calls
only in the model's own view (`response_item`), which is otherwise left alone: it repeats the
messages and mixes in the harness's text.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from ledger.kinds import Capture, Notice, Prompt, Reply, ToolUse
from lorelog.agents.codex import tools
from lorelog.agents.codex.processes import Processes
from lorelog.agents.decoding import UNKNOWN_RECORD, TextPart
from lorelog.agents.harness_text import PLAN, Words, without_instructions, words_in
from lorelog.agents.homes import home_of
from lorelog.agents.storage import Storage, StoredSession
from lorelog.agents.transcript import Format, Parser, ToolCall, TranscriptContext, TranscriptRecord
from lorelog.git.remote_urls import normalise
from lorelog.text import times
from lorelog.text.jsonl import UnreadableRecord, parse

_BOOKKEEPING = ("world_state", "token_usage_record", "session_state", "inter_agent_communication")
_SHORTEST_RANDOM_ID = 16
_REQUEST = "## My request for Codex:"
_HARNESS = (
    "<environment_context", "<user_instructions", "# AGENTS.md instructions", "<user_action",
    "<subagent_notification", "<turn_aborted", "<user_shell_command", "<hook_prompt", "<skill>",
)  # fmt: skip
_PLANS = ("PLEASE IMPLEMENT THIS PLAN:", "A previous agent produced the plan below")


class CodexResult(msgspec.Struct, gc=False):
    content: str | list[TextPart] | None = None


class Item(msgspec.Struct, gc=False):
    type: str = ""
    id: str = ""
    status: str | None = None
    content: str | list[TextPart] | None = None
    command: str | list[str] = ""
    cwd: str | None = None
    aggregated_output: str | None = None
    exit_code: int | None = None
    changes: dict[str, msgspec.Raw] | None = None
    stdout: str | None = None
    stderr: str | None = None
    server: str = ""
    tool: str = ""
    prompt: str | None = None
    arguments: msgspec.Raw = msgspec.Raw(b"")
    result: CodexResult | str | None = None


class Git(msgspec.Struct, gc=False):
    branch: str | None = None
    commit_hash: str | None = None
    repository_url: str | None = None


class Spawn(msgspec.Struct, gc=False):
    parent_thread_id: str = ""


class Subagent(msgspec.Struct, gc=False):
    thread_spawn: Spawn | None = None


class CodexSource(msgspec.Struct, gc=False):
    subagent: Subagent | str | None = None


class CodexSettings(msgspec.Struct, gc=False):
    model_provider_id: str | None = None


class Payload(msgspec.Struct, gc=False):
    type: str = ""
    id: str | None = None
    session_id: str | None = None
    parent_thread_id: str | None = None
    source: CodexSource | str | None = None
    history_mode: str | None = None
    model_provider: str | None = None
    thread_settings: CodexSettings | None = None
    cwd: str | None = None
    git: Git | None = None
    turn_id: str | None = None
    item: Item | None = None
    message: str | None = None
    kind: str | None = None
    name: str | None = None
    namespace: str | None = None
    call_id: str | None = None
    arguments: str | None = None
    input: str | None = None
    action: tools.CodexArguments | None = None
    output: str | list[TextPart] | CodexResult | None = None
    questions: list[tools.Verified] | None = None


class CodexLine(msgspec.Struct, gc=False):
    type: str
    payload: Payload
    timestamp: str | None = None


class Memo(msgspec.Struct, omit_defaults=True):
    thread: str = ""
    born: int = 0
    parent: str = ""
    """The thread whose history a fork begins with."""
    messages: int = 0
    itemised: bool = False
    last_message: tuple[bool, str, int] | None = None


_LINE = msgspec.json.Decoder(CodexLine)


class CodexParser(Parser):
    def start(self, memo: bytes) -> None:
        self._memo = msgspec.msgpack.decode(memo, type=Memo) if memo else Memo()
        self._processes = Processes()

    @property
    def is_waiting(self) -> bool:
        return bool(self.open_calls or self._processes)

    @property
    def memo(self) -> bytes:
        return msgspec.msgpack.encode(self._memo)

    def feed(self, line: bytes | None) -> Sequence[TranscriptRecord]:
        entry = parse(_LINE, line)
        payload = entry.payload
        at = times.parse(entry.timestamp) if entry.timestamp else None
        if entry.type == "response_item":
            return self._response(payload, at)
        if entry.type == "retained_context":
            return self._retained(payload, at)
        if entry.type == "event_msg":
            return self._event(payload, at)
        if entry.type == "compacted":
            return self._message(Notice, payload.message or "", "", at)
        if entry.type == "session_meta":
            self._begin(payload, at)
        elif entry.type == "turn_context":
            self.set_context(cwd=payload.cwd or self.context.cwd, turn=payload.turn_id or "")
        elif entry.type not in _BOOKKEEPING:
            raise UnreadableRecord(UNKNOWN_RECORD)
        return ()

    def _begin(self, meta: Payload, at: int | None) -> None:
        thread = meta.id or meta.session_id or self.context.session
        if self._memo.thread:
            self._memo.parent = thread
            return
        self._memo = Memo(thread, at or 0, itemised=meta.history_mode == "paginated")
        spawned = meta.source.subagent if isinstance(meta.source, CodexSource) else None
        spawn = spawned.thread_spawn if isinstance(spawned, Subagent) else None
        parent = meta.parent_thread_id or (spawn and spawn.parent_thread_id)
        git, cwd = meta.git or Git(), meta.cwd or self.context.cwd
        self.context = TranscriptContext(
            session=meta.session_id or parent or thread,
            cwd=cwd,
            start=cwd,
            branch=git.branch or "",
            commit=git.commit_hash or "",
            remote=normalise(git.repository_url or "", Path(cwd)),
            subagent=thread if parent or spawned else "",
            party=meta.model_provider or "",
        )

    def _event(self, event: Payload, at: int | None) -> list[TranscriptRecord]:
        if event.type == "item_completed" and event.item:
            if event.turn_id and event.turn_id != self.context.turn:
                self.set_context(turn=event.turn_id)
            return self._item(event.item, at)
        if event.thread_settings and event.thread_settings.model_provider_id:  # As on resuming.
            self.set_context(party=event.thread_settings.model_provider_id)
        if event.type == "user_message" and event.kind in (None, "plain"):
            return self._message(Prompt, event.message or "", "", at)
        if event.type == "agent_message":
            return self._message(Reply, event.message or "", "", at)
        if event.type in ("task_complete", "turn_aborted"):
            return self._processes.interrupted()
        return []

    def _item(self, item: Item, at: int | None) -> list[TranscriptRecord]:
        if item.type in ("UserMessage", "AgentMessage"):
            kind = Prompt if item.type == "UserMessage" else Reply
            return self._message(kind, _text(item.content), item.id, at)
        failed = {"completed": False, "failed": True}.get(item.status or "")
        if item.type == "CommandExecution":
            call, output = tools.shell_call(item.command, item.cwd), item.aggregated_output or ""
            failed = failed if item.exit_code is None else tools.failure(item.exit_code)
        elif item.type == "FileChange":
            changes = item.changes or {}
            arguments = msgspec.json.encode(changes).decode(errors="replace")
            call = ToolCall("apply_patch", arguments=arguments, changed=tuple(changes))
            output = (item.stdout or "") + (item.stderr or "")
        elif item.type == "McpToolCall":
            arguments = bytes(item.arguments).decode(errors="replace")
            call = ToolCall(f"mcp__{item.server}__{item.tool}", arguments=arguments)
            output = _text(item.result)
        elif item.type == "CollabAgentToolCall":
            call, output = ToolCall(item.tool, arguments=item.prompt or ""), ""
        else:
            return []
        self.open_calls.pop(item.id, None)
        self._processes.forget(item.id)
        if item.id.startswith("exec-"):  # The script that ran it need not be read as well.
            calls = self.open_calls.items()
            self.open_calls = {id: use for id, use in calls if use.tool != "exec"}
        return [self.tool_record(item.id, self._key(item.id), at, call, output, failed)]

    def _response(self, item: Payload, at: int | None) -> list[TranscriptRecord]:
        id = item.call_id or ""
        if self._memo.itemised and item.name != tools.ASK and id not in self.open_calls:
            return []  # Only a question has no item.
        if item.type in ("function_call", "custom_tool_call"):
            name = "__".join(filter(None, (item.namespace, item.name)))
            call = tools.function_call(name, item.arguments or item.input or "")
            return self.open_call(id, self._key(id), at, call)
        if item.type == "local_shell_call" and item.action:
            call = tools.shell_call(item.action.command, item.action.working_directory)
            return self.open_call(id, self._key(id), at, call)
        use = self.open_calls.pop(id, None) if item.type.endswith("_call_output") else None
        if use is None or use.call is None:
            return []
        output = item.output
        parts = [part.text for part in output] if isinstance(output, list) else [_text(output)]
        if use.call.tool != tools.ASK:
            return self._processes.completed(use, use.call, [part for part in parts if part])
        use.text = _text(output)
        answers = self.feedback_records(use, tools.answers(use.call, use.text), at)
        return answers if self._memo.itemised else [use, *answers]

    def _retained(self, kept: Payload, at: int | None) -> list[TranscriptRecord]:
        """Return the answers to a script's question. Other answers come from a call's output."""
        id = kept.call_id or ""
        asked = self.open_calls.get(id)
        if kept.type != "verified_answer" or (asked and asked.tool != "exec"):
            return []
        use = TranscriptRecord(ToolUse, id, self._key(id), at, self.context)
        return self.feedback_records(use, tools.verified_answers(kept.questions or ()), at)

    def _message(
        self, kind: type[Capture], text: str, id: str, at: int | None
    ) -> list[TranscriptRecord]:
        memo, before = self._memo, self._memo.last_message
        memo.last_message = (bool(id), kind.KIND, len(text))
        if before == (not id, kind.KIND, len(text)):  # Told twice: as an item and as an event.
            memo.last_message = None
            return []
        key = self._key(id) if id else self._key_by_position(at)
        if kind is not Prompt:
            return self.message_records(kind, id or key, key, at, text.strip())
        unfinished = self._processes.interrupted() + self.abandon_calls()
        return unfinished + self.user_records(unwrap(text), id or key, key, at)

    def _key(self, id: str) -> str:
        """Return an item's key: its ID, which forks copy, plus the thread if the ID is short."""
        if len(id) >= _SHORTEST_RANDOM_ID:
            return id
        return f"{self._memo.thread or self.context.session}/{self.context.turn}/{id}"

    def _key_by_position(self, at: int | None) -> str:
        """Return a key for a message with no ID. One copied by a fork has its parent's key."""
        memo = self._memo
        memo.messages += 1
        inherited = memo.parent and at is not None and at - memo.born < times.SECOND // 4
        thread = memo.parent if inherited else memo.thread or self.context.session
        return f"{thread}:{memo.messages}"


def unwrap(message: str) -> Words:
    """Split a user message into typed text and notice, without the context that an IDE adds."""
    text = without_instructions(message)
    if text.startswith(_HARNESS):
        return Words()
    text = text.rpartition(_REQUEST)[2].strip()
    if text.startswith(_PLANS):
        return Words(notice=text.partition("\n")[2].strip(), speaker=PLAN)
    return words_in(text)


def _text(content: str | list[TextPart] | CodexResult | None) -> str:
    if isinstance(content, CodexResult):
        content = content.content
    if isinstance(content, list):
        return "\n".join([part.text for part in content if part.text])
    return content or ""


class Rollouts(Storage):
    endings = (".jsonl", ".jsonl.zst")  # Codex compresses the older ones.

    def found_in(self, file: str) -> list[StoredSession]:
        session = Path(file.removesuffix(".zst")).stem
        return [found._replace(session=session) for found in super().found_in(file)]


def _history(environment: Mapping[str, str]) -> list[Path]:
    return [home_of("codex", environment) / name for name in ("sessions", "archived_sessions")]


FORMAT = Format(
    parser=CodexParser,
    storage=Rollouts(),
    history=_history,
    unwrap=lambda message, cwd: unwrap(message),
    is_summary=lambda notice: True,  # One that OpenAI's server made is encrypted, and gives none.
    resume=("codex", "resume"),
    session_variable="CODEX_SESSION_ID",
)
