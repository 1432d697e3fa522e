"""Finds a person's answers to Codex's `request_user_input`."""

from collections.abc import Iterable

import msgspec

from lorelog.agents import dialogs
from lorelog.agents.transcript import ToolCall, ToolFeedback
from lorelog.text.jsonl import UnreadableRecord, parse

TOOL = "request_user_input"


class Verified(msgspec.Struct, gc=False):
    """Newer versions keep this apart. Its question ends with the chosen option's description."""

    question: str = ""
    answer: str = ""


class Chosen(msgspec.Struct, gc=False):
    answers: list[str] = []


class Output(msgspec.Struct, gc=False):
    answers: dict[str, Chosen] = {}


_OUTPUT = msgspec.json.Decoder(Output)


def verified_answers(verified: Iterable[Verified]) -> list[ToolFeedback]:
    return [
        ToolFeedback(_text(each.answer.split("\n")), "answer", each.question) for each in verified
    ]


def answers(call: ToolCall, output: str) -> list[ToolFeedback]:
    try:
        given = parse(_OUTPUT, output.encode()).answers
    except UnreadableRecord:
        return []
    answered = (question for question in dialogs.questions_in(call) if question.id in given)
    return [dialogs.answer(question, _text(given[question.id].answers)) for question in answered]


def _text(parts: list[str]) -> str:
    """The choice that only opens the field for typing says nothing beside what was typed there."""
    said = parts[1:] if parts[1:] and parts[0] == "None of the above" else parts
    return "\n".join([part.removeprefix("user_note: ") for part in said]).strip()
