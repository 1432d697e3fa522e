"""Prints sessions, their turns and search results for a person."""

from itertools import groupby

from lorelog.cli.output import fields, note, say, table
from lorelog.recall.formatting import REMOVED, clipped
from lorelog.recall.turn_search import TurnResults
from lorelog.recall.views import TurnView
from lorelog.sessions.catalogue import Overview
from lorelog.sessions.context_text import listed
from lorelog.sessions.profiles import Profile, Tier
from lorelog.sessions.queries import Annotations, Listing
from lorelog.sessions.result_text import describe, location, notes_on, number
from lorelog.text import times
from lorelog.text.amounts import counted

_DERIVED = {"session_kind": "Kind", "outcome": "Outcome", "lost_time": "Lost time"}


def listing(found: Listing) -> None:
    none = "No sessions found. `lorelog init` starts recording, and imports your history."
    rows = [
        (number(one), one.id, one.agent, times.shown(one.ended), one.prompts, about(one))
        for one in found.sessions
    ]
    table(("#", "ID", "Agent", "Date", "Prompts", "Began with"), rows, none)


def about(session: Overview) -> str:
    """Return a session's title, followed by its location, outcome and tags."""
    marks = [location(session), session.hints.get("outcome", "")[:20]]
    marks += (f"#{tag}" for tag in session.tags)
    remnant = f"({REMOVED}) {session.summary}".rstrip() if session.removed else ""
    title = session.title or remnant
    return f"{title}  [{', '.join(filter(None, marks))}]".removesuffix("  []")


def results(found: TurnResults) -> None:
    for remark in notes_on(found):
        note(remark)
    for hit in found.hits:
        say(describe(hit))


def annotations(found: Annotations) -> None:
    fields(("Session", f"{found.id} ({found.agent})"), *_labels(found.hints, found.tags))


def facts(found: Profile, tier: Tier) -> list[tuple[str, object]]:
    period = " to ".join(times.shown(time, clock=True) for time in (found.started, found.ended))
    derived = {} if tier == "card" else found.derived
    return [
        ("Session", f"{found.id} ({', '.join(filter(None, (found.agent, location(found))))})"),
        ("Time", period),
        ("Began with", found.title),
        ("Size", f"{counted(found.prompts, 'prompt')}, {counted(found.captures, 'record')}"),
        ("Removed", f"{counted(found.removed, 'record')}, by retention" if found.removed else ""),
        *_labels(found.hints, found.tags),
        *((_DERIVED.get(name, name), derived[name]) for name in derived if name not in found.hints),
        ("Tools", ", ".join(f"{tool} {count:,}" for tool, count in found.tools.items())),
        ("Changed", listed(found.files)),
        ("Read", listed(found.files_read)),
    ]


def profile(found: Profile, tier: Tier, offset: int) -> None:
    fields(*facts(found, tier))
    for are_removed, turns in groupby(found.turns, lambda one: one.removed):
        if are_removed:
            say(f"\n({counted(len([*turns]), 'record')} {REMOVED})")
        else:
            say("\n".join(turn(one, tier == "raw") for one in turns))
    if found.turns and (rest := found.captures - offset - len(found.turns)) > 0:
        note(f"\n{rest:,} more turns: add --offset {offset + len(found.turns)}.")
    if found.memories and tier != "card":
        say("\nLearned:")
        for memory in found.memories:
            say(f"  {memory.id}  ({memory.kind}) {memory.title}")


def turn(shown: TurnView, full: bool) -> str:
    who = (shown.speaker or shown.role) + (" (subagent)" if shown.subagent else "")
    if shown.tool is None:
        about = f"(in reply to: {' '.join(shown.about.split())}) " if shown.about else ""
        return f"\n[{who}] {about}{shown.text}"
    call = f"  [{shown.tool}{', failed' if shown.failed else ''}] "
    if full:
        return f"{call}{shown.input}\n{shown.text}".rstrip()
    return call + clipped(" ".join((shown.input or "").split()), 120)


def _labels(hints: dict[str, str], tags: list[str]) -> list[tuple[str, object]]:
    named = [(name.capitalize(), " ".join(value.split())) for name, value in hints.items()]
    return [*named, ("Tags", ", ".join(tags))]
