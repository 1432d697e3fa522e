"""Lets an erasure find the captures that retention has emptied, and so what was drawn from them."""

from collections.abc import Iterator

from msgspec.structs import replace

from ledger.event import Draft, Event
from ledger.kinds import Capture, Pruned
from ledger.store import Ledger
from lorelog.erasure.plan import ErasurePlan, ErasureTarget, plan


def plan_in(ledger: Ledger, target: ErasureTarget) -> ErasurePlan:
    """`plan`, with a stand-in for each such capture. A note that tells of one is written anew."""
    named = {event.position for event in ledger.with_ids(target.events)}
    notes: list[tuple[Event, Pruned]] = []
    stand_ins: dict[int, Capture] = {}
    for event in ledger.read(kinds=[Pruned.KIND]):
        if isinstance(note := event.body, Pruned) and (found := dict(_meant(note, target, named))):
            notes.append((event, note))
            stand_ins |= found
    events = (
        replace(event, body=stand_ins[event.position]) if event.position in stand_ins else event
        for event in ledger.read()
    )
    doomed = plan(events, target)
    gone = set(doomed.positions.values())
    for event, note in notes:
        kept = tuple(remnant for remnant in note.remnants if remnant.position not in gone)
        if kept != note.remnants:
            doomed.positions[event.id] = event.position
            doomed.kinds[note.KIND] += 1
            doomed.remainders += [Draft(replace(note, remnants=kept))] if kept else []
    return doomed


def _meant(note: Pruned, target: ErasureTarget, named: set[int]) -> Iterator[tuple[int, Capture]]:
    part = (note.project, note.agent, note.session)
    is_whole = note.project in target.projects or part in target.sessions
    is_whole = is_whole or target.is_in("\0".join((*part, note.cwd)))
    for remnant in note.remnants:
        author = f"{remnant.speaker}\0{remnant.subagent}\0{remnant.turn}"
        if is_whole or remnant.position in named or (target.spellings and target.is_in(author)):
            yield remnant.position, note.stand_in(remnant)
