"""Translates Gemini CLI's hooks. What a hook prints before a tool runs never reaches the model."""

from lorelog.agents.dialect import Dialect, Payload
from lorelog.agents.gemini.harness_text import shell_outcome, unwrapped
from lorelog.agents.hook_call import AFTER_TOOL

EVENTS = {
    "SessionStart": "SessionStart",
    "BeforeAgent": "UserPromptSubmit",
    "AfterTool": AFTER_TOOL,
    "AfterAgent": "Stop",
    "SessionEnd": "SessionEnd",
}
_OWN_EVENTS = {ours: theirs for theirs, ours in EVENTS.items()}
_TOOLS = {
    "run_shell_command": "Bash",
    "grep_search": "Grep",
    "search_file_content": "Grep",
    "glob": "Glob",
}


class GeminiDialect(Dialect):
    # A headless run puts start text before the prompt, and a resume drops such a message.
    injects_at_start = False

    def translated(self, payload: Payload) -> Payload:
        event, tool = str(payload.get("hook_event_name", "")), str(payload.get("tool_name", ""))
        ours = payload | {"hook_event_name": EVENTS.get(event, event), "tool_response": None}
        ours["tool_name"] = _TOOLS.get(tool, tool)
        if isinstance(given := payload.get("tool_input"), dict):
            ours["tool_input"] = {"path": given.get("dir_path")} | given
        match ours["tool_name"], payload.get("tool_response"):
            case "Bash", {"llmContent": str(text)}:
                output, failed = shell_outcome(unwrapped(text))
                ours["tool_response"] = {"stdout": output, "stderr": ""}
                ours["error"] = output if failed else None
        return ours

    def output(self, event: str, text: str, notice: str) -> bytes:
        return super().output(_OWN_EVENTS.get(event, event), text, notice)


DIALECT = GeminiDialect()
