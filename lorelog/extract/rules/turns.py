"""Finds where turns begin and end among a session's steps."""

from collections.abc import Sequence

from ledger.kinds import Capture, Notice, Prompt, Reply
from lorelog.extract.filter.filtering import COORDINATOR
from lorelog.extract.findings import Step
from lorelog.text.patterns import pattern

REACH = 100
"""How many steps back a turn is followed. With `fixes.REACH`, it fits a window's context."""

_GOING_ON = pattern(r"""
    (?: ^ | [.!:;,—]~ )
    (?: (?: now | next | first | so | then ) ,?~ )?
    (?: let~me (?!~know) | let's | i'm~going~to
      | (?:now~)? i(?:'ll|~will|~need~to) ~(?!leave|wait|hold)
      | (?: check | fix | runn | updat | look | try | add | do | mov | work | start ) ing
        \b .{0,60} \b (?: now | next ) \b )
""")


def opens_turn(capture: Capture) -> bool:
    """Whether the capture starts a turn: a person's prompt, or the task that a worker is given."""
    assigned = isinstance(capture, Notice) and capture.speaker == COORDINATOR
    return (assigned or isinstance(capture, Prompt)) and not capture.subagent


def turn_before(steps: Sequence[Step], index: int) -> Sequence[Step]:
    """The steps before `index`, back to the last prompt or task if that is within reach."""
    start = max(index - REACH, 0)
    for earlier in range(index - 1, start - 1, -1):
        if opens_turn(steps[earlier].capture):
            return steps[earlier:index]
    return steps[start:index]


def last_reply(steps: Sequence[Step], index: int) -> Step | None:
    """The reply that the prompt at `index` answers."""
    for step in reversed(steps[max(index - REACH, 0) : index]):
        if not step.capture.subagent and isinstance(step.capture, Prompt | Reply):
            return step if isinstance(step.capture, Reply) else None
    return None


def is_mid_work(reply: str) -> bool:
    """Whether a reply ends by announcing its next step, so that it is not the last word."""
    last = reply[-240:].rstrip().replace("’", "'").rpartition("\n")[2]
    return last.endswith(":") or bool(_GOING_ON.search(last))
