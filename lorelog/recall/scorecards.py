"""Compares what several backends answered to the same prompts."""

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import get_args

import msgspec

from ledger.kinds import Verdict
from lorelog.recall import feedback
from lorelog.recall.query_syntax import snippet
from lorelog.recall.replay import PromptReplay

_MOST_DIFFERENCES = 5


class Latency(msgspec.Struct, frozen=True):
    median: float
    p95: float


class Scorecard(msgspec.Struct, frozen=True, kw_only=True):
    backend: str
    live: bool
    """Whether this is the backend that the settings choose."""
    unavailable: dict[str, str] | None = None
    answered: int = 0
    """The number of prompts that got a digest."""
    memories: int = 0
    """The number of lines in those digests."""
    unique: int = 0
    """The number of lines that no other backend gave to the same prompt."""
    agreement: float | None = None
    """The mean overlap with the baseline's digests, over prompts where either has one."""
    feedback: dict[str, int] = {}
    """For each rating, the number of lines whose memory has received it."""
    latency_ms: Latency | None = None


class Difference(msgspec.Struct, frozen=True):
    prompt: str
    digests: dict[str, list[str]]
    """Memories' IDs, by backend."""


class Comparison(msgspec.Struct, frozen=True):
    prompts: int
    baseline: str | None
    """The first backend that could answer."""
    scorecards: list[Scorecard]
    differences: list[Difference]
    """The prompts on which the backends agree least."""


def compare(prompts: Sequence[str], replays: Mapping[str, PromptReplay], live: str) -> Comparison:
    answers = {
        name: [[memory.id for memory in digest] for digest in replay.digests]
        for name, replay in replays.items()
        if not replay.fallback
    }
    cards = [
        Scorecard(backend=name, live=name == live, unavailable=replay.fallback)
        if replay.fallback
        else _scorecard(name, name == live, replay, answers)
        for name, replay in replays.items()
    ]
    baseline = next(iter(answers), None)
    return Comparison(len(prompts), baseline, cards, _differences(prompts, answers))


def _scorecard(
    name: str, live: bool, replay: PromptReplay, answers: Mapping[str, list[list[str]]]
) -> Scorecard:
    ours, baseline = answers[name], next(iter(answers.values()))
    overlaps = [_overlap(pair) for pair in zip(ours, baseline, strict=True) if any(pair)]
    others = [digests for other, digests in answers.items() if other != name]
    tallies = [feedback.tally(memory) for digest in replay.digests for memory in digest]
    return Scorecard(
        backend=name,
        live=live,
        answered=sum(map(bool, ours)),
        memories=len(tallies),
        unique=sum(
            len(set(own).difference(*rest)) for own, *rest in zip(ours, *others, strict=True)
        ),
        agreement=round(statistics.mean(overlaps), 3) if overlaps else None,
        feedback={verdict: sum(verdict in t for t in tallies) for verdict in get_args(Verdict)},
        latency_ms=_latency(replay.seconds),
    )


def _differences(
    prompts: Sequence[str], answers: Mapping[str, list[list[str]]]
) -> list[Difference]:
    rows = zip(prompts, *answers.values(), strict=True)
    differing = [
        (text, digests) for text, *digests in rows if any(digests) and _overlap(digests) < 1
    ]
    differing.sort(key=lambda row: _overlap(row[1]))
    return [
        Difference(snippet(text, length=100), dict(zip(answers, digests, strict=True)))
        for text, digests in differing[:_MOST_DIFFERENCES]
    ]


def _overlap(digests: Sequence[Sequence[str]]) -> float:
    """Return the share of the digests' memories that are in every digest."""
    sets = [set(digest) for digest in digests]
    return len(set.intersection(*sets)) / len(set.union(*sets))


def _latency(seconds: Sequence[float]) -> Latency | None:
    if not seconds:
        return None
    p95 = sorted(seconds)[math.ceil(0.95 * len(seconds)) - 1]
    return Latency(round(statistics.median(seconds) * 1e3, 2), round(p95 * 1e3, 2))
