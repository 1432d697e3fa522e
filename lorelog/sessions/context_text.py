"""A session as plain text for any agent's context, within a budget.

Every line begins with `MARGIN`, by which capture knows to drop it, and what continues a
turn is indented. So stored text can neither leave the frame nor pass for another turn.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

import msgspec

from ledger.kinds import Capture, Prompt, Reply, ToolUse
from lorelog.recall.formatting import BYTES_IN_A_TOKEN, REMOVED, clipped, flat
from lorelog.recall.turn_search import captures_at
from lorelog.sessions import catalogue, profiles
from lorelog.sessions.catalogue import Overview
from lorelog.sessions.profiles import Profile
from lorelog.store import Store
from lorelog.text import times
from lorelog.text.recall_headings import END_OF_SESSION, MARGIN, PAST_SESSION
from projections import projects
from projections.session_queries import Session

Tier = Literal["card", "brief", "excerpt"]
LEAST_BUDGET, USUAL_BUDGET, MOST_BUDGET = 50, 4_000, 200_000

_SHORTEST_LINE = 48
_SHORTEST_SUMMARY = 900  # Agents open one with up to 400 bytes that say nothing of the session.
_LONGEST_HINT = {"card": 160, "brief": 1_500, "excerpt": 1_500}
_LONGEST_CALL = 240
_FILES_NAMED = 12
_MEMORIES_NAMED = 5
_ROOM_FOR_COUNT = 48
_SPEAKERS = {Prompt: "user", Reply: "assistant"}


class ContextTurn(NamedTuple):
    capture: Capture
    lines: list[str]


class SessionContextText(msgspec.Struct, frozen=True, kw_only=True):
    session: str
    agent: str
    tier: Tier
    budget: int
    tokens: int
    turns: int
    """How many of the session's records the text includes."""
    text: str


def retell(
    store: Store, parts: Sequence[Session], tier: Tier, budget: int, *, to_keep: bool = False
) -> SessionContextText:
    """Render a session as text within a token budget. One known only by its card has no excerpt.

    A text `to_keep` names memories by ID alone, since erasing one would not reach its title there.
    """
    tier = "brief" if tier == "excerpt" and parts[0].is_card else tier
    project = projects.get(store.index, parts[0].project)
    known = catalogue.overview(store, parts) if tier == "card" else profiles.profile(store, parts)
    facts = [*_card(known, project.name if project else known.project, _LONGEST_HINT[tier])]
    facts += _brief(known, to_keep) if isinstance(known, Profile) else ()
    room = budget * BYTES_IN_A_TOKEN - _size([PAST_SESSION]) - len(END_OF_SESSION)
    lines = _fitted(facts, max(room // 2, min(room, 400)) if tier == "excerpt" else room)
    turns: list[ContextTurn] = []
    if tier == "excerpt":
        summary, turns = _excerpt(store, parts, room - _size(lines) - _ROOM_FOR_COUNT)
        lines += summary
    if turns:
        lines.append(f"{MARGIN}The last {len(turns):,} of {known.captures:,} records:")
        lines += (line for turn in turns for line in turn.lines)
    text = "\n".join([PAST_SESSION, *lines, END_OF_SESSION])
    return SessionContextText(
        session=known.id,
        agent=known.agent,
        tier=tier,
        budget=budget,
        tokens=math.ceil(len(text.encode()) / BYTES_IN_A_TOKEN),
        turns=len(turns),
        text=text,
    )


def listed(files: Sequence[str]) -> str:
    more = len(files) - _FILES_NAMED
    return ", ".join(files[:_FILES_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _card(known: Overview, project: str, longest_hint: int) -> Iterator[str]:
    place = f"{project} on {known.card_from}" if known.card_from else project
    yield (
        f"session {known.id} ({known.agent}, {place}, {times.shown(known.ended)}, "
        f"prompts: {known.prompts:,})"
    )
    if known.title:
        yield f"began with: {known.title}"
    if known.removed:
        yield f"{REMOVED}: {known.removed:,} of {known.captures:,} records"
    if known.tags:
        yield f"tags: {', '.join(known.tags)}"
    for name, value in sorted(known.hints.items(), key=lambda hint: len(hint[1])):
        yield f"{name}: {clipped(flat(value), longest_hint)}"


def _brief(known: Profile, to_keep: bool) -> Iterator[str]:
    for name, line in known.derived.items():
        if name not in known.hints:
            yield f"{name}: {line}"
    if known.files:
        yield f"changed: {listed(known.files)}"
    if known.files_read:
        yield f"read: {listed(known.files_read)}"
    learned = [memory for memory in known.memories if memory.kind != "summary"]
    for memory in learned[-_MEMORIES_NAMED:]:
        yield f"learned: [{memory.id}] {f'a {memory.kind}' if to_keep else memory.title}"


def _fitted(facts: Sequence[str], room: int) -> list[str]:
    """Fit facts into `room` bytes, by shortening the longest lines and then dropping the last."""
    lines = [MARGIN + flat(fact) for fact in facts]
    longest = max(len(line.encode()) for line in lines)
    while _size(lines) > room and longest > 3 * _SHORTEST_LINE:
        longest = longest * 4 // 5
        lines = [clipped(line, longest) for line in lines]
    while _size(lines) > room and len(lines) > 1:
        lines.pop()
    return [clipped(line, room - 1) for line in lines]


def _excerpt(
    store: Store, parts: Sequence[Session], room: int
) -> tuple[list[str], list[ContextTurn]]:
    """Return the last compaction's summary, if it is needed, and the last turns that fit.

    A summary never takes the place of turns that fit: it is a model's account, and they are not.
    """
    positions = catalogue.positions_of(store.index, parts)[::-1]

    def last_turns(room: int) -> list[ContextTurn]:
        return [*_turns((capture for _, capture in captures_at(store, positions)), room)][::-1]

    turns, summary = last_turns(room), catalogue.last_compaction(store, parts)
    if not summary or room // 3 < _SHORTEST_SUMMARY or any(t.capture == summary for t in turns):
        return [], turns
    lines = _message_lines(summary, room // 3, "summary of earlier turns")
    return lines, last_turns(room - _size(lines))


def _turns(newest_first: Iterable[Capture], room: int) -> Iterator[ContextTurn]:
    """Render turns until the room is used up. No turn takes more than a third of it."""
    share = max(room // 3, 4 * _SHORTEST_LINE)
    for capture in newest_first:
        if room < _SHORTEST_LINE:
            return
        if not capture.subagent:
            most = min(room, share)
            lines = (
                _tool_call_lines(capture, most)
                if isinstance(capture, ToolUse)
                else _message_lines(capture, most)
            )
            room -= _size(lines)
            yield ContextTurn(capture, lines)


def _tool_call_lines(use: ToolUse, room: int) -> list[str]:
    from lorelog.shell.error_lines import main_error_line  # A search should not load it.

    subject = use.command or ", ".join(use.changed) or use.arguments
    subject = clipped(flat(subject.replace(f"{use.cwd}/", "")), _LONGEST_CALL // 2)
    failure = f" — failed: {main_error_line(use.text)}".rstrip(": ") if use.failed else ""
    return [clipped(MARGIN + flat(f"[tool {use.tool}] {subject}{failure}"), room - 1)]


def _message_lines(capture: Capture, room: int, otherwise: str = "harness") -> list[str]:
    who = _SPEAKERS.get(type(capture), otherwise)
    who += f" {capture.speaker}" if capture.speaker else ""
    first, *rest = [line for line in capture.text[:room].splitlines() if line.strip()] or [""]
    if isinstance(capture, Prompt) and capture.about:
        about = clipped(flat(capture.about), min(room // 3, _LONGEST_CALL))
        first = f"(in reply to: {about}) {first}"
    lines = [MARGIN + flat(f"[{who}] {first}")]
    lines += (f"{MARGIN}  {_indent(line)}{flat(line)}" for line in rest)
    text = "\n".join(lines) + ("…" if len(capture.text) > room else "")
    kept = clipped(text, room - 1).split("\n")
    # The cut may fall within a line's margin.
    return [line for line in kept if line.startswith(MARGIN)]


def _indent(line: str) -> str:
    line = line.expandtabs(4)
    return " " * (len(line) - len(line.lstrip(" ")))


def _size(lines: Iterable[str]) -> int:
    return sum(len(line.encode()) + 1 for line in lines)
