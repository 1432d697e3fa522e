"""What becomes of a model's proposals. It reads text that anyone may have written, so it is not
trusted to make a rule, to reach beyond its project, or to undo what a person said.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from ledger.kinds import ToolUse
from lorelog.capture.sites import Site
from lorelog.extract import replies
from lorelog.extract.chunks import Chunk
from lorelog.extract.findings import Finding, Step
from lorelog.extract.harvest import Harvest
from lorelog.extract.replies import Proposal, Reply
from lorelog.extract.rules.distil import distil
from lorelog.extract.rules.paths import project_files, project_root, without_local_paths
from lorelog.memory import standing
from lorelog.memory.likeness import overlap
from lorelog.store import Store
from projections import memory_queries
from projections.memory_queries import Memory

_LONGEST_TITLE = 300
_LONGEST_BODY = 4_000
_MOST_SUMMARY_SOURCES = 40


def reap(
    store: Store,
    harvest: Harvest,
    site: Site,
    origin: str,
    answers: Sequence[tuple[Chunk, Reply]],
    earlier_summary: str,
) -> str:
    """Add the answers' memories to the harvest. Returns the ID of the new summary, if any."""
    steps = list(
        {piece.step.id: piece.step for chunk, _ in answers for piece in chunk.pieces}.values()
    )
    # What a person asks to have remembered is kept in their words, whatever the model makes of it.
    asked = requests_in(steps)
    for request in asked:
        harvest.add(request, site, "rules")
    for chunk, reply in answers:
        events, earlier = replies.names("e", chunk.pieces), replies.names("m", chunk.earlier)
        for proposal in filter(_states_something, reply.memories):
            cited = [piece.step for name, piece in events.items() if name in proposal.sources]
            finding = _finding(proposal, cited)
            old = [_as_it_stands(store, earlier[name]) for name in dict.fromkeys(proposal.replaces)]
            replaced = [m.id for m in old if m and _may_replace(finding, m, site)]
            if replaced or not any(_is_about(finding, request) for request in asked):
                harvest.add(finding, site, origin, replaced)
        for name in dict.fromkeys(reply.done):
            todo = _as_it_stands(store, earlier[name])
            if todo and todo.kind == "todo" and not todo.done and todo.at <= steps[-1].at:
                harvest.drafts += standing.marking(store, todo, "done", True)
    summaries = [
        r.summary for _, r in answers if r.summary and any(map(str.isalnum, r.summary.title))
    ]
    if not (summaries and harvest.may_summarise(earlier_summary)):
        return ""
    spoken = [step for step in steps if not isinstance(step.capture, ToolUse)] or steps
    finding = Finding(
        kind="summary",
        title=_tidy(summaries[-1].title, steps[-1], _LONGEST_TITLE),
        body=_tidy(summaries[-1].body, steps[-1], _LONGEST_BODY),
        sources=tuple(spoken[-_MOST_SUMMARY_SOURCES:]),
    )
    return harvest.add_summary(finding, site, origin, earlier_summary)


def requests_in(steps: Sequence[Step]) -> list[Finding]:
    """Where a person said to remember something."""
    spoken = [step for step in steps if not isinstance(step.capture, ToolUse)]
    return [finding for finding in distil(spoken, 0) if not finding.inferred]


def _states_something(proposal: Proposal) -> bool:
    """A weak model asks questions, and only open work may be one."""
    return proposal.kind == "todo" or not proposal.title.rstrip().endswith("?")


def _finding(proposal: Proposal, cited: Sequence[Step]) -> Finding:
    typed = [step for step in cited if step.is_typed]
    return Finding(
        kind="lesson" if proposal.kind == "preference" and not typed else proposal.kind,
        title=_tidy(proposal.title, cited[-1], _LONGEST_TITLE),
        body=_tidy(proposal.body, cited[-1], _LONGEST_BODY),
        sources=tuple(cited),
        from_person=bool(typed) and (proposal.kind == "preference" or len(typed) == len(cited)),
        files=tuple(dict.fromkeys(_files(proposal.files, cited[-1]))),
    )


def _files(named: Sequence[str], step: Step) -> list[str]:
    """A model names them from the project's root, whatever folder the agent was in."""
    root = replace(step.capture, cwd=project_root(step.capture), subdirectory="")
    return project_files([name for name in named[:20] if name.isprintable()], root)


def _tidy(text: str, step: Step, longest: int) -> str:
    text = without_local_paths(text[: 2 * _LONGEST_BODY], step.capture)
    return (
        text if len(text) <= longest else f"{text[:longest].rpartition(' ')[0] or text[:longest]}…"
    )


def _as_it_stands(store: Store, sent: Memory) -> Memory | None:
    memory = memory_queries.get(store.index, sent.id)
    return memory if memory and memory.state == "current" else None


def _may_replace(finding: Finding, old: Memory, site: Site) -> bool:
    """Otherwise both stand. An old session that is read late must not undo what came after it."""
    is_a_persons = not old.inferred or old.kind == "preference"
    return (
        old.project in site.project.members
        and old.scope == site.scope
        and old.at <= finding.sources[-1].at
        and not old.pinned
        and (not is_a_persons or any(step.is_typed for step in finding.sources))
    )


def _is_about(finding: Finding, request: Finding) -> bool:
    return request.sources[-1] in finding.sources and overlap(finding, request) >= 0.6
