"""Cards tell a person's other devices that a session exists, and what it was about."""

import re

import msgspec

from ledger.database import pages
from ledger.event import PERSONAL, Draft
from ledger.kinds import SessionCard, SessionCarded
from lorelog.policy import gate
from lorelog.policy.project_context import ProjectContext, context_with_id
from lorelog.recall.formatting import clipped
from lorelog.sessions import catalogue, session_facts
from lorelog.store import Store, identity_file
from projections import label_queries, retention_queries
from projections.session_queries import Session

_LONGEST_TEXT = 200
_CARDS_IN_A_COMMIT = 20

_EDGE = r"""\s"'`()\[\]=,"""
# A word that begins as a path does, has a folder before a file's name, or has two separators.
_PATH = re.compile(
    rf"""
    (?<![^{_EDGE}])
    (?: (?: ~\w* | \.\.? | [A-Za-z]: | \$\w+ | … )? [/\\] [^{_EDGE}]+
      | [^{_EDGE}/\\]+ [/\\] [^{_EDGE}/\\]* (?: [/\\] | \.\w ) [^{_EDGE}]* )
    """,
    re.VERBOSE,
)


def write_due(store: Store, ended_before: int | None = None, most: int | None = None) -> int:
    """Write a card of each session that has changed, if the user wants cards. Returns how many."""
    identity = identity_file.load(store.paths) if store.settings.sessions.cards else None
    if identity is None:
        return 0
    store.index.refresh()
    due = label_queries.due_a_card(store.index, ended_before)
    contexts = {id: _context(store, id) for id in {session.project for session in due}}
    written = 0
    keys = [session.key for session in due if contexts[session.project]][:most]
    for page in pages(keys, _CARDS_IN_A_COMMIT):
        with store.writing():  # Or a card could bring back what was erased while it was made.
            drafts = []
            for session in label_queries.due_a_card(store.index, ended_before, page):
                if context := contexts[session.project]:
                    drafts += _drafts(store, session, context, identity.name)
            written += len(store.append(drafts)) // 2
    return written


def without_paths(text: str) -> str:
    return _PATH.sub("[path]", text)


def _context(store: Store, id: str) -> ProjectContext | None:
    """Return a project's context, or None if its sessions must not leave this device."""
    context = context_with_id(store.index, store.settings, id)
    return context if context and not context.denial(gate.DEVICES) else None


def _drafts(store: Store, session: Session, context: ProjectContext, device: str) -> list[Draft]:
    labels = label_queries.labels_of(store.index, [session.key])
    outcome = next((_card_text(one.value) for one in labels if one.name == "outcome"), None)
    totals = session_facts.totals_of(catalogue.steps_of(store, [session]))
    lines = session_facts.lines_of(totals, outcome, quoting=False)
    card = SessionCard(
        agent=session.agent,
        session=session.id,
        project=msgspec.structs.replace(context.card, id=session.project),
        device=device,
        revision=store.ledger.head().position,
        started=session.started,
        ended=session.ended,
        prompts=session.prompts,
        captures=session.captures,
        title=_card_text(catalogue.opening(store, session)),
        labels=tuple((label.name, _card_text(label.value)) for label in labels),
        derived=tuple((name, without_paths(line)) for name, line in lines.items()),
    )
    if retention_queries.latest_note(store.index, session.key):
        card = _with_earlier_facts(store, card, session, outcome)
    note = SessionCarded(agent=session.agent, session=session.id, project=session.project)
    return [Draft(card, PERSONAL), Draft(note)]


def _with_earlier_facts(
    store: Store, card: SessionCard, session: Session, outcome: str | None
) -> SessionCard:
    """Copy into a card the last card's title and facts, where retention removed their turns."""
    events = store.ledger.at([label_queries.last_carded(store.index, session.key) - 1])
    earlier = next((event.body for event in events if isinstance(event.body, SessionCard)), None)
    lines = dict(card.derived)
    if retention_queries.count_removed(store.index, [session.key]) == session.captures:
        stated = {"outcome": lines["outcome"]} if outcome else {}
        lines = dict(earlier.derived if earlier else ()) | stated
    title = earlier.title if earlier else card.title
    return msgspec.structs.replace(card, title=title, derived=tuple(lines.items()))


def _card_text(text: str) -> str:
    """Prepare text for a card: one short line without file paths."""
    return clipped(without_paths(" ".join(text[: 10 * _LONGEST_TEXT].split())), _LONGEST_TEXT)
