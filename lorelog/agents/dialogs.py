"""What a person answers when an agent asks a question, or says when refusing a tool call."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from lorelog.agents.transcript import Call, Remark
from lorelog.jsonl import Unreadable, parse


class Option(msgspec.Struct, gc=False):
    label: str = ""
    description: str | None = None


class Question(msgspec.Struct, gc=False):
    question: str = ""
    id: str = ""
    options: list[Option] | None = None


class Asked(msgspec.Struct, gc=False):
    questions: list[Question] = []


class _Span(NamedTuple):
    question: Question
    start: int
    answer_start: int


_ASKED = msgspec.json.Decoder(Asked)


def questions_in(call: Call) -> list[Question]:
    try:
        return parse(_ASKED, call.arguments.encode()).questions
    except Unreadable:
        return []


def answer(question: Question, text: str) -> Remark:
    """`text` is the chosen labels, between commas or on lines of their own, and any typed words."""
    listed = f", {text}, ".replace("\n", ", ")
    chosen = (o for o in question.options or () if o.description and f", {o.label}, " in listed)
    about = [question.question, *(f"{option.label}: {option.description}" for option in chosen)]
    return Remark(text, "answer", "\n".join(about))


def told_answers(questions: Sequence[Question], output: str) -> Iterator[tuple[Question, str]]:
    """What follows each question in `"question"="answer", …`, where nothing is escaped."""
    spans, place = [], 0
    for question in questions:
        opening = f'"{question.question}"='
        if (start := output.find(opening, place)) >= 0:
            place = start + len(opening)
            spans.append(_Span(question, start, place))
    ends = [*(span.start for span in spans[1:]), len(output)]
    for span, end in zip(spans, ends, strict=False):
        yield span.question, output[span.answer_start : end].removesuffix(", ")


def unquoted(told: str) -> str:
    """The answer in one of `told_answers`, without the agent's preview of the chosen option."""
    quoted = told.partition(" selected preview:\n")[0]
    return quoted[1:].rpartition('"')[0] if quoted.startswith('"') else ""


def rejection(call: Call, reason: str) -> Remark:
    subject = call.command or ", ".join(call.changed)
    return Remark(reason, "rejection", f"{call.tool}: {subject}" if subject else call.tool)
