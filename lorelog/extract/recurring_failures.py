"""Makes one lesson of a failure that comes back, with the simplest fix that any session found."""

from collections.abc import Sequence

from msgspec.structs import replace

from lorelog.extract.findings import Step, load_steps, steps_at
from lorelog.extract.recurrence import Recurrence
from lorelog.extract.rules.fix_lessons import keys_of, lesson_of
from lorelog.extract.rules.fixes import REACH, CommandFailure, Fix, failure_of, failures, fix_of
from lorelog.store import Store
from projections import match, session_queries
from projections.sessions import key_of

_MOST_EARLIER = 40
_MOST_TRIED = 5


def add_failures(recurrence: Recurrence, steps: Sequence[Step], fresh_from: int) -> None:
    """Add lessons for the fixed failures. A doubtful fix needs the error in two sessions."""
    found = sorted(failures(steps, fresh_from), key=lambda pair: not (pair[1] and pair[1].is_sure))
    known = recurrence.known("lesson", lambda memory: keys_of(memory.body)) if found else {}
    done: set[str] = set()
    for failure, fix in found:
        keys = keys_of(lesson_of(fix).body) if fix else [failure.key]
        if same := next((known[key] for key in keys if key in known), None):
            recurrence.see(same, failure.step)
        elif done.isdisjoint(keys):
            done.update(_learn(recurrence, failure, fix, done | known.keys()))


def _learn(
    recurrence: Recurrence, failure: CommandFailure, fix: Fix | None, known: set[str]
) -> list[str]:
    """Add a lesson with the simplest fix of a failure, and return its keys if it is new."""
    earlier = _earlier(recurrence.store, recurrence.context.project.members, failure)
    fixes = [fix, *(_fix_then(recurrence.store, *each) for each in earlier[:_MOST_TRIED])]
    best = min(filter(None, fixes), key=lambda f: (f.is_retry, len(f.preparations)), default=None)
    if best is None or not (earlier or best.is_sure):
        return []
    lesson = lesson_of(best)
    if not known.isdisjoint(keys := keys_of(lesson.body)):
        return []
    sources = lesson.sources if best is fix else (*lesson.sources, failure.step)
    recurrence.add(replace(lesson, sources=sources), [each.step for _, each in earlier])
    return keys


def _earlier(
    store: Store, projects: tuple[str, ...], failure: CommandFailure
) -> list[tuple[int, CommandFailure]]:
    """The last such failure of the same program in each other session, with its position."""
    if not (words := [word for word in failure.key.split() if word.isalpha()][:6]):
        return []
    only = session_queries.SessionFilter(projects=projects, until=failure.step.at, role="tool")
    expression = match.all_of(map(match.phrase, words))
    positions = session_queries.newest_matching(store.index, expression, only, _MOST_EARLIER)
    programs = {call.program for call in failure.calls}
    found: dict[str, tuple[int, CommandFailure]] = {}
    for position, step in sorted(steps_at(store.ledger, positions).items(), reverse=True):
        session = step.capture.session
        is_new = session not in found and session != failure.use.session
        other = failure_of(step) if is_new else None
        if other and other.key == failure.key and programs & {c.program for c in other.calls}:
            found[session] = position, other
    return [*found.values()]


def _fix_then(store: Store, position: int, failure: CommandFailure) -> Fix | None:
    following = session_queries.captures_after(store.index, key_of(failure.use), position, REACH)
    return fix_of(failure, load_steps(store.ledger, following))
