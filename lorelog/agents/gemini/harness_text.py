"""Removes the text that Gemini CLI adds to a prompt or to a tool's output."""

import re

from lorelog.agents.harness_text import Words, words_in

_CONTEXT = re.compile(r"<(hook_context|loaded_context|session_context)>.*?(?:</\1>|\Z)", re.DOTALL)
_UNTRUSTED = re.compile(r"^</?untrusted_context>$", re.MULTILINE)
_ATTACHED = "--- Content from referenced files ---"
_NOTICES = ("System: ", "<state_snapshot>", "Please continue.")
_OUTPUT = re.compile(r"^Output: ", re.MULTILINE)
_TRAILER = re.compile(
    r"^(Error|Exit Code|Signal|Background PIDs|Process Group PGID): (.*)\Z", re.MULTILINE
)


def unwrap(message: str) -> Words:
    text = _CONTEXT.sub("", message).partition(_ATTACHED)[0].strip()
    return Words(notice=text) if text.startswith(_NOTICES) else words_in(text)


def unwrapped(output: str) -> str:
    return _UNTRUSTED.sub("", _CONTEXT.sub("", output)).strip()


def shell_outcome(output: str) -> tuple[str, bool]:
    """Parse the shell tool's output into what the command printed and whether it failed."""
    lines, facts = _OUTPUT.split(output, 1)[-1].split("\n"), dict[str, str]()
    while len(lines) > 1 and (fact := _TRAILER.match(lines[-1])) and fact[1] not in facts:
        if fact[1] == "Error" and fact[2] != "(none)":
            break  # It may be the command's own last line.
        facts[fact[1]] = fact[2]
        lines.pop()
    printed = "\n".join(lines).strip()
    return "" if printed == "(empty)" else printed, facts.get("Exit Code", "0") != "0"
