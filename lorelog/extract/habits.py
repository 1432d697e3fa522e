"""Saves as preferences what a person asks for in several sessions, or words as a rule."""

from collections.abc import Sequence
from typing import NamedTuple

from ledger.kinds import Prompt
from lorelog.extract.filter.filtering import filter_steps
from lorelog.extract.findings import Finding, Step, load_steps, steps_at
from lorelog.extract.recurrence import Recurrence
from lorelog.shell.local_paths import without_local_paths
from lorelog.store import Store
from lorelog.text import remarks
from lorelog.text.remarks import Remark, closest, remarks_in
from lorelog.text.times import SECOND
from projections import session_queries, sessions

_MOST_PROMPTS = 600
_MOST_READ = 4 * _MOST_PROMPTS
_MOST_QUOTED = 8
_ENOUGH = 2
"""A remark is kept once its weight and the number of its repeats come to this."""
_SHORTEST_RULE = 22
"""In bytes of a remark's key. A shorter one, such as "run the tests", must be repeated."""
_SAME_MOMENT = 30 * SECOND


class _Said(NamedTuple):
    remark: Remark
    step: Step


ReadPrompts = dict[int, list[_Said]]
"""Earlier prompts by position, so that each window of an import need not read them again."""


def add_habits(
    recurrence: Recurrence,
    steps: Sequence[Step],
    fresh_from: int,
    findings: Sequence[Finding],
    read: ReadPrompts,
) -> None:
    """Add the habits in the new prompts, skipping prompts that gave the `findings` findings."""
    if not (fresh := [said for step in steps[fresh_from:] for said in _said_in(step)]):
        return
    earlier = _earlier(recurrence, fresh[-1].step, read)
    keys = [said.remark.key for said in earlier]
    known = recurrence.known("preference", lambda memory: [remarks.key_of(memory.title)])
    taken, quoted = {finding.sources[0].id for finding in findings}, list[str]()
    covered, weighed = "", set[str]()
    for said in fresh:
        key = said.remark.key
        if key in weighed or (not said.remark.is_whole and said.remark.text in covered):
            continue
        weighed.add(key)
        if duplicate := closest(key, known):
            recurrence.see(known[duplicate], said.step)
            continue
        if said.step.id in taken or len(quoted) == _MOST_QUOTED or closest(key, quoted):
            continue
        if not remarks.is_quotable(said.remark.text):
            continue
        repeats = [earlier[place] for place in remarks.repeats_of(key, keys)]
        occasions = _one_for_each_occasion([said, *repeats])
        # Its wording may have drifted from the one that was quoted.
        duplicate = next((each.remark.key for each in repeats if each.remark.key in known), "")
        finding = None if duplicate else _quotation(recurrence.store, occasions)
        if duplicate := duplicate or (finding and remarks.overlapping(key, known)) or "":
            recurrence.see(known[duplicate], said.step)
        elif finding and not remarks.overlapping(key, quoted):
            recurrence.add(finding, [each.step for each in occasions[1:]])
            quoted.append(key)
            covered = said.remark.text


def _quotation(store: Store, occasions: Sequence[_Said]) -> Finding | None:
    """The finding that quotes a remark's most rule-like wording, if any. The latest comes first."""
    launches = sum(_starts_a_task(store, said) for said in occasions) if occasions[1:] else 0
    repeated = max(0, len(occasions) - 1 - launches)
    latest = occasions[0]
    is_telling = latest.remark.is_whole and len(latest.remark.key.encode()) >= _SHORTEST_RULE
    if not (repeated or is_telling):
        return None
    weighed = [(remarks.weight(said.remark.text), said) for said in occasions[: 1 + repeated]]
    good = [(w, said) for w, said in weighed if w + repeated >= _ENOUGH]
    good = [(w, said) for w, said in good if remarks.is_quotable(said.remark.text)]
    if not good:
        return None
    _, best = max(good, key=lambda pair: (pair[0], len(pair[1].remark.text)))
    return Finding(
        kind="preference",
        title=f"“{without_local_paths(best.remark.text, best.step.capture, typed=True)}”",
        body="",
        sources=tuple(dict.fromkeys([best.step, latest.step])),
        from_person=True,
        stated=False,
        tentative=not repeated,
        general=bool(repeated),
    )


def _earlier(recurrence: Recurrence, last: Step, read: ReadPrompts) -> list[_Said]:
    """The remarks in the project's earlier prompts, from other sessions."""
    store = recurrence.store
    only = session_queries.SessionFilter(projects=recurrence.context.project.members, until=last.at)
    positions = session_queries.newest_prompts(store.index, only, _MOST_PROMPTS)
    if len(read) > _MOST_READ:
        read.clear()
    new = steps_at(store.ledger, [at for at in positions if at not in read])
    filtered = {step.id: _said_in(step) for step in filter_steps(store, [*new.values()]).steps}
    read.update((at, filtered.get(step.id, [])) for at, step in new.items())
    prompts = [said for at in positions if (said := read.get(at))]
    others = (said for said in prompts if said[0].step.capture.session != last.capture.session)
    return [each for said in others for each in said]


def _said_in(step: Step) -> list[_Said]:
    """The remarks in a person's prompt. The arguments of a slash command have none."""
    prompt = step.capture
    is_request = step.is_own_words and isinstance(prompt, Prompt) and prompt.via != "slash"
    return [_Said(remark, step) for remark in remarks_in(prompt.text)] if is_request else []


def _starts_a_task(store: Store, said: _Said) -> bool:
    """Whether the remark is most of its session's first prompt, and so a task and not a habit."""
    prompt = said.step.capture
    if 2 * len(said.remark.text) <= len(prompt.text):
        return False
    first = session_queries.first_incoming(store.index, sessions.key_of(prompt), 1)
    return any(step.id == said.step.id for step in load_steps(store.ledger, first))


def _one_for_each_occasion(repeats: Sequence[_Said]) -> list[_Said]:
    """Keep one repeat per session, and one per prompt that a fork copied or several agents got."""
    kept: list[_Said] = []
    for said in (each for each in repeats if each.step.at <= repeats[0].step.at):
        step = said.step
        if not any(
            other.step.capture.session == step.capture.session
            or (
                other.step.capture.text == step.capture.text
                and abs(other.step.at - step.at) < _SAME_MOMENT
            )
            for other in kept
        ):
            kept.append(said)
    return kept
