"""Finds a person's answers to Codex's `request_user_input`."""

from collections.abc import Iterable

import msgspec

from lorelog.agents import dialogs
from lorelog.agents.decoding import try_parse
from lorelog.agents.transcript import ToolCall, ToolFeedback

TOOL = "request_user_input"


class Verified(msgspec.Struct, gc=False):
    """An answer that newer versions log apart. `question` ends with the option's description."""

    question: str = ""
    answer: str = ""


class Chosen(msgspec.Struct, gc=False):
    answers: list[str] = []


class Output(msgspec.Struct, gc=False):
    answers: dict[str, Chosen] = {}


def verified_answers(verified: Iterable[Verified]) -> list[ToolFeedback]:
    return [
        ToolFeedback(_text(each.answer.split("\n")), "answer", each.question) for each in verified
    ]


def answers(call: ToolCall, output: str) -> list[ToolFeedback]:
    given = (try_parse(Output, output.encode()) or Output()).answers
    answered = (question for question in dialogs.questions_in(call) if question.id in given)
    return [dialogs.answer(question, _text(given[question.id].answers)) for question in answered]


def _text(parts: list[str]) -> str:
    """Join an answer's parts, without the "None of the above" that comes before typed text."""
    said = parts[1:] if parts[1:] and parts[0] == "None of the above" else parts
    return "\n".join([part.removeprefix("user_note: ") for part in said]).strip()
