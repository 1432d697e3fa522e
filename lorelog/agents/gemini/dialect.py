"""Translates Gemini CLI's hooks. What a hook prints before a tool runs never reaches the model."""

from lorelog.agents.dialect import AFTER_TOOL, Dialect, Payload, shell_result
from lorelog.agents.gemini.harness_text import shell_outcome, unwrapped

EVENTS = {
    "SessionStart": "SessionStart",
    "BeforeAgent": "UserPromptSubmit",
    "AfterTool": AFTER_TOOL,
    "AfterAgent": "Stop",
    "SessionEnd": "SessionEnd",
}
_TOOLS = {
    "run_shell_command": "Bash",
    "grep_search": "Grep",
    "search_file_content": "Grep",
    "glob": "Glob",
}


class GeminiDialect(Dialect):
    # A headless run puts start text before the prompt, and a resume drops such a message.
    injects_at_start = False
    events, tools = EVENTS, _TOOLS

    def translated(self, payload: Payload) -> Payload:
        ours = super().translated(payload) | {"tool_response": None}
        if isinstance(given := payload.get("tool_input"), dict):
            ours["tool_input"] = {"path": given.get("dir_path")} | given
        match ours.get("tool_name"), payload.get("tool_response"):
            case "Bash", {"llmContent": str(text)}:
                ours |= shell_result(*shell_outcome(unwrapped(text)))
        return ours


DIALECT = GeminiDialect()
