"""Finds the person's own current memories that a prompt contradicts or takes back."""

from collections.abc import Sequence

from msgspec.structs import replace

from lorelog.extract.findings import Finding, Step, load_steps
from lorelog.extract.rules.reversals import (
    Reversal,
    answers_a_question,
    is_about_one_thing,
    referent,
)
from lorelog.extract.rules.session_findings import in_prompt
from lorelog.extract.rules.turns import REACH
from lorelog.policy.project_context import ProjectContext
from lorelog.recall.memory_search import as_saved, similar_memories
from lorelog.store import Store
from lorelog.text.contradictions import is_choice
from lorelog.text.similarity import Relation, Text, keywords, relation
from lorelog.text.words import EVERYDAY_STEMS
from projections import memory_queries, projects, session_queries
from projections.memory_queries import Memory, MemoryFilter
from projections.sessions import key_of

_KINDS = ("preference", "decision", "lesson")
_MOST_MATCHES, _MOST_RECENT, _MOST_LATER_PROMPTS = 20, 60, 500
_SOON = 12 * 3600 * 1_000_000


def contradicted(store: Store, context: ProjectContext, finding: Finding) -> list[Memory]:
    """The memories that the finding contradicts, and newer ones that contradict the finding."""
    if finding.kind not in _KINDS:
        return []
    said = finding.sources[-1].at
    return [
        memory
        for memory in _candidates(store, context, finding)
        if (relation(memory, finding) if memory.at > said else relation(finding, memory))
        is Relation.CONTRADICTS
    ]


def reversed_by(
    store: Store, context: ProjectContext, reversal: Reversal, steps: Sequence[Step]
) -> list[Memory]:
    """The memories that a reversal in the last of the `steps` takes back."""
    if reversal.undoes:
        return _undone(store, context, reversal, steps)
    if reversal.replacement:
        return contradicted(store, context, reversal.replacement)
    named = Finding(kind="lesson", title=reversal.ends or reversal.topic, body="", sources=())
    candidates = _candidates(store, context, named)
    if reversal.ends:
        denial = Text(f"no longer {reversal.ends}")
        same = (one for one in candidates if relation(denial, one) is Relation.CONTRADICTS)
        return [one for one in same if one.kind == "decision" or not reversal.is_of_code]
    topic = keywords(reversal.topic)
    found = [one for one in candidates if topic and topic <= keywords(one.title)]
    return found if len(found) == 1 else []


def is_affirmed_after(store: Store, memory: Memory, step: Step) -> bool:
    """Whether the memory was made, restored or said again after the step.

    Saying it again left no memory of its own, so the later prompts are read.
    """
    index = store.index
    remarks = memory_queries.record_of(index, memory.id).remarks
    if max([memory.at, *(one.at for one in remarks if one.verb == "restored")]) > step.at:
        return True
    project = projects.get(index, memory.project) if memory.project else None
    members = project.members if project else None
    later = session_queries.SessionFilter(projects=members, since=step.at + 1)
    positions = session_queries.newest_prompts(index, later, _MOST_LATER_PROMPTS)
    prompts = load_steps(store.ledger, positions)
    said = (found for prompt in prompts for found in in_prompt([prompt], 0))
    return any(relation(Text(one.title), Text(memory.title)) >= Relation.SAME for one in said)


def _candidates(store: Store, context: ProjectContext, claim: Finding) -> list[Memory]:
    """The memories that a claim might contradict: similar ones, and recent rules and decisions.

    Recent ones are needed because "use tabs" shares no keyword with "use spaces".
    """
    only = MemoryFilter(projects=context.visible, kinds=_KINDS, trusted=())
    rules = replace(only, kinds=("preference", "decision"))
    found = similar_memories(store.index, claim, only, _MOST_MATCHES)
    found += memory_queries.latest(store.index, rules, _MOST_RECENT)
    return list({memory.id: memory for memory in found}.values())


def _undone(
    store: Store, context: ProjectContext, reversal: Reversal, steps: Sequence[Step]
) -> list[Memory]:
    """The memories that came from the prompt being undone, and the agent's related decisions."""
    step, before = steps[-1], _before(store, context, steps)
    prompt = referent(reversal, before)
    if prompt is None or answers_a_question(step, before):
        return []
    only = MemoryFilter(projects=context.visible, session=prompt.capture.session, trusted=())
    only = replace(only, since=prompt.at, until=step.at + 1, kinds=(*_KINDS, "todo"))
    subject = keywords(prompt.capture.text[:1_000]) - EVERYDAY_STEMS
    turn = {one.id for one in before[before.index(prompt) :] if not one.is_typed}
    own, agents = list[Memory](), list[Memory]()
    for memory in memory_queries.newest(store.index, only, _MOST_RECENT):
        last_source = as_saved(store, memory).sources[-1:]
        if last_source == (prompt.id,):
            own.append(memory)
        elif memory.kind == "decision" and turn.intersection(last_source):
            agents += [memory] if subject.intersection(keywords(memory.title)) else []
    if len(own) > 1 or not is_about_one_thing(prompt, own[0].body if own else ""):
        return []
    if reversal.undoes == "choice":
        own = [memory for memory in own if memory.kind == "decision"]
    if prompt.capture.session != step.capture.session and reversal.undoes == "choice":
        agents += _summaries_of(store, prompt, before, replace(only, kinds=("summary",)))
    if reversal.replacement:
        # "No, use orjson" after "use orjson" insists. Nor does it answer "never push to main".
        named = keywords(reversal.replacement.title.partition(",")[0]) - EVERYDAY_STEMS
        choices = (memory for memory in own + agents if is_choice(memory.title))
        return [one for one in choices if named.isdisjoint(keywords(one.title))]
    return own + agents


def _summaries_of(
    store: Store, prompt: Step, steps: Sequence[Step], only: MemoryFilter
) -> list[Memory]:
    """The summary of a session that did nothing but what the prompt asked."""
    if any(step.is_typed for step in steps[: steps.index(prompt)]) or len(steps) >= REACH:
        return []
    others = {step.id for step in steps if step.is_typed and step != prompt}
    found = memory_queries.newest(store.index, only, 1)
    return [one for one in found if others.isdisjoint(as_saved(store, one).sources[:1])]


def _before(store: Store, context: ProjectContext, steps: Sequence[Step]) -> Sequence[Step]:
    """The steps before the last. For a session's first prompt, the end of the session before."""
    index, step = store.index, steps[-1]
    key = key_of(step.capture)
    opening = load_steps(store.ledger, session_queries.first_incoming(index, key, 1))
    if [first.id for first in opening] != [step.id]:
        return steps[:-1]
    recent = session_queries.SessionFilter(projects=context.project.members, since=step.at - _SOON)
    sessions = session_queries.newest(index, replace(recent, until=step.at), 2)
    for session in [session for session in sessions if session.key != key][:1]:
        if session.ended <= step.at:
            end = session_queries.captures_up_to(index, session.key, session.last_position, REACH)
            return load_steps(store.ledger, end)
    return []
