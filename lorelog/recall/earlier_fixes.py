"""When a command fails: the memories that tell of this very error."""

import re
from collections.abc import Collection

import msgspec

from lorelog.extract.rules import errors, runs
from lorelog.extract.rules.purposes import LOOKING
from lorelog.extract.rules.shell import calls
from lorelog.recall import injection, served, wording
from lorelog.recall.injection import Injection
from lorelog.recall.signatures import Signature, is_generic, is_quoted_in, is_same, signature_of
from lorelog.recall.vantage import Vantage
from projections import match, memory_queries
from projections.index import Index
from projections.memory_queries import Filter, Memory

MOST_FIXES = 2
MOST_BYTES = 1_400

_KINDS = ("lesson", "attempt", "decision")
_CANDIDATES = 20
_QUOTED_ERROR = re.compile(r'` failed with "(.*?)"\. That went away')


def error_in(command: str, output: str, failed: bool | None, folder: str) -> Signature | None:
    """None if the command did not fail, or if its error could be anyone's.

    `failed` is None where the agent does not say. An error line then stands for a failure,
    unless the output also reports success.
    """
    if failed is False and not (runs.hides_status(command) and errors.shows_failure(output)):
        return None
    if failed is None and errors.shows_success(output):
        return None
    # A log or a source file that is being read may hold any error.
    if not failed and all(call.program in LOOKING for call in calls(command)):
        return None
    line = errors.telling_line(output).replace(f"{folder}/", "")
    return None if is_generic(line) else signature_of(line)


def digest(
    index: Index, error: Signature, only: Filter, vantage: Vantage, seen: Collection[str]
) -> Injection:
    """A fix is given once to a context, even if a prompt has brought the same memory before."""
    # The first words only, since a long error is stored cut short.
    clues = [clue for clue in error.telling[:3] or error.files[:2] if match.searchable(clue)]
    if not clues:
        return Injection()
    expression = match.all_of(match.phrase(clue.rpartition(":")[2]) for clue in clues)
    only = msgspec.structs.replace(only, kinds=_KINDS)
    candidates = memory_queries.search(index, expression, only, _CANDIDATES)
    found = sorted((m for m, _ in candidates if _tells_of(m, error)), key=lambda m: -m.at)
    best = injection.best_of([m for m, _ in vantage.ranked((m, 1) for m in found)], MOST_FIXES)
    chosen = [memory for memory in best if served.as_fix(memory.id) not in seen]
    return injection.listing(wording.EARLIER_FIX, chosen, MOST_BYTES, vantage)


def _tells_of(memory: Memory, error: Signature) -> bool:
    if quoted := _QUOTED_ERROR.search(memory.body[:1_000]):
        return is_same(error, signature_of(quoted[1]), cut_short=quoted[1].endswith("…"))
    return is_quoted_in(error, signature_of(f"{memory.title} {memory.body[:4_000]}"))
