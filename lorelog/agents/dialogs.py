"""Parses the user's answers to an agent's questions, and reasons for refusing a tool call."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from lorelog.agents.decoding import try_parse
from lorelog.agents.transcript import ToolCall, ToolFeedback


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


def questions_in(call: ToolCall) -> list[DialogQuestion]:
    return (try_parse(Asked, call.arguments.encode()) or Asked()).questions


def answer(question: DialogQuestion, text: str) -> ToolFeedback:
    """Pair an answer (chosen labels and typed words) with its question and chosen options."""
    listed = f", {text}, ".replace("\n", ", ")
    chosen = (o for o in question.options or () if o.description and f", {o.label}, " in listed)
    about = [question.question, *(f"{option.label}: {option.description}" for option in chosen)]
    return ToolFeedback(text, "answer", "\n".join(about))


def quoted_answers(
    questions: Sequence[DialogQuestion], output: str
) -> Iterator[tuple[DialogQuestion, str]]:
    """Yield each question with its answer from unescaped `"question"="answer", …` output."""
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
    """Strip an answer of its quotes, and of the agent's preview of the chosen option."""
    quoted = told.partition(" selected preview:\n")[0]
    return quoted[1:].rpartition('"')[0] if quoted.startswith('"') else ""


def rejection(call: ToolCall, reason: str) -> ToolFeedback:
    subject = call.command or ", ".join(call.changed)
    return ToolFeedback(reason, "rejection", f"{call.tool}: {subject}" if subject else call.tool)
