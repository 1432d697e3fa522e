"""Finds the memories about the error with which a command has just failed."""

from collections.abc import Collection, Sequence

import msgspec

from lorelog.recall import prompt_digest, served
from lorelog.recall.prompt_digest import Injection
from lorelog.recall.ranking_context import RankingContext
from lorelog.shell import error_lines, outcomes
from lorelog.shell.command_kinds import INSPECTING_PROGRAMS
from lorelog.shell.error_signatures import (
    Signature,
    is_generic,
    is_quoted_in,
    is_same,
    signature_of,
)
from lorelog.shell.parsing import calls
from lorelog.text import recall_headings
from projections import match, memory_queries
from projections.index import Index
from projections.memory_queries import Memory, MemoryFilter

MOST_FIXES = 2
MOST_BYTES = 1_400

_KINDS = ("lesson", "attempt", "decision")
_CANDIDATES = 20


def error_in(command: str, output: str, failed: bool | None, folder: str) -> Signature | None:
    """Return the signature of a command's error, or None if it passed or the error is generic.

    `failed` is None where the agent does not say. An error line then stands for a failure, unless
    the output also reports success.
    """
    if failed is False and not (
        outcomes.hides_status(command) and error_lines.shows_failure(output)
    ):
        return None
    if failed is None and error_lines.shows_success(output):
        return None
    # A log or a source file that is being read may hold any error.
    if not failed and all(call.program in INSPECTING_PROGRAMS for call in calls(command)):
        return None
    line = error_line(output, folder)
    return None if is_generic(line) else signature_of(line)


def error_line(output: str, folder: str) -> str:
    return error_lines.main_error_line(output).replace(f"{folder}/", "")


def digest(
    index: Index,
    error: Signature,
    only: MemoryFilter,
    ranking: RankingContext,
    seen: Collection[str],
    arose: Sequence[Memory] = (),
) -> Injection:
    """List the memories that quote an error, or that `arose` from it, for the agent to read.

    A fix is given once to a context, even if a prompt has brought the same memory before.
    """
    # The first words only, since a long error is stored cut short.
    terms = [*filter(match.searchable, error.distinctive_words[:3] or error.files[:2])]
    expression = match.all_of(match.phrase(term.rpartition(":")[2]) for term in terms)
    only = msgspec.structs.replace(only, kinds=_KINDS)
    candidates = memory_queries.search(index, expression, only, _CANDIDATES) if terms else []
    quoting = (memory for memory, _ in candidates if _quotes(memory, error))
    found = sorted({m.id: m for m in (*quoting, *arose)}.values(), key=lambda m: -m.at)
    best = prompt_digest.best_of([m for m, _ in ranking.ranked((m, 1) for m in found)], MOST_FIXES)
    chosen = [memory for memory in best if served.as_fix(memory.id) not in seen]
    return prompt_digest.listing(recall_headings.EARLIER_FIX, chosen, MOST_BYTES, ranking)


def _quotes(memory: Memory, error: Signature) -> bool:
    if quoted := error_lines.quoted_error(memory.body):
        return is_same(error, signature_of(quoted), cut_short=quoted.endswith("…"))
    return is_quoted_in(error, signature_of(f"{memory.title} {memory.body[:4_000]}"))
