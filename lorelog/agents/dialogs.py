"""What a person answers when an agent asks a question, or says when refusing a tool call."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from lorelog.agents.transcript import ToolCall, ToolFeedback
from lorelog.text.jsonl import UnreadableRecord, parse


class Option(msgspec.Struct, gc=False):
    label: str = ""
    description: str | None = None


class DialogQuestion(msgspec.Struct, gc=False):
    question: str = ""
    id: str = ""
    options: list[Option] | None = None


class Asked(msgspec.Struct, gc=False):
    questions: list[DialogQuestion] = []


class _Span(NamedTuple):
    question: DialogQuestion
    start: int
    answer_start: int


_ASKED = msgspec.json.Decoder(Asked)


def questions_in(call: ToolCall) -> list[DialogQuestion]:
    try:
        return parse(_ASKED, call.arguments.encode()).questions
    except UnreadableRecord:
        return []


def answer(question: DialogQuestion, text: str) -> ToolFeedback:
    """`text` is the chosen labels, between commas or on lines of their own, and any typed words."""
    listed = f", {text}, ".replace("\n", ", ")
    chosen = (o for o in question.options or () if o.description and f", {o.label}, " in listed)
    about = [question.question, *(f"{option.label}: {option.description}" for option in chosen)]
    return ToolFeedback(text, "answer", "\n".join(about))


def told_answers(
    questions: Sequence[DialogQuestion], output: str
) -> Iterator[tuple[DialogQuestion, str]]:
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


def rejection(call: ToolCall, reason: str) -> ToolFeedback:
    subject = call.command or ", ".join(call.changed)
    return ToolFeedback(reason, "rejection", f"{call.tool}: {subject}" if subject else call.tool)
