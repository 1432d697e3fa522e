"""Finds the user's answers and refusal reasons in the results of Claude Code's tools."""

import re

import msgspec

from lorelog.agents import dialogs
from lorelog.agents.claude.harness_text import without_context
from lorelog.agents.decoding import try_parse
from lorelog.agents.transcript import ToolCall, ToolFeedback

_REFUSALS = ("The user doesn't want to", "Permission for this tool use was denied")
_REASON = re.compile(r"(?:To tell you how to proceed, the|\. The) user said:\s|for the rejection: ")
_AFTER_REASON = "\n\nNote: The user's next message may contain a correction"
_NOT_TYPED = ("The user wants to clarify these questions", "(See attached image)")
_AFTER_ANSWERS = re.compile(r"\. (?:You can now continue with|Read the answers carefully) [^\"]*\Z")
_NOTES = re.compile(r'" (?:user )?notes: (.*)', re.DOTALL)


class Annotation(msgspec.Struct, gc=False):
    notes: str | None = None


class Details(msgspec.Struct, gc=False):
    answers: dict[str, str | list[str]] | None = None
    annotations: dict[str, Annotation] | None = None


def reason_for_refusing(call: ToolCall, output: str, feedback: str | None) -> list[ToolFeedback]:
    """Return the user's reason for refusing a call. Newer versions give it as `feedback`."""
    if not feedback and output.startswith(_REFUSALS) and (found := _REASON.search(output, 0, 400)):
        feedback = output[found.end() :].partition(_AFTER_REASON)[0]
    reason = without_context(feedback or "").strip()
    return [dialogs.rejection(call, reason)] if reason and not reason.startswith(_NOT_TYPED) else []


def answers(call: ToolCall, output: str, details: bytes) -> list[ToolFeedback]:
    """Return the user's answers, from `details` (the `toolUseResult`) or else the output."""
    questions = dialogs.questions_in(call)
    known = try_parse(Details, details) or Details()
    if known.answers is None:
        return _quoted(questions, _AFTER_ANSWERS.sub("", output))
    asked = {question.question: question for question in questions}
    found = []
    for question, chosen in known.answers.items():
        labels = chosen if isinstance(chosen, str) else ", ".join(chosen)
        notes = (known.annotations or {}).get(question, Annotation()).notes or ""
        text = f"{labels.removeprefix('(notes only)')}\n{notes}".strip()
        found.append(dialogs.answer(asked.get(question, dialogs.DialogQuestion(question)), text))
    return found


def _quoted(questions: list[dialogs.DialogQuestion], output: str) -> list[ToolFeedback]:
    found = []
    for question, told in dialogs.quoted_answers(questions, output):
        notes = _NOTES.search(told)
        chosen = dialogs.unquoted(told[: notes.start() + 1] if notes else told)
        found.append(dialogs.answer(question, f"{chosen}\n{notes[1] if notes else ''}".strip()))
    return found
