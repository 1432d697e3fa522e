"""The rules that ship with lorelog.

Each recognises a text by how it starts, and most by how it ends too, so a person's question that
quotes one is left alone. They run on prompts of any size, so their time must stay linear.
"""

import re
from collections.abc import Callable

from lorelog.extract.filter.matching import INCOMING, FilterRule

_ORCA_WORKER = re.compile(
    r"(?:Please carry out this task from my Orca coordinator[^\n]{0,80}\s++"
    r"(?:<pasted_content[^\n]{0,40}\s++)?)?"
    r"You are working inside Orca, a multi-agent IDE\."
)
_ORCA_TASK = re.compile(r"^=== TASK ===[ \r]*$", re.MULTILINE)
_ORCA_INBOX = re.compile(
    r"(?:You have \d+ (?:new )?orchestration message(?:s|\(s\))?"
    r"(?: after delivery \S+ which you have not acknowledged\.[^\n]{0,400} for the new mail)?\."
    r"(?: Run `?\S+ orchestration check(?: --[\w-]+ [\w:-]+)*`?(?: to read (?:it|them))?\.)?\s*)++"
)
_ORCA_MAIL = re.compile(r"--- Orchestration Messages \(\d+\) ---\s")
_ORCA_BANNER = re.compile(r"^─{4} From: [^\n]{1,300}\((\w+)\) ─{4}[ \r]*$", re.MULTILINE)
_ORCA_BOILERPLATE = ("────", "[Reply: ", "[Payload: ", "[Supported action: ", "[Inspection only: ")
_ORCA_BOOKKEEPING = re.compile(
    r"orca(?:-\w+)? orchestration "
    r"(?:send (?=[^\n;&]{0,400}?--type heartbeat\b)[^\n;&]*+(?:\n.*)?"
    r"|check[^\n;&]*\n\s*No (?:new |unread )?messages\.?)",
    re.DOTALL,
)
_DECK_EVENT = re.compile(
    r"(?:(?:\[SIGNAL\] [^\n]*\n)?"
    r"\[EVENT\] Child '[^\n]*+\s++Check: agent-deck [^\n]{0,200} -q\s*)++"
)
_DECK_HEARTBEAT = re.compile(r"\[HEARTBEAT\] Check sessions in your group\b")
_PEER = "Another Claude session sent a message:"
_PEER_MESSAGE = re.compile(r"\s*<((?:teammate|agent|cross-session)-message)\b[^<>]{0,1000}>")
_PEER_SIGNAL = re.compile(
    r'\{\s*"type":\s*"(?:idle_notification|shutdown_\w+|teammate_terminated)"'
)
_ACKNOWLEDGEMENT = re.compile(
    r"(?:(?:ack(?:nowledged)?|standing by|heartbeat (?:sent|received)|worker_done sent"
    r"|no (?:new|unread|pending) (?:orchestration )?messages|(?:the )?inbox is (?:empty|clear)"
    r"|(?:still )?waiting (?:for|on) (?:the )?(?:workers?|coordinator|next task))"
    r"[.,;!\s—–-]*+){1,4}",
    re.IGNORECASE,
)


def _whole(pattern: re.Pattern[str]) -> Callable[[str], str | None]:
    return lambda text: "" if pattern.fullmatch(text) else None


def _orca_task(text: str) -> str | None:
    if not (_ORCA_WORKER.match(text) and (heading := _ORCA_TASK.search(text))):
        return None
    task = text[heading.end() :]
    above, _, last = task.rpartition("\n")
    return above if last.startswith("</pasted_content") else task


def _orca_reports(text: str) -> str | None:
    if not (_ORCA_MAIL.match(text) and text.endswith("\n---")):
        return None
    _, *parts = _ORCA_BANNER.split(text.removesuffix("---"))
    if not parts:
        return None
    messages = zip(parts[::2], parts[1::2], strict=True)
    return "\n\n".join(_orca_report(body) for kind, body in messages if kind != "heartbeat")


def _orca_report(message: str) -> str:
    lines = message.strip().removeprefix("Subject: ").splitlines()
    return "\n".join(line for line in lines if not line.startswith(_ORCA_BOILERPLATE)).strip()


def _deck_notice(text: str) -> str | None:
    """Match agent-deck's events and heartbeats. The text after a heartbeat never varies."""
    return "" if _DECK_HEARTBEAT.match(text) or _DECK_EVENT.fullmatch(text) else None


def _task_result(text: str) -> str | None:
    if not (text.startswith("<task-notification>") and "</task-notification>" in text):
        return None
    result = _inside("result", text)
    if not result and _inside("status", text) == "completed":
        return ""
    return f"{_inside('summary', text)}\n{result}"


def _inside(tag: str, text: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].strip()


def _peer_messages(text: str) -> str | None:
    """Extract the messages that other Claude agents sent, or None if the text is not those.

    Only a text with the harness's own first line may go on after its last message.
    """
    place = len(_PEER) if text.startswith(_PEER) else 0
    messages = []
    while opening := _PEER_MESSAGE.match(text, place):
        closing = f"</{opening[1]}>"
        if (end := text.find(closing, opening.end())) < 0:
            return None
        messages.append(text[opening.end() : end].strip())
        place = end + len(closing)
    if not messages or (place < len(text) and not text.startswith(_PEER)):
        return None
    return "\n\n".join(message for message in messages if not _PEER_SIGNAL.match(message))


RULES = (
    FilterRule("orca-introduction", "task", INCOMING, _orca_task, "Orca's briefing before a task"),
    FilterRule(
        "orca-inbox", "drop", INCOMING, _whole(_ORCA_INBOX), "Orca's notice of waiting mail"
    ),
    FilterRule("orca-envelope", "report", INCOMING, _orca_reports, "Messages that Orca delivers"),
    FilterRule(
        "orca-bookkeeping",
        "drop",
        ("tool",),
        _whole(_ORCA_BOOKKEEPING),
        "Sending a heartbeat, or checking an empty inbox",
    ),
    FilterRule(
        "agent-deck-notice", "drop", INCOMING, _deck_notice, "agent-deck's events and heartbeats"
    ),
    FilterRule(
        "claude-task", "report", INCOMING, _task_result, "A Claude Code background task's end"
    ),
    FilterRule(
        "claude-teammate", "report", INCOMING, _peer_messages, "Another Claude agent's message"
    ),
    FilterRule(
        "acknowledgement",
        "drop",
        (*INCOMING, "reply"),
        _whole(_ACKNOWLEDGEMENT),
        "Nothing but `Acknowledged`, `Standing by` or the like",
    ),
)
