"""Joins a command to its outcome in older rollouts, where a later call may be the one to get it."""

import msgspec

from lorelog.agents.codex import scripts, tools
from lorelog.agents.codex.tools import CodexOutcome
from lorelog.agents.transcript import ToolCall, TranscriptRecord

_MOST_SILENT_CALLS = 200
"""Calls after which a silent command is dropped, as rereading starts at the oldest running one."""
_LONGEST_OUTPUT = 1 << 16


class _Process(msgspec.Struct, gc=False):
    start: TranscriptRecord
    output: str
    keys: list[str]
    """The keys of the calls that reported on this process."""
    last_call: int
    """The number of the last of those calls."""
    is_recorded: bool = False


class Processes:
    def __init__(self) -> None:
        self._running: dict[str, _Process] = {}
        self._calls = 0

    def __bool__(self) -> bool:
        return bool(self._running)

    def completed(
        self, use: TranscriptRecord, call: ToolCall, parts: list[str]
    ) -> list[TranscriptRecord]:
        """Return the records that a finished call completes. `parts` is its output."""
        self._calls += 1
        oldest = self._calls - _MOST_SILENT_CALLS
        silent = [id for id, process in self._running.items() if process.last_call < oldest]
        records = [record for id in silent for record in _unfinished(self._running.pop(id))]
        outcome = tools.outcome("\n".join(parts))
        if call.tool == "wait" and (cell := self._running.pop(tools.awaited(call), None)):
            cell.keys.append(use.key)
            parts = [cell.output, *tools.printed(parts)]
            if not outcome.running:
                return records + self._script(cell.start, parts, cell.keys)
            cell.output, cell.last_call = "\n".join(filter(None, parts)), self._calls
            self._running[outcome.running] = cell
            return records
        if call.tool == "exec" and not outcome.running:
            return records + self._script(use, tools.printed(parts), [use.key])
        return records + self._step(use, call, outcome, [use.key])

    def forget(self, call: str) -> None:
        """Stop following the command that this call started, since an item reported its end."""
        self._running = {id: each for id, each in self._running.items() if each.start.id != call}

    def interrupted(self) -> list[TranscriptRecord]:
        """Return records of the commands still running as a turn ends. They may end later."""
        return [record for process in self._running.values() for record in _unfinished(process)]

    def _script(
        self, use: TranscriptRecord, parts: list[str], keys: list[str]
    ) -> list[TranscriptRecord]:
        """Return records of a script's calls, each with its own output if it printed one."""
        calls = scripts.calls_in(use.call.arguments if use.call else "")
        outcomes = [tools.outcome(part) for part in parts if part]
        if len(calls) == 1 and len(outcomes) > 1:
            outcomes = [tools.outcome("\n".join(filter(None, parts)))]
        if not calls or len(calls) != len(outcomes):
            text = "\n".join([outcome.text for outcome in outcomes])
            if not calls:
                return [msgspec.structs.replace(use, text=text)]
            if all(call.command for call in calls):
                command = "\n".join([call.command for call in calls])
                calls = [msgspec.structs.replace(calls[0], command=command)]
            # An output that holds recalled text must go with the call that recalled it.
            owner = next((call for call in calls if call.tool.startswith("mcp__")), calls[-1])
            outcomes = [CodexOutcome(text if call is owner else "") for call in calls]
        records = []
        for number, (call, outcome) in enumerate(zip(calls, outcomes, strict=True)):
            inner = msgspec.structs.replace(
                use, key=f"{use.key}/{number}", call=call, derived_from=tuple(keys)
            )
            records += self._step(inner, call, outcome, keys)
        return records

    def _step(
        self, use: TranscriptRecord, call: ToolCall, outcome: CodexOutcome, keys: list[str]
    ) -> list[TranscriptRecord]:
        id = tools.awaited(call) if call.tool == tools.WRITE else ""
        if (process := self._running.get(id)) is None:
            if outcome.running and call.tool not in (tools.WRITE, "wait"):
                earlier = self._running.get(outcome.running)
                self._running[outcome.running] = _Process(use, outcome.text, [*keys], self._calls)
                return _unfinished(earlier) if earlier else []
            return [msgspec.structs.replace(use, text=outcome.text, failed=outcome.failed)]
        process.output += outcome.text
        if len(process.output) > 2 * _LONGEST_OUTPUT:  # The recorder keeps only the two ends.
            process.output = process.output[:_LONGEST_OUTPUT] + process.output[-_LONGEST_OUTPUT:]
        process.keys, process.last_call = process.keys + keys, self._calls
        if outcome.failed is None:
            return []
        del self._running[id]
        ended = msgspec.structs.replace(
            process.start,
            key=f"{process.start.key}/ended",
            text=process.output,
            failed=None if tools.interrupts(call) else outcome.failed,
            derived_from=tuple(process.keys),
        )
        return [ended]


def _unfinished(process: _Process) -> list[TranscriptRecord]:
    if process.is_recorded:
        return []
    process.is_recorded = True
    keys = tuple(process.keys)
    return [msgspec.structs.replace(process.start, text=process.output, derived_from=keys)]
