"""Reports the failures and pauses that background work has recorded. It runs no check itself."""

from collections.abc import Iterator

from ledger.errors import LorelogError
from lorelog.agents.registry import AGENTS
from lorelog.health.check import Check
from lorelog.store import Store, crashes, failure_log, identity_file
from lorelog.sync import attempts
from projections import agent_pauses, projects

_SWEEP = "`lorelog sweep` tries again, and shows the cause."
_FAULTS = {
    failure_log.CAPTURE: ("Some sessions could not be recorded", f"Nothing is lost. {_SWEEP}"),
    failure_log.FORMAT: (
        "Some transcripts are not understood",
        "Upgrade lorelog, then import them.",
    ),
    failure_log.VECTORS: ("Vectors cannot be made", f"Search goes by words alone. {_SWEEP}"),
    failure_log.RETENTION: ("Old turns could not be removed", _SWEEP),
}


def problems(store: Store) -> Iterator[LorelogError]:
    """Yield the recorded failures, except a model's, which `extract.status.trouble` reports."""
    for problem in store.state.problems():
        if problem.work in _FAULTS:
            what, fix = _FAULTS[problem.work]
            yield LorelogError(problem.code, f"{what}: {problem.code.replace('_', ' ')}.", fix)
    for check in check_workers(store):
        yield LorelogError("crashing", f"The worker for {check.summary}.", check.fix)
    yield from _sync_problems(store)


def check_workers(store: Store) -> Iterator[Check]:
    for name in crashes.SUPERVISED:
        if crashes.of(store.state, name).standing == "given_up":
            fix = "Report it, with the end of the log. `lorelog serve stop` lets it try again."
            yield Check("workers", "fail", f"{name} keeps crashing, and was stopped", fix)


def pauses_in_force(store: Store) -> list[str]:
    """List what is paused: `everywhere`, or the names of projects, agents and sessions."""
    paused = [pause.project for pause in projects.pauses(store.index) if pause.end is None]
    names = {id: project.name for project in projects.every(store.index) for id in project.members}
    return [names.get(id, id) or "everywhere" for id in paused] + [
        f"session {pause.session}" if pause.session else AGENTS.get(pause.agent, pause.agent)
        for pause in agent_pauses.in_force(store.index)
    ]


def _sync_problems(store: Store) -> Iterator[LorelogError]:
    """Yield each distinct sync failure once, since pools on one relay fail alike."""
    try:
        identity = identity_file.load(store.paths)
    except LorelogError as error:
        yield error
        return
    if identity is None:
        return
    store.index.refresh()
    pools = attempts.synced_pools(store.index, identity)
    errors = filter(None, (attempts.last(store.state, pool).error for pool in pools))
    for message, failure in {failure["message"]: failure for failure in errors}.items():
        yield LorelogError(failure["code"], f"Sync is failing. {message}", failure["hint"])
